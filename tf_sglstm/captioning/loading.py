"""Opens a model folder for the Captioner. Each part is loaded only when a photo needs it."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from absl import logging

from tf_sglstm.captioning import manifest
from tf_sglstm.captioning.assembly import (
    NO_OWN_TEXT,
    Lists,
    candidate_lists,
    with_keywords,
    write_captions,
)
from tf_sglstm.captioning.config import CaptionerConfig
from tf_sglstm.captioning.features import FeatureSource
from tf_sglstm.captioning.manifest import GUIDE, ModelManifest, ModelVerdict
from tf_sglstm.captioning.ranking import blank_caption
from tf_sglstm.captioning.result import Caption
from tf_sglstm.captioning.scenes import Hint, Scene, scenes_of
from tf_sglstm.captioning.writers import guided
from tf_sglstm.captioning.writers.describer_writer import DescriberWriter, captions_by
from tf_sglstm.concepts import writing
from tf_sglstm.concepts.bank import Bank
from tf_sglstm.concepts.keyword_list import read_keyword_list
from tf_sglstm.concepts.keywords import KeywordChooser, OwnVocabulary
from tf_sglstm.concepts.matchers import SiglipMatcher
from tf_sglstm.concepts.names import Names, with_listed_names
from tf_sglstm.decoding.settings import DecodeSettings
from tf_sglstm.describer.chat import PhotoChat
from tf_sglstm.describer.model import Describer
from tf_sglstm.describer.tree import TokenTree
from tf_sglstm.encoders import litert
from tf_sglstm.encoders.identity import Features
from tf_sglstm.errors import InputError
from tf_sglstm.guidance.own_text import OwnText
from tf_sglstm.models.registry import GUIDE_TOKENS, GUIDE_VECTOR, MODELS
from tf_sglstm.parallel import prefetch
from tf_sglstm.photos.pixels import PhotoSource
from tf_sglstm.storage import hashing, versions
from tf_sglstm.storage.cache import Cache
from tf_sglstm.text.tokenizers import Tokenizer

if TYPE_CHECKING:
    from tf_sglstm.captioning.trained import TrainedModel
    from tf_sglstm.rerank.reranker import Reranker

RUNTIMES = ("litert", "tensorflow")


class LoadedModel:
    """A model folder that captions in LiteRT or in TensorFlow, with the same results."""

    def __init__(self, config: CaptionerConfig) -> None:
        self._config, self._folder = config, config.model_dir
        self.manifest = ModelManifest.load(self._folder)
        self.calibration = self.manifest.calibration
        self.concept_weight = self.manifest.concept_weight
        self._require_good_verdict()
        if config.runtime not in ("", *RUNTIMES):
            raise InputError(f"--runtime must be litert or tensorflow, but is {config.runtime!r}.")
        self.has_bank = manifest.has_bank(self._folder)
        asked = {"names": config.names, "keyword_list": config.keyword_list}
        for flag, value in (asked | {"nofast": config.fast is False}).items():
            if value and not self.has_bank:
                raise InputError(f"--{flag} needs the built-in model, or one adapted from it.")
        is_preferred = self.has_bank and manifest.prefers_describer(self._folder)
        self.describes = is_preferred if config.fast is None else not config.fast
        self._listed = read_keyword_list(Path(config.keyword_list)) if config.keyword_list else []
        self._reranks = config.rerank and manifest.has_reranker(self._folder)
        wants_fit = config.with_fit or self._reranks or self.has_bank
        self.gives_fit = bool(self.calibration and wants_fit)
        self.features = FeatureSource(
            self.manifest.encoder,
            config.encoder,
            self._folder,
            Path(config.data_dir) if config.data_dir else None,
            needs_grid=manifest.reads_grid(self._folder),
            lite=config.runtime == "litert",
        )
        files = [
            manifest.folder_digest(self._folder),
            config.names and hashing.file_digest(Path(config.names)),
            config.keyword_list and hashing.file_digest(Path(config.keyword_list)),
        ]
        choices: list[object] = [config.runtime, config.precision, self._reranks, self.gives_fit]
        choices.append(config.max_keywords)
        code = [versions.SEARCH, versions.CAPTIONS]
        if self.describes:
            files.append(hashing.digest(litert.file_stamps(config.describer_weights)))
            choices += [config.writer.writer_style, config.read_writing and writing.VERSION]
            code.append(versions.DESCRIBER)
        self.fingerprint = hashing.digest([files, choices, self.features.fingerprint, code])
        self._conversions: dict[DecodeSettings, litert.LiteFunction] = {}

    def _require_good_verdict(self) -> None:
        verdict = ModelVerdict.load(self._folder)
        if not verdict or (verdict.use and not verdict.is_unjudged):
            return
        if manifest.is_found_bad(self._folder) and not self._config.ignore_verdict:
            raise InputError(
                f"{self._folder} failed its experiment's check. {verdict.why} Leave out "
                "--model_dir for the built-in model, or pass --ignore_verdict."
            )
        adaptation = manifest.Adaptation.load(self._folder)
        logging.warning("%s: %s", self._folder, (adaptation and adaptation.why) or verdict.why)

    def require_possible(self, settings: DecodeSettings, with_text: bool) -> None:
        """Refuses what this model or the chosen runtime cannot do, before any photo is read."""
        if self.describes:
            return
        self._runs_in_litert(settings)
        if with_text and not self.manifest.model.use_text:
            raise InputError(NO_OWN_TEXT)

    def caption(
        self,
        features: Features,
        settings: DecodeSettings,
        keys: Sequence[str],
        hints: Sequence[Hint],
    ) -> list[Caption]:
        """Returns a caption for each row of `features`, as `write_captions` describes."""
        matcher = self.matcher if self.gives_fit else None
        return write_captions(self, features, settings, keys, matcher, hints, self.keyword_chooser)

    def describe(
        self,
        photos: Sequence[PhotoSource],
        features: Features,
        settings: DecodeSettings,
        hints: Sequence[Hint],
        readers: Sequence[Callable[[], str]],
    ) -> list[Caption | InputError]:
        """Returns the describer's captions of a few photos. `readers` give the writing in each."""
        assert self.bank
        scenes = scenes_of(self.bank, self.names, features, hints, settings)
        rows = [row for row, scene in enumerate(scenes) if scene.opening or not scene.is_blank]
        writers, errors = {}, {}
        if rows:
            witnesses, tree = self.witnesses(features, scenes), TokenTree(self.describer)
            for row, pixels in prefetch(lambda row: tree.describer.pixels_of(photos[row]), rows):
                if isinstance(pixels, InputError):
                    errors[row] = pixels
                    continue
                chat, scene, read = PhotoChat(tree, pixels), scenes[row], readers[row]
                writers[row] = DescriberWriter(chat, scene, self.matcher, witnesses[row], read)
        style = self._config.writer.writer_style
        written = iter(captions_by(list(writers.values()), style, settings.n_best))
        found = [next(written) if row in writers else blank_caption() for row in range(len(photos))]
        found = with_keywords(self, found, features, hints, self.keyword_chooser)
        if not self._listed:  # Those of --keyword_list are the user's own words.
            for row, writer in writers.items():
                found[row] = _without_unconfirmed_landmark(found[row], scenes[row], writer.scene)
        return [errors.get(row, caption) for row, caption in enumerate(found)]

    def witnesses(self, features: Features, scenes: Sequence[Scene]) -> list[list[str]]:
        """Returns the small model's sentences for each photo, to check the describer's by."""
        written = guided.write(self, features, scenes, self.manifest.decoding, guided.SEARCHED)
        return [[each.caption for each in own] for own in written]

    def decode(
        self, features: Features, settings: DecodeSettings, texts: Sequence[str] | None
    ) -> tuple[Lists, list[str] | None]:
        """Returns each photo's n-best list under these guiding texts, and what any guide wrote."""
        if not self._runs_in_litert(settings):
            return self._keras.decode(features, settings, texts)
        search = self._conversion(settings)
        if self.own_text:
            tokens = self.own_text.encode(texts or [""] * len(features["pooled"]))
            features = features | {GUIDE_TOKENS: tokens}
        found = search(**{name: features[name] for name in search.inputs})
        lists = candidate_lists(self.tokenizer, found["tokens"], found["scores"])
        if "guiding" not in found:
            return lists, None
        return lists, list(map(self._guide_tokenizer.decode, found["guiding"]))

    def _runs_in_litert(self, settings: DecodeSettings) -> bool:
        """By default it does where the encoder does, so that TensorFlow need not be imported."""
        config = self._config
        needing_tensorflow = {
            "--sample": settings.sample,
            f"--precision={config.precision}": config.precision != "float32",
            "a reranker": self._reranks,
            "an sgLSTM that reads a photo's own text": self._reads_text_as_vector,
        }
        obstacles = [name for name, is_used in needing_tensorflow.items() if is_used]
        if not config.runtime:
            return self.features.precision == "int8" and not obstacles
        if config.runtime == "litert" and obstacles:
            raise InputError(f"--runtime=litert does not work with {obstacles[0]}.")
        return config.runtime == "litert"

    @property
    def _reads_text_as_vector(self) -> bool:
        own = self.manifest.model
        return own.use_text and MODELS[own.model].guide_input == GUIDE_VECTOR

    def _load_keras(self) -> "TrainedModel":
        from tf_sglstm.captioning.model_folder import load_model

        return load_model(self._folder, self._config.precision, self._reranks)

    _keras = functools.cached_property(_load_keras)

    def _conversion(self, settings: DecodeSettings) -> litert.LiteFunction:
        def convert() -> bytes:
            model = self._load_keras()  # Not `_keras`, which would stay in memory.
            specs = model.feature_specs | model.text_specs
            return litert.convert("the model", lambda **given: model.search(given, settings), specs)

        if settings not in self._conversions:
            key = [versions.SEARCH, manifest.weights_digest(self._folder), vars(settings)]
            self._conversions[settings] = litert.cached(litert.cache_path("model", key), convert)
        return self._conversions[settings]

    @functools.cached_property
    def describer(self) -> Describer:
        """It runs in LiteRT where the encoder does."""
        return Describer(self._config.describer_weights, self.features.precision == "int8")

    @functools.cached_property
    def matcher(self) -> SiglipMatcher:
        """SigLIP's text tower, which gives a caption its fit."""
        weights = self._config.encoder.encoder_weights
        return SiglipMatcher(weights, precision=self.features.precision)

    @functools.cached_property
    def bank(self) -> Bank | None:
        """Its concepts, with those that --names lists."""
        bank = Bank.load(self._folder) if self.has_bank else None
        if bank and self._config.names:
            return with_listed_names(bank, Path(self._config.names), self.matcher)
        return bank

    @functools.cached_property
    def keyword_chooser(self) -> KeywordChooser | None:
        """What gives its keywords, by --keyword_list and --max_keywords."""
        if not (self.bank and (tagger := manifest.tagger_for(self.bank))):
            return None
        cache = Cache(f"keyword embeddings {self.features.fingerprint}")
        own = OwnVocabulary(self._listed, tagger, self.matcher, cache) if self._listed else None
        return KeywordChooser(tagger, self.bank, self._config.max_keywords, own)

    @functools.cached_property
    def names(self) -> Names | None:
        """Those that it has learned from its collection."""
        return Names.load(self._folder)

    @functools.cached_property
    def tokenizer(self) -> Tokenizer:
        """What turns its text into ids and back."""
        return self.manifest.tokenizer.load(self._folder)

    @functools.cached_property
    def _guide_tokenizer(self) -> Tokenizer:
        return ModelManifest.load(self._folder / GUIDE).tokenizer.load(self._folder / GUIDE)

    @property
    def own_text(self) -> OwnText | None:
        """What turns a photo's own text into its input, if it reads any."""
        if self._reads_text_as_vector:
            return self._keras.own_text
        return OwnText(self.tokenizer) if self.manifest.model.use_text else None

    @property
    def reranker(self) -> "Reranker | None":
        """The one that was tuned for it, unless that is turned off."""
        return self._keras.reranker if self._reranks else None


def _without_unconfirmed_landmark(found: Caption, seen: Scene, confirmed: Scene) -> Caption:
    """A landmark that the describer does not confirm is no keyword either."""
    name = seen.subject.name if seen.subject and seen.subject != confirmed.subject else ""
    return dataclasses.replace(found, keywords=tuple(k for k in found.keywords if k != name))
