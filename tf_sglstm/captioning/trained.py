"""A model's Keras networks and all that goes with them: what is trained, saved and exported."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import tensorflow as tf

from tf_sglstm.captioning.assembly import NO_OWN_TEXT, Lists, candidate_lists, write_captions
from tf_sglstm.captioning.result import Caption
from tf_sglstm.captioning.scenes import Hint
from tf_sglstm.concepts.bank import Bank
from tf_sglstm.concepts.fit import Calibration
from tf_sglstm.concepts.matchers import Matcher
from tf_sglstm.concepts.names import Names
from tf_sglstm.dataset.input_pipeline import Inputs
from tf_sglstm.dataset.store import feature_specs
from tf_sglstm.decoding.decoder import Decoder
from tf_sglstm.decoding.settings import DecodeSettings
from tf_sglstm.encoders.identity import EncoderIdentity, Features
from tf_sglstm.errors import InputError
from tf_sglstm.guidance.own_text import OwnText
from tf_sglstm.guidance.token_map import TokenMap
from tf_sglstm.guidance.vectorizer import Vectorizer
from tf_sglstm.models.base import CaptionModel, Shapes
from tf_sglstm.models.registry import GUIDE_TOKENS, GUIDE_VECTOR
from tf_sglstm.text.tokenizers import Tokenizer

if TYPE_CHECKING:
    from tf_sglstm.rerank.reranker import Reranker


@dataclass
class Guide:
    """The model that writes the guiding text, and what turns that into the guided one's input."""

    model: "TrainedModel"
    convert: Vectorizer | TokenMap

    @classmethod
    def of_tokens(cls, model: "TrainedModel", reader: Tokenizer) -> "Guide":
        """Returns a guide whose text the guided model reads as tokens of `reader`."""
        return cls(model, TokenMap(model.tokenizer, reader.encode, reader.special.pad))

    @property
    def input_name(self) -> str:
        """The guided model's name for this input."""
        return GUIDE_VECTOR if isinstance(self.convert, Vectorizer) else GUIDE_TOKENS

    def write(self, features: Inputs) -> tf.Tensor:
        """The guiding text of each photo, as padded ids."""
        return self.model.decoder()(self.model.with_guidance(features)[0]).tokens[:, 0]

    def inputs(self, guiding: tf.Tensor) -> dict[str, tf.Tensor]:
        """Returns the guided model's input for what the guide wrote."""
        return {self.input_name: self.convert(guiding)}


def model_shapes(
    tokenizer: Tokenizer,
    encoder: EncoderIdentity,
    guide: Guide | None,
    own_text: OwnText | None = None,
) -> Shapes:
    """Returns the vocabulary and the inputs that a network is built for."""
    guided = {guide.input_name: guide.convert.spec} if guide else {}
    guided |= own_text.specs if own_text else {}
    return Shapes(len(tokenizer), tokenizer.special, feature_specs(encoder) | guided)


@dataclass
class TrainedModel:
    """A model in TensorFlow. `LoadedModel` uses one where LiteRT cannot serve."""

    members: list[CaptionModel]  # more than one in an ensemble
    tokenizer: Tokenizer
    encoder: EncoderIdentity
    decoding: DecodeSettings
    guide: Guide | None = None
    calibration: Calibration | None = None  # of SigLIP's scores, which gives each caption's fit
    reranker: "Reranker | None" = None
    own_text: OwnText | None = None  # in place of a guide
    rehearsal: Path | None = None  # which the built-in model hands down to those continued from it
    bank: Bank | None = None  # which guides the built-in model and those continued from it
    names: Names | None = None  # that it has learned from its collection
    concept_weight: float = 1.0
    _decoders: dict[DecodeSettings, Decoder] = field(default_factory=dict, init=False)

    @property
    def feature_specs(self) -> dict[str, tf.TensorSpec]:
        """Those of the encoder's arrays that it or its guide reads."""
        own = self.members[0].input_specs
        specs = {name: spec for name, spec in feature_specs(self.encoder).items() if name in own}
        return specs | (self.guide.model.feature_specs if self.guide else {})

    @property
    def text_specs(self) -> dict[str, tf.TensorSpec]:
        """What `search` can take besides the features."""
        return self.own_text.specs if self.own_text else {}

    def require_features(self, encoder: EncoderIdentity, name: object, source: object) -> None:
        """Refuses features from another encoder than its own."""
        self.encoder.require(encoder, name, source, with_grid="grid" in self.feature_specs)

    def decoder(self, settings: DecodeSettings | None = None) -> Decoder:
        """Returns the search with these settings, which is built once."""
        settings = settings or self.decoding
        if settings not in self._decoders:
            self._decoders[settings] = Decoder(self.members, self.tokenizer, settings)
        return self._decoders[settings]

    def with_guidance(
        self, features: Inputs, texts: Sequence[str] | None = None
    ) -> tuple[Inputs, tf.Tensor | None]:
        """All the model's inputs, and what its guide wrote. It also runs inside a graph."""
        if texts is not None:
            if not self.own_text:
                raise InputError(NO_OWN_TEXT)
            return {**features, **self.own_text.inputs(self.own_text.encode(texts))}, None
        if self.own_text:
            blank = tf.fill([tf.shape(features["pooled"])[0], 1], self.tokenizer.special.pad)
            return {**features, **self.own_text.inputs(blank)}, None
        if not self.guide:
            return features, None
        guiding = self.guide.write(features)
        return {**features, **self.guide.inputs(guiding)}, guiding

    def search(self, features: Inputs, settings: DecodeSettings) -> dict[str, tf.Tensor]:
        """For a graph: `tokens` and `scores` as in `Decoded`, and any `guiding` tokens."""
        inputs, guiding = (
            (features, None) if GUIDE_TOKENS in features else self.with_guidance(features)
        )
        found = self.decoder(settings)(inputs)._asdict()
        return found if guiding is None else found | {"guiding": guiding}

    def decode(
        self, features: Features, settings: DecodeSettings, texts: Sequence[str] | None
    ) -> tuple[Lists, list[str] | None]:
        """Returns each photo's n-best list under these guiding texts, and what any guide wrote."""
        inputs, guiding = self.with_guidance(features, texts)
        arrays = {name: np.asarray(values) for name, values in inputs.items()}
        lists = candidate_lists(self.tokenizer, *self.decoder(settings)(arrays))
        if not self.guide or guiding is None:
            return lists, None
        return lists, list(map(self.guide.model.tokenizer.decode, guiding))

    def caption(
        self,
        features: Features,
        settings: DecodeSettings | None = None,
        keys: Sequence[str] | None = None,
        matcher: Matcher | None = None,
        hints: Sequence[Hint] | None = None,
    ) -> list[Caption]:
        """Returns a caption for each row of `features`, as `write_captions` describes."""
        return write_captions(self, features, settings or self.decoding, keys, matcher, hints)
