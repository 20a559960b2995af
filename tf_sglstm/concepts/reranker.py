"""A detector with its tuning, as it is saved beside a model."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tf_sglstm.concepts.detector import Detector, Sources, detector_class
from tf_sglstm.concepts.matching import Concepts
from tf_sglstm.concepts.settings import ConceptSettings
from tf_sglstm.concepts.tuning import Tuning
from tf_sglstm.corpus.photo import Photo
from tf_sglstm.corpus.settings import ReadSettings
from tf_sglstm.data.folder import DataFolder
from tf_sglstm.decoding.settings import DecodeSettings
from tf_sglstm.encoders.identity import Features
from tf_sglstm.errors import InputError
from tf_sglstm.evaluation.results import Candidate
from tf_sglstm.matching.base import Matcher
from tf_sglstm.storage import atomic, hashing
from tf_sglstm.storage.manifests import FORMAT_VERSION, read_manifest
from tf_sglstm.text import wordnet

MANIFEST = "reranker.json"


@dataclass(frozen=True)
class RerankerManifest:
    format_version: int
    method: str
    concept_score: str
    beam_size: int
    length_penalty: float
    tuning: Tuning
    digests: dict[str, str] = dataclasses.field(default_factory=dict)  # FAISS has no checksum.

    def __post_init__(self) -> None:
        ConceptSettings(method=self.method, concept_score=self.concept_score)
        DecodeSettings(beam_size=self.beam_size, length_penalty=self.length_penalty)


def fit_detector(
    data: DataFolder, settings: ConceptSettings, reading: ReadSettings, word_vectors: str = ""
) -> Detector:
    return detector_class(settings.method).learn(Sources(data, settings, reading, word_vectors))


def detect_stored(
    detector: Detector, data: DataFolder, photos: Sequence[Photo], limit: int
) -> list[Concepts]:
    keys, found = [photo.key for photo in photos], dict[int, Concepts]()
    for positions, features in data.stream(keys):
        concepts = detector(features, [keys[index] for index in positions], limit)
        found.update(zip(positions, concepts, strict=True))
    return [found[index] for index in range(len(photos))]


@dataclass(frozen=True)
class Reranker:
    detector: Detector
    tuning: Tuning
    concept_score: str
    beam_size: int  # With the length penalty, it gave the lists that were tuned on.
    length_penalty: float

    def __call__(
        self,
        lists: list[list[Candidate]],
        features: Features,
        keys: Sequence[str] | None,
        matcher: Matcher | None = None,
    ) -> list[list[Candidate]]:
        theta, m, k = self.tuning.theta, self.tuning.m, self.tuning.k
        settings = ConceptSettings(concept_score=self.concept_score, num_concepts=max(100, m))
        return [
            each.rerank(theta, m, k) + _unranked(each.candidates[k:])
            for each in self.detector.match(lists, features, keys, settings, matcher)
        ]

    def save(self, folder: Path) -> None:
        (folder / MANIFEST).unlink(missing_ok=True)
        self.detector.save(folder)
        manifest = RerankerManifest(
            format_version=FORMAT_VERSION,
            method=self.detector.METHOD,
            concept_score=self.concept_score,
            beam_size=self.beam_size,
            length_penalty=self.length_penalty,
            tuning=self.tuning,
            digests=_digests(folder, self.detector.FILES),
        )
        atomic.write_json(folder / MANIFEST, dataclasses.asdict(manifest))

    @classmethod
    def load(cls, folder: Path) -> "Reranker":
        saved = read_manifest(folder / MANIFEST, "reranker", RerankerManifest)
        kind = detector_class(saved.method)
        for name, digest in _digests(folder, kind.FILES).items():
            if saved.digests.get(name, digest) != digest:
                raise InputError(f"{folder / name} is damaged. Run sglstm-rerank again.")
        wordnet.load()
        search = (saved.beam_size, saved.length_penalty)
        return cls(kind.load(folder), saved.tuning, saved.concept_score, *search)


def _digests(folder: Path, names: Sequence[str]) -> dict[str, str]:
    return {name: hashing.file_digest(folder / name) for name in names}


def _unranked(candidates: Sequence[Candidate]) -> list[Candidate]:
    """Sentences past the tuned k stay behind the others."""
    return [Candidate(candidate.caption, 0.0) for candidate in candidates]
