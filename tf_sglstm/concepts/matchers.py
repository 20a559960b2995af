"""A matcher scores how well texts fit photos."""

import abc
import functools
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager

import numpy as np

from tf_sglstm.dataset.folder import DataFolder
from tf_sglstm.dataset.text_embeddings import TextEmbeddings
from tf_sglstm.encoders import siglip_text
from tf_sglstm.encoders.encoder import default_precision, encoder_for, usable_precision
from tf_sglstm.encoders.hub import loading
from tf_sglstm.encoders.identity import SIGLIP
from tf_sglstm.encoders.settings import EncoderSettings
from tf_sglstm.parallel import batched
from tf_sglstm.progress import ProgressBar

BATCH_SIZE = 32


class Matcher(abc.ABC):
    """A score is a product of two embeddings. Photos are given as features, [photos, width]."""

    bias = 0.0

    @abc.abstractmethod
    def embed_photos(self, photos: np.ndarray) -> np.ndarray: ...

    @abc.abstractmethod
    def embed_texts(self, texts: Sequence[str]) -> np.ndarray: ...

    def score(self, photos: np.ndarray, texts: Sequence[str]) -> np.ndarray:
        """[photos, texts]. Higher is a better fit."""
        return self.embed_photos(photos) @ self.embed_texts(texts).T + self.bias

    def score_pairs(self, photos: np.ndarray, texts: Sequence[str]) -> np.ndarray:
        """[pairs]: each photo with its own text."""
        return (self.embed_photos(photos) * self.embed_texts(texts)).sum(1) + self.bias


def _loading() -> AbstractContextManager[None]:
    advice = "Name a copy on disk with --encoder_weights."
    return loading("SigLIP's text tower", siglip_text.REPOSITORY, advice)


@functools.lru_cache(maxsize=1)
def _text_encoder(weights: str, precision: str) -> Callable[[Sequence[str]], np.ndarray]:
    with _loading():
        return siglip_text.text_encoder(weights, precision)


class SiglipMatcher(Matcher):
    """It knows everyday things. Its score is SigLIP's logit."""

    def __init__(
        self, weights: str = "", data: DataFolder | None = None, precision: str = ""
    ) -> None:
        """`weights` is --encoder_weights. With `data`, the texts' embeddings are kept in it."""
        self.weights, self._unchecked = weights, data
        self._precision = precision or (
            usable_precision(data.encoder) if data else default_precision(SIGLIP)
        )
        self._cache = data and TextEmbeddings(data.shards[0].parent)
        with _loading():
            self.scale, self.bias = siglip_text.logit_scale_and_bias(weights)

    def embed_photos(self, photos: np.ndarray) -> np.ndarray:
        return photos * self.scale

    def embed_texts(self, texts: Sequence[str]) -> np.ndarray:
        plain = list(map(siglip_text.plain_text, texts))
        distinct = list(dict.fromkeys(plain))
        known = self._cache.find(distinct) if self._cache else {}
        if new := [text for text in distinct if text not in known]:
            self._require_the_same_siglip()
            embed = _text_encoder(self.weights, self._precision)
            with ProgressBar("Reading text with SigLIP", len(new), "texts") as bar:
                for batch in batched(new, BATCH_SIZE):
                    made = dict(zip(batch, embed(batch), strict=True))
                    known |= made
                    if self._cache:
                        self._cache.add(made)
                    bar.advance(len(batch))
        return np.stack([known[text] for text in plain])

    def _require_the_same_siglip(self) -> None:
        """Only the photo tower has a fingerprint, so it stands in for the text tower."""
        if data := self._unchecked:
            encoder_for(data.encoder, EncoderSettings(encoder_weights=self.weights), data.path)
            self._unchecked = None


def siglip_matcher(data: DataFolder) -> SiglipMatcher | None:
    """None unless the folder has SigLIP's features and English text, which is all that it reads."""
    if data.encoder.name == SIGLIP and data.is_english:
        return SiglipMatcher(data.encoder_weights, data)
    return None
