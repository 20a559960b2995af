"""A model folder's beam search as a cached LiteRT conversion, which starts without TensorFlow."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from tf_sglstm.captioning.assembly import candidate_lists, captions_of
from tf_sglstm.captioning.manifest import GUIDE, VERDICT, ModelManifest
from tf_sglstm.decoding.settings import DecodeSettings
from tf_sglstm.encoders import litert
from tf_sglstm.encoders.identity import EncoderIdentity, Features
from tf_sglstm.errors import InputError
from tf_sglstm.evaluation.results import Caption
from tf_sglstm.matching.base import Matcher
from tf_sglstm.storage import hashing

PACKAGES = ("layers", "models", "decoding", "guidance", "captioning")  # whose code it converts


class LiteModel:
    """It captions as `TrainedModel` does, with no reranker, sampling or text of the photo's own."""

    def __init__(self, folder: Path, settings: DecodeSettings) -> None:
        manifest = ModelManifest.load(folder)
        self.encoder, self.calibration = manifest.encoder, manifest.calibration
        self.decoding, self.reranker = settings, None
        paths = sorted([*folder.glob("*"), *(folder / GUIDE).glob("*")])
        files = [hashing.file_digest(p) for p in paths if p.is_file() and p.name != VERDICT]
        path = litert.cache_path("model", [files, dataclasses.asdict(settings)], PACKAGES)
        self._search = litert.cached(path, lambda: _converted(folder, settings))
        self._tokenizer, self._guide_tokenizer = manifest.tokenizer.load(folder), None
        if (folder / GUIDE).is_dir():
            self._guide_tokenizer = ModelManifest.load(folder / GUIDE).tokenizer.load(
                folder / GUIDE
            )

    def require_features(self, encoder: EncoderIdentity, name: object, source: object) -> None:
        self.encoder.require(encoder, name, source, with_grid="grid" in self._search.inputs)

    def require_own_text(self) -> None:
        raise InputError("LiteRT does not read a photo's own text. Use --runtime=tensorflow.")

    def caption(
        self,
        features: Features,
        settings: DecodeSettings | None = None,
        keys: Sequence[str] | None = None,
        matcher: Matcher | None = None,
        own_texts: Sequence[str] | None = None,
    ) -> list[Caption]:
        if settings not in (None, self.decoding):
            raise InputError("In LiteRT, the decoding settings are fixed when the model is loaded.")
        found = self._search(**{name: features[name] for name in self._search.inputs})
        lists, texts = candidate_lists(self._tokenizer, found["tokens"], found["scores"]), None
        if self._guide_tokenizer:
            texts = list(map(self._guide_tokenizer.decode, found["guiding"]))
        return captions_of(lists, texts, features["pooled"], matcher, self.calibration)


def _converted(folder: Path, settings: DecodeSettings) -> bytes:
    from tf_sglstm.captioning.model_folder import load_model

    model = load_model(folder, reranker=False)
    return litert.convert(
        "the model", lambda **features: model.search(features, settings), model.feature_specs
    )
