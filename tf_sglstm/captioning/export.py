"""One SavedModel from photo bytes to captions, which needs only TensorFlow to run."""

import shutil
from pathlib import Path

import tensorflow as tf

from tf_sglstm import files, locks
from tf_sglstm.captioning.graph_photos import load_photo
from tf_sglstm.captioning.trained import TrainedModel
from tf_sglstm.corpus.vocabulary import SPECIALS
from tf_sglstm.errors import InputError, first_line
from tf_sglstm.features.encoders import Encoder
from tf_sglstm.settings import DecodeSettings


def export(model: TrainedModel, encoder: Encoder, settings: DecodeSettings, path: Path) -> None:
    size = encoder.identity.image_size
    words = ["" if word in SPECIALS else word for word in model.vocabulary.words]
    decoder = model.decoder(settings)

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string, "photos")], autograph=False)
    def caption(photos: tf.Tensor) -> dict[str, tf.Tensor]:
        spec = tf.TensorSpec([size, size, 3], tf.uint8)
        pixels = tf.map_fn(
            lambda content: load_photo(content, size), photos, fn_output_signature=spec
        )
        features, seeds = encoder.graph(pixels)[0], tf.zeros(tf.shape(photos), tf.int32)
        guide = features[:, :0]
        if model.guide:
            guiding = model.guide.model.decoder().graph(features, guide, seeds)
            guide = model.guide.vectorizer(guiding.words[:, 0])
        decoded = decoder.graph(features, guide, seeds)
        spaced = tf.strings.reduce_join(tf.gather(words, decoded.words[:, 0]), 1, separator=" ")
        texts = tf.strings.regex_replace(tf.strings.strip(spaced), " ([,.!?])", r"\1")
        return {"captions": texts, "scores": decoded.scores[:, 0]}

    module, signature = tf.Module(), caption.get_concrete_function()
    module.__call__, module.weights = caption, list(signature.variables)
    scratch = path.with_name(f".{path.name}{files.PARTIAL}")  # What a kill left there is replaced.
    scratch.mkdir(parents=True, exist_ok=True)
    with locks.hold(scratch, "export"):
        try:
            shutil.rmtree(scratch / "model", ignore_errors=True)
            options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
            signatures = {"serving_default": signature}
            tf.saved_model.save(module, str(scratch / "model"), signatures, options)
            (scratch / "model").replace(path)
        except tf.errors.OpError as error:
            raise InputError(f"Could not write {path}: {first_line(error)}") from error
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
