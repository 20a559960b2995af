"""The matcher that knows everyday things. Its score is SigLIP's logit."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from tf_sglstm.data.folder import DataFolder
from tf_sglstm.data.text_embeddings import TextEmbeddings
from tf_sglstm.encoders import siglip, xla
from tf_sglstm.encoders.encoder import encoder_for
from tf_sglstm.encoders.identity import SIGLIP
from tf_sglstm.encoders.settings import EncoderSettings
from tf_sglstm.errors import InputError, first_line
from tf_sglstm.matching.base import Matcher
from tf_sglstm.parallel import batched
from tf_sglstm.progress import ProgressBar

BATCH_SIZE, XLA_ROWS = 32, 8


@contextlib.contextmanager
def _loading() -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # Downloaders and loaders share no error type.
        raise InputError(
            f"Could not load SigLIP's text tower: {first_line(error).rstrip('.')}. It needs "
            f"hf://{siglip.REPOSITORY}. Name a copy on disk with --encoder_weights."
        ) from error


@functools.lru_cache(maxsize=1)
def text_tower(weights: str) -> tuple[siglip.TextTower, Callable[[np.ndarray], np.ndarray]]:
    """The tower, and its compiled graph."""
    with _loading():
        tower = siglip.TextTower(weights)
    return tower, xla.compiled(tower, XLA_ROWS)


class SiglipMatcher(Matcher):
    def __init__(self, weights: str = "", data: DataFolder | None = None) -> None:
        """`weights` is --encoder_weights. With `data`, the texts' embeddings are kept in it."""
        self.weights, self._unchecked = weights, data
        self._cache = data and TextEmbeddings(data.shards[0].parent)
        with _loading():
            self.scale, self.bias = siglip.logit_scale_and_bias(weights)

    def embed_photos(self, photos: np.ndarray) -> np.ndarray:
        return photos * self.scale

    def embed_texts(self, texts: Sequence[str]) -> np.ndarray:
        plain = list(map(siglip.plain_text, texts))
        distinct = list(dict.fromkeys(plain))
        known = self._cache.find(distinct) if self._cache else {}
        if new := [text for text in distinct if text not in known]:
            self._require_the_same_siglip()
            tower, embed = text_tower(self.weights)
            with ProgressBar("Reading text with SigLIP", len(new), "texts") as bar:
                for batch in batched(new, BATCH_SIZE):
                    made = dict(zip(batch, embed(tower.token_ids(batch)), strict=True))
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
