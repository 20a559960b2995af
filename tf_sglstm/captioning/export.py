"""Exports a model with its encoder as one SavedModel or one LiteRT file, which need no Python."""

import shutil
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import tensorflow as tf

from tf_sglstm.captioning.graph_photos import load_photo
from tf_sglstm.captioning.trained import TrainedModel
from tf_sglstm.concepts.bank import PROPER_SHARE, Bank
from tf_sglstm.concepts.fit import Calibration
from tf_sglstm.concepts.matchers import SiglipMatcher
from tf_sglstm.decoding.settings import DecodeSettings
from tf_sglstm.encoders import litert, siglip_text
from tf_sglstm.encoders.encoder import Encoder
from tf_sglstm.encoders.siglip import TextTower
from tf_sglstm.errors import InputError, first_line
from tf_sglstm.guidance.token_map import TokenMap
from tf_sglstm.storage import atomic, locks
from tf_sglstm.text.tokenizers import Tokenizer
from tf_sglstm.text.tokens import JOINS

NO_TOKEN = -1
SURE_ABOVE = 0.4  # A guess is not worth a whole sentence.


class GraphSubjects:
    """The bank's check for an exported graph, which cannot fill a slot.

    Where the sentence names neither the photo's subject nor a kind of it, the subject stands alone.
    """

    def __init__(self, bank: Bank, tokenizer: Tokenizer) -> None:
        self._bank = bank
        self.sentences = [concept.sentence.encode() for concept in bank.concepts]
        lineages = [bank.lineage(index) for index in range(len(bank.concepts))]
        self._below, self._above = np.array(
            [(index, kind) for index, lineage in enumerate(lineages) for kind in lineage], np.int32
        ).T
        self._words = np.full((len(lineages), 2 * max(map(len, lineages))), NO_TOKEN, np.int32)
        for row, lineage in zip(self._words, lineages, strict=True):
            concepts = [bank.concepts[index] for index in lineage]
            forms = (form.split()[-1] for c in concepts for form in (c.name, c.plural) if form)
            known = [ids[0] for ids in map(tokenizer.encode, forms) if len(ids) == 1]
            row[: len(known)] = NO_TOKEN if concepts[0].is_proper else known

    def __call__(self, pooled: tf.Tensor, tokens: tf.Tensor) -> tuple[tf.Tensor, ...]:
        """For each photo: whether its subject stands alone, the subject, and its confidence."""
        bank = self._bank
        logits = (
            tf.matmul(pooled, bank.embeddings.astype(np.float32), transpose_b=True) + bank.biases
        )
        shares = tf.nn.softmax(tf.pad(logits, [[0, 0], [0, 1]]))[:, :-1]  # The last is "none".
        confidences = self._summed_below(shares)
        proper = bank.is_proper.astype(np.float32)
        least = proper * PROPER_SHARE * tf.reduce_sum(confidences * proper, 1, keepdims=True)
        least = tf.maximum(least, np.maximum(bank.thresholds, SURE_ABOVE).astype(np.float32))
        allowed = tf.cast(confidences >= least, tf.float32)
        most_exact = confidences * allowed * tf.cast(self._summed_below(allowed) < 1.5, tf.float32)
        subject, confidence = tf.argmax(most_exact, 1, tf.int32), tf.reduce_max(most_exact, 1)
        same = tf.expand_dims(tf.gather(self._words, subject), 1) == tf.expand_dims(tokens, 2)
        return (confidence > 0) & ~tf.reduce_any(same, [1, 2]), subject, confidence

    def _summed_below(self, values: tf.Tensor) -> tf.Tensor:
        """[photos, concepts]: each concept's value, with those of all that are below it."""
        parts = tf.gather(tf.transpose(values), self._below)
        return tf.transpose(tf.math.unsorted_segment_sum(parts, self._above, len(self.sentences)))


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


def export_lite(
    model: TrainedModel, encoder: Encoder, settings: DecodeSettings, path: Path, int8: bool
) -> None:
    """Devices have no string operations, so `text` is UTF-8 with zeros between its tokens."""
    graph, table = encoder.network, _byte_rows(model.tokenizer.pieces)
    subjects = model.bank and GraphSubjects(model.bank, model.tokenizer)

    def caption(pixels: tf.Tensor) -> dict[str, tf.Tensor]:
        found = model.search(features := graph.encode(pixels), settings)
        text = tf.reshape(tf.gather(table, found["tokens"][0, 0]), [-1])
        if subjects:
            is_alone, subject, _ = subjects(features["pooled"], found["tokens"][:, 0])
            alone = tf.gather(_byte_rows(subjects.sentences), subject[0])
            share = tf.cast(is_alone[0], tf.int32)  # The other text becomes zeros.
            parts = [tf.cast(alone, tf.int32) * share, tf.cast(text, tf.int32) * (1 - share)]
            text = tf.cast(tf.concat(parts, 0), tf.uint8)
        return {"text": text, "score": found["scores"][0, 0]}

    content = litert.convert("the model", caption, graph.one_photo, int8)
    atomic.write_bytes(path, content)


def _byte_rows(texts: Sequence[str | bytes]) -> np.ndarray:
    return np.array(texts, "S").view(np.uint8).reshape(len(texts), -1)
