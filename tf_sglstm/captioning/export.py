"""One SavedModel from photo bytes to captions, which needs only TensorFlow to run."""

import shutil
from pathlib import Path

import tensorflow as tf

from tf_sglstm.captioning.graph_photos import load_photo
from tf_sglstm.captioning.graph_subjects import GraphSubjects
from tf_sglstm.captioning.trained import TrainedModel
from tf_sglstm.decoding.settings import DecodeSettings
from tf_sglstm.encoders import siglip_text
from tf_sglstm.encoders.encoder import Encoder
from tf_sglstm.encoders.siglip import TextTower
from tf_sglstm.errors import InputError, first_line
from tf_sglstm.guidance.token_map import TokenMap
from tf_sglstm.matching.fit import Calibration
from tf_sglstm.matching.siglip import SiglipMatcher
from tf_sglstm.storage import atomic, locks
from tf_sglstm.text.tokenizers import Tokenizer
from tf_sglstm.text.tokens import JOINS


def _texts(tokenizer: Tokenizer, tokens: tf.Tensor) -> tf.Tensor:
    """`Tokenizer.decode`, as TensorFlow operations."""
    joined = tf.strings.reduce_join(tf.gather(tf.constant(tokenizer.pieces), tokens), 1)
    texts = tf.strings.strip(tf.strings.unicode_transcode(joined, "UTF-8", "UTF-8", "ignore"))
    for pattern, replacement in (("  +", " "), *JOINS):
        texts = tf.strings.regex_replace(texts, pattern, replacement)
    return texts


class GraphFit:
    """Each caption's fit. SigLIP's tokenizer cannot go into the graph, so a table stands in."""

    def __init__(self, tokenizer: Tokenizer, calibration: Calibration, weights: str) -> None:
        self._calibration, self._matcher = calibration, SiglipMatcher(weights)
        self._embed = TextTower(weights)
        self._ids = TokenMap(
            tokenizer, siglip_text.SiglipTokenizer(weights).encode, siglip_text.EOS
        )

    def __call__(self, pooled: tf.Tensor, tokens: tf.Tensor) -> tf.Tensor:
        ids = self._ids(tokens)[:, : siglip_text.TEXT_LENGTH - 1]
        padding = [[0, 0], [0, siglip_text.TEXT_LENGTH - tf.shape(ids)[1]]]
        texts = self._embed(tf.pad(ids, padding, constant_values=siglip_text.EOS))
        scores = tf.reduce_sum(self._matcher.embed_photos(pooled) * texts, 1) + self._matcher.bias
        return tf.sigmoid(self._calibration.log_odds(scores))


def export(
    model: TrainedModel,
    encoder: Encoder,
    settings: DecodeSettings,
    path: Path,
    encoder_weights: str = "",
) -> None:
    size, decoder = encoder.identity.image_size, model.decoder(settings)
    fit = model.calibration and GraphFit(model.tokenizer, model.calibration, encoder_weights)
    subjects = model.bank and GraphSubjects(model.bank, model.tokenizer)

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string, "photos")], autograph=False)
    def caption(photos: tf.Tensor) -> dict[str, tf.Tensor]:
        spec = tf.TensorSpec([size, size, 3], tf.uint8)
        pixels = tf.map_fn(
            lambda content: load_photo(content, size), photos, fn_output_signature=spec
        )
        inputs, _ = model.with_guidance(encoder.graph(pixels))
        decoded = decoder(inputs)
        best = decoded.tokens[:, 0]
        outputs = {"captions": _texts(model.tokenizer, best), "scores": decoded.scores[:, 0]}
        outputs |= {"fits": fit(inputs["pooled"], best)} if fit else {}
        if subjects:
            is_alone, subject, confidence = subjects(inputs["pooled"], best)
            alone = {"captions": tf.gather(subjects.sentences, subject), "fits": confidence}
            outputs |= {n: tf.where(is_alone, alone[n], outputs[n]) for n in alone if n in outputs}
        return outputs

    module, signature = tf.Module(), caption.get_concrete_function()
    module.__call__, module.weights = caption, list(signature.variables)
    scratch = path.with_name(f".{path.name}{atomic.PARTIAL}")  # What a kill left there is replaced.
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
