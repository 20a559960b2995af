"""A trained model with all that it needs to caption photo features."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import tensorflow as tf

from tf_sglstm.captioning.assembly import candidate_lists, captions_of
from tf_sglstm.data.pipeline import Inputs
from tf_sglstm.data.records import feature_specs
from tf_sglstm.decoding.decoder import Decoder
from tf_sglstm.decoding.settings import DecodeSettings
from tf_sglstm.encoders.identity import EncoderIdentity, Features, rows_of
from tf_sglstm.errors import InputError
from tf_sglstm.evaluation.results import Candidate, Caption
from tf_sglstm.guidance.own_text import CANDIDATES, OwnText
from tf_sglstm.guidance.token_map import TokenMap
from tf_sglstm.guidance.vectorizer import Vectorizer
from tf_sglstm.matching.base import Matcher
from tf_sglstm.matching.fit import Calibration
from tf_sglstm.models.base import CaptionModel, Shapes
from tf_sglstm.models.registry import GUIDE_TOKENS, GUIDE_VECTOR
from tf_sglstm.text.tokenizers import Tokenizer

if TYPE_CHECKING:
    from tf_sglstm.concepts.reranker import Reranker


@dataclass
class Guide:
    """The model that writes the guiding text, and what turns that into the guided one's input."""

    model: "TrainedModel"
    convert: Vectorizer | TokenMap

    @classmethod
    def of_tokens(cls, model: "TrainedModel", reader: Tokenizer) -> "Guide":
        return cls(model, TokenMap(model.tokenizer, reader.encode, reader.special.pad))

    @property
    def input_name(self) -> str:
        return GUIDE_VECTOR if isinstance(self.convert, Vectorizer) else GUIDE_TOKENS

    def write(self, features: Inputs) -> tf.Tensor:
        """The guiding text of each photo, as padded ids."""
        return self.model.decoder()(self.model.with_guidance(features)[0]).tokens[:, 0]

    def inputs(self, guiding: tf.Tensor) -> dict[str, tf.Tensor]:
        return {self.input_name: self.convert(guiding)}


def model_shapes(
    tokenizer: Tokenizer,
    encoder: EncoderIdentity,
    guide: Guide | None,
    own_text: OwnText | None = None,
) -> Shapes:
    guided = {guide.input_name: guide.convert.spec} if guide else {}
    guided |= own_text.specs if own_text else {}
    return Shapes(len(tokenizer), tokenizer.special, feature_specs(encoder) | guided)


@dataclass
class TrainedModel:
    members: list[CaptionModel]  # more than one in an ensemble
    tokenizer: Tokenizer
    encoder: EncoderIdentity
    decoding: DecodeSettings
    guide: Guide | None = None
    calibration: Calibration | None = None  # of SigLIP's scores, which gives each caption's fit
    reranker: "Reranker | None" = None
    own_text: OwnText | None = None  # in place of a guide
    rehearsal: Path | None = None  # which the built-in model hands down to those continued from it
    _decoders: dict[DecodeSettings, Decoder] = field(default_factory=dict, init=False)

    @property
    def feature_specs(self) -> dict[str, tf.TensorSpec]:
        """Those of the encoder's arrays that it or its guide reads."""
        own = self.members[0].input_specs
        specs = {name: spec for name, spec in feature_specs(self.encoder).items() if name in own}
        return specs | (self.guide.model.feature_specs if self.guide else {})

    def require_features(self, encoder: EncoderIdentity, name: object, source: object) -> None:
        self.encoder.require(encoder, name, source, with_grid="grid" in self.feature_specs)

    def decoder(self, settings: DecodeSettings | None = None) -> Decoder:
        settings = settings or self.decoding
        if settings not in self._decoders:
            self._decoders[settings] = Decoder(self.members, self.tokenizer, settings)
        return self._decoders[settings]

    def require_own_text(self) -> OwnText:
        if not self.own_text:
            raise InputError(
                "This model was not trained to read a photo's own text. The built-in model is, and "
                "so are those continued from it or trained with --use_text."
            )
        return self.own_text

    def with_guidance(
        self, features: Inputs, texts: Sequence[str] | None = None
    ) -> tuple[Inputs, tf.Tensor | None]:
        """All the model's inputs, and what its guide wrote. It also runs inside a graph."""
        if texts is not None:
            own_text = self.require_own_text()
            return {**features, **own_text.inputs(own_text.encode(texts))}, None
        if self.own_text:
            blank = tf.fill([tf.shape(features["pooled"])[0], 1], self.tokenizer.special.pad)
            return {**features, **self.own_text.inputs(blank)}, None
        if not self.guide:
            return features, None
        guiding = self.guide.write(features)
        return {**features, **self.guide.inputs(guiding)}, guiding

    def search(self, features: Inputs, settings: DecodeSettings) -> dict[str, tf.Tensor]:
        """For a graph: `tokens` and `scores` as in `Decoded`, and any `guiding` tokens."""
        inputs, guiding = self.with_guidance(features)
        found = self.decoder(settings)(inputs)._asdict()
        return found if guiding is None else found | {"guiding": guiding}

    def caption(
        self,
        features: Features,
        settings: DecodeSettings | None = None,
        keys: Sequence[str] | None = None,
        matcher: Matcher | None = None,
        own_texts: Sequence[str] | None = None,
    ) -> list[Caption]:
        """`keys` keep a photo from voting for itself. `matcher` is for fit and reranking."""
        settings = settings or self.decoding
        wanted = settings.n_best
        if self.reranker:
            count = max(wanted, self.reranker.beam_size)
            penalty = max(settings.length_penalty, self.reranker.length_penalty)
            settings = dataclasses.replace(settings, n_best=count, length_penalty=penalty)
        inputs, guiding = self.with_guidance(features, own_texts)
        arrays = {name: np.asarray(values) for name, values in inputs.items()}
        lists = candidate_lists(self.tokenizer, *self.decoder(settings)(arrays))
        if own_texts:
            lists = self._reranked_by_own_text(lists, arrays, own_texts, settings)
        if self.reranker:
            lists = self.reranker(lists, features, keys, matcher)
        texts = own_texts
        if self.guide and guiding is not None:
            texts = list(map(self.guide.model.tokenizer.decode, guiding))
        best = [found[:wanted] for found in lists]
        return captions_of(best, texts, features["pooled"], matcher, self.calibration)

    def _reranked_by_own_text(
        self,
        lists: list[list[Candidate]],
        inputs: Features,
        texts: Sequence[str],
        settings: DecodeSettings,
    ) -> list[list[Candidate]]:
        """With a wider search, for the rows that have text. The paper's sgLSTM does without."""
        own_text, rows = self.own_text, [row for row, text in enumerate(texts) if text.strip()]
        if not (own_text and rows) or own_text.vectorizer or settings.sample:
            return lists
        wide = self.decoder(dataclasses.replace(settings, n_best=max(settings.n_best, CANDIDATES)))
        reranked = list(lists)
        decoded = wide(rows_of(inputs, np.array(rows)))
        for row, wider in zip(rows, candidate_lists(self.tokenizer, *decoded), strict=True):
            reranked[row] = own_text.rerank(lists[row], wider, texts[row], settings.length_penalty)
        return reranked
