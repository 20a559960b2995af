"""A trained model with all that it needs to caption photo features."""

import dataclasses
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from tf_sglstm.corpus.tokens import detokenize
from tf_sglstm.corpus.vocabulary import Vocabulary
from tf_sglstm.decoding.decoder import Decoder
from tf_sglstm.decoding.rules import NEVER
from tf_sglstm.errors import InputError
from tf_sglstm.evaluation.results import Candidate, Caption
from tf_sglstm.features.encoders import Encoded
from tf_sglstm.features.identity import EncoderIdentity
from tf_sglstm.guidance.vectorizer import Vectorizer
from tf_sglstm.models.base import CaptionModel
from tf_sglstm.settings import DecodeSettings

if TYPE_CHECKING:
    from tf_sglstm.concepts.reranker import Reranker


@dataclass
class Guide:
    model: "TrainedModel"
    vectorizer: Vectorizer

    def words(self, features: np.ndarray) -> np.ndarray:
        """The guiding text of each photo, as padded ids."""
        return self.model.decoder()(features, features[:, :0]).words[:, 0]


@dataclass
class TrainedModel:
    members: list[CaptionModel]  # more than one in an ensemble
    vocabulary: Vocabulary
    encoder: EncoderIdentity
    decoding: DecodeSettings
    guide: Guide | None = None
    reranker: "Reranker | None" = None
    _decoders: dict[DecodeSettings, Decoder] = field(default_factory=dict, init=False)

    def decoder(self, settings: DecodeSettings | None = None) -> Decoder:
        settings = settings or self.decoding
        if settings not in self._decoders:
            self._decoders[settings] = Decoder(self.members, self.vocabulary, settings)
        return self._decoders[settings]

    def text(self, words: np.ndarray) -> str:
        return detokenize(self.vocabulary.decode(words))

    def caption(
        self,
        encoded: Encoded,
        settings: DecodeSettings | None = None,
        keys: list[str] | None = None,
    ) -> list[Caption]:
        """`keys` keep a photo from voting for itself."""
        settings, features = settings or self.decoding, encoded.features
        wanted = settings.n_best
        if self.reranker:
            count = max(wanted, self.reranker.beam_size)
            penalty = max(settings.length_penalty, self.reranker.length_penalty)
            settings = dataclasses.replace(settings, n_best=count, length_penalty=penalty)
        guide, guiding_texts = features[:, :0], [None] * len(features)
        if self.guide:
            guiding = self.guide.words(features)
            guide = self.guide.vectorizer(guiding).numpy()
            guiding_texts = list(map(self.guide.model.text, guiding))  # type: ignore[arg-type]
        lists = [
            [Candidate(self.text(w), float(s)) for w, s in zip(*row, strict=True) if s > NEVER / 2]
            for row in zip(*self.decoder(settings)(features, guide), strict=True)
        ]
        if not all(lists):
            raise InputError(
                "No caption satisfies the decoding settings. Relax --no_repeat_ngram, "
                "--min_length, --opening or --banned_words."
            )
        if self.reranker:
            lists = self.reranker(lists, encoded, keys)
        return [
            Caption(found[0].caption, found[0].score, tuple(found[:wanted]), text)
            for found, text in zip(lists, guiding_texts, strict=True)
        ]
