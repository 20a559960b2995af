"""One LiteRT file from a photo's pixels to its caption's bytes, for phones and other devices."""

from pathlib import Path

import numpy as np
import tensorflow as tf

from tf_sglstm.captioning.trained import TrainedModel
from tf_sglstm.decoding.settings import DecodeSettings
from tf_sglstm.encoders import litert
from tf_sglstm.encoders.encoder import Encoder
from tf_sglstm.storage import atomic


def export_lite(
    model: TrainedModel, encoder: Encoder, settings: DecodeSettings, path: Path, int8: bool
) -> None:
    """Devices have no string operations, so `text` is UTF-8 with zeros between its tokens."""
    graph, pieces = encoder.network, model.tokenizer.pieces
    table = np.array(pieces, "S").view(np.uint8).reshape(len(pieces), -1)

    def caption(pixels: tf.Tensor) -> dict[str, tf.Tensor]:
        found = model.search(graph.encode(pixels), settings)
        text = tf.reshape(tf.gather(table, found["tokens"][0, 0]), [-1])
        return {"text": text, "score": found["scores"][0, 0]}

    content = litert.convert("the model", caption, graph.one_photo, int8)
    with atomic.replacing(path) as temporary:
        temporary.write_bytes(content)
