"""A model folder's beam search as a cached LiteRT conversion, which starts without TensorFlow."""

import dataclasses
import functools
from collections.abc import Sequence
from pathlib import Path

from tf_sglstm.captioning.assembly import Lists, Model, candidate_lists
from tf_sglstm.captioning.manifest import GUIDE, ModelManifest, load_concepts, weights_digest
from tf_sglstm.decoding.settings import DecodeSettings
from tf_sglstm.encoders import litert
from tf_sglstm.encoders.identity import Features
from tf_sglstm.guidance.own_text import OwnText
from tf_sglstm.models.registry import GUIDE_TOKENS

PACKAGES = ("layers", "models", "decoding")  # whose code it converts


class LiteModel(Model):
    """It captions as `TrainedModel` does, but neither samples nor reranks."""

    def __init__(self, folder: Path) -> None:
        self._folder, manifest = folder, ModelManifest.load(folder)
        self.decoding, self.calibration, self.reranker = (
            manifest.decoding,
            manifest.calibration,
            None,
        )
        self.tokenizer, self._guide_tokenizer = manifest.tokenizer.load(folder), None
        self.own_text = OwnText(self.tokenizer) if manifest.model.use_text else None
        self.bank, self.names = load_concepts(folder)
        self.concept_weight = manifest.concept_weight
        if (guide := folder / GUIDE).is_dir():
            self._guide_tokenizer = ModelManifest.load(guide).tokenizer.load(guide)
        self._search = functools.cache(self._converted)

    def decode(
        self, features: Features, settings: DecodeSettings, texts: Sequence[str] | None
    ) -> tuple[Lists, list[str] | None]:
        search = self._search(settings)
        if texts is not None or self.own_text:
            tokens = self.require_own_text().encode(texts or [""] * len(features["pooled"]))
            features = features | {GUIDE_TOKENS: tokens}
        found = search(**{name: features[name] for name in search.inputs})
        lists = candidate_lists(self.tokenizer, found["tokens"], found["scores"])
        guide = self._guide_tokenizer
        return lists, list(map(guide.decode, found["guiding"])) if guide else None

    def _converted(self, settings: DecodeSettings) -> litert.LiteFunction:
        def convert() -> bytes:
            from tf_sglstm.captioning.model_folder import load_model

            model = load_model(self._folder, reranker=False)
            specs = model.feature_specs | model.text_specs
            return litert.convert("the model", lambda **given: model.search(given, settings), specs)

        key = [weights_digest(self._folder), dataclasses.asdict(settings)]
        return litert.cached(litert.cache_path("model", key, PACKAGES), convert)
