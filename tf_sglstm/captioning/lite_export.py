"""One LiteRT file from a photo's pixels to its caption's bytes, for phones and other devices."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import tensorflow as tf

from tf_sglstm.captioning.graph_subjects import GraphSubjects
from tf_sglstm.captioning.trained import TrainedModel
from tf_sglstm.decoding.settings import DecodeSettings
from tf_sglstm.encoders import litert
from tf_sglstm.encoders.encoder import Encoder
from tf_sglstm.storage import atomic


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
            both = tf.concat([tf.gather(_byte_rows(subjects.sentences), subject[0]), text], 0)
            is_subject = tf.range(tf.size(both)) < max(map(len, subjects.sentences))
            text = tf.cast(tf.where(is_subject == is_alone, tf.cast(both, tf.int32), 0), tf.uint8)
        return {"text": text, "score": found["scores"][0, 0]}

    content = litert.convert("the model", caption, graph.one_photo, int8)
    with atomic.replacing(path) as temporary:
        temporary.write_bytes(content)


def _byte_rows(texts: Sequence[str | bytes]) -> np.ndarray:
    return np.array(texts, "S").view(np.uint8).reshape(len(texts), -1)
