"""SigLIP's files and its side of the text, as far as those need no TensorFlow."""

import string
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from tf_sglstm.encoders import litert
from tf_sglstm.encoders.hub import MODEL_FILES, Checkpoint, weights_folder
from tf_sglstm.storage import versions

REPOSITORY = "google/siglip-base-patch16-224"
TEXT_LENGTH = 64
PIECES = "embeddings.token_embedding.weight"
EOS = 1  # It also pads.


def siglip_folder(weights: str) -> Path:
    """Returns the folder of SigLIP's files, and downloads them if need be."""
    return weights_folder(REPOSITORY, (*MODEL_FILES, "spiece.model"), weights)


def plain_text(text: str) -> str:
    """SigLIP learned from lower-case text without punctuation."""
    return " ".join(text.lower().translate(str.maketrans("", "", string.punctuation)).split())


def logit_scale_and_bias(weights: str = "") -> tuple[float, float]:
    """A pair's logit is its cosine times the scale, plus the bias."""
    checkpoint = Checkpoint.open(siglip_folder(weights), "float32")
    return float(np.exp(checkpoint["logit_scale"][0])), float(checkpoint["logit_bias"][0])


class SiglipTokenizer:
    """Cuts text into SigLIP's word pieces."""

    def __init__(self, weights: str = "") -> None:
        import sentencepiece

        pieces = (siglip_folder(weights) / "spiece.model").read_bytes()
        self._processor = sentencepiece.SentencePieceProcessor(model_proto=pieces)

    def encode(self, text: str) -> list[int]:
        """Returns a text's ids, without EOS."""
        return self._processor.encode(plain_text(text))

    def padded(self, texts: Sequence[str]) -> np.ndarray:
        """[texts, TEXT_LENGTH]"""
        ids = np.full((len(texts), TEXT_LENGTH), EOS, np.int32)
        for row, text in zip(ids, texts, strict=True):
            pieces = self.encode(text)[: TEXT_LENGTH - 1]
            row[: len(pieces)] = pieces
        return ids


def text_encoder(weights: str, precision: str) -> Callable[[Sequence[str]], np.ndarray]:
    """The function from texts to their unit embeddings."""
    tokenizer = SiglipTokenizer(weights)
    if precision == "int8":
        path = litert.cache_path("text", [versions.ENCODERS, litert.file_stamps(weights)])
        run = litert.cached(path, lambda: _converted(weights))
        tower = Checkpoint.open(siglip_folder(weights), "float32").under("text_model")
        return lambda texts: np.concatenate(
            [
                run(pieces=tower.rows(PIECES, ids.tolist())[None])["embeddings"]
                for ids in tokenizer.padded(texts)
            ]
        )

    import tensorflow as tf

    from tf_sglstm.encoders.siglip import TextTower

    signature = [tf.TensorSpec([None, TEXT_LENGTH], tf.int32)]
    graph = tf.function(TextTower(weights, precision), signature, autograph=False)
    return lambda texts: graph(tokenizer.padded(texts)).numpy()


def _converted(weights: str) -> bytes:
    import tensorflow as tf

    from tf_sglstm.encoders import quantizing
    from tf_sglstm.encoders.siglip import TextTower

    tower = TextTower(weights, "int8")
    specs = {"pieces": tf.TensorSpec([1, *tower.positions.shape])}
    return quantizing.convert(
        "SigLIP's text tower", tower, lambda pieces: {"embeddings": tower.read(pieces)}, specs
    )
