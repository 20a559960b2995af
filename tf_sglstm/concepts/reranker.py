"""A detector with its tuning, as it is saved beside a model."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tf_sglstm import files
from tf_sglstm.concepts.hierse import HierSE, require_classifier
from tf_sglstm.concepts.matching import Concepts, Matches
from tf_sglstm.concepts.neivote import NeiVote
from tf_sglstm.concepts.tags import tagged_photos
from tf_sglstm.concepts.tuning import Tuning
from tf_sglstm.corpus import wordnet
from tf_sglstm.corpus.photo import Photo
from tf_sglstm.errors import InputError
from tf_sglstm.evaluation.results import Candidate
from tf_sglstm.features.data_folder import DataFolder
from tf_sglstm.features.encoders import Encoded
from tf_sglstm.manifests import FORMAT_VERSION, read_manifest
from tf_sglstm.settings import ConceptSettings, DecodeSettings, ReadSettings

Detector = NeiVote | HierSE
DETECTORS: dict[str, type[Detector]] = {"neivote": NeiVote, "hierse": HierSE}
MANIFEST = "reranker.json"


@dataclass(frozen=True)
class Manifest:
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
    if settings.method == "hierse":
        require_classifier(data)
    photos = tagged_photos(data, settings.tags, reading)
    if settings.method == "hierse":
        return HierSE.fit(photos, settings.concept_list, word_vectors)
    return NeiVote.fit(data, photos, settings)


def detect_stored(
    detector: Detector, data: DataFolder, photos: Sequence[Photo], limit: int
) -> list[Concepts]:
    keys, found = [photo.key for photo in photos], dict[int, Concepts]()
    for positions, encoded in data.stream(keys):
        concepts = detector(encoded, [keys[index] for index in positions], limit)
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
        self, lists: list[list[Candidate]], encoded: Encoded, keys: Sequence[str] | None
    ) -> list[list[Candidate]]:
        theta, m, k = self.tuning.theta, self.tuning.m, self.tuning.k
        pairs = zip(lists, self.detector(encoded, keys, max(100, m)), strict=True)
        return [
            Matches(*pair, self.concept_score).rerank(theta, m, k) + _unranked(pair[0][k:])
            for pair in pairs
        ]

    def save(self, folder: Path) -> None:
        (folder / MANIFEST).unlink(missing_ok=True)
        self.detector.save(folder)
        manifest = Manifest(
            format_version=FORMAT_VERSION,
            method=type(self.detector).__name__.lower(),
            concept_score=self.concept_score,
            beam_size=self.beam_size,
            length_penalty=self.length_penalty,
            tuning=self.tuning,
            digests=_digests(folder, self.detector.FILES),
        )
        files.write_json(folder / MANIFEST, dataclasses.asdict(manifest))

    @classmethod
    def load(cls, folder: Path) -> "Reranker":
        saved = read_manifest(folder / MANIFEST, "reranker", Manifest)
        kind = DETECTORS[saved.method]
        for name, digest in _digests(folder, kind.FILES).items():
            if saved.digests.get(name, digest) != digest:
                raise InputError(f"{folder / name} is damaged. Run sglstm-rerank again.")
        wordnet.load()
        search = (saved.beam_size, saved.length_penalty)
        return cls(kind.load(folder), saved.tuning, saved.concept_score, *search)


def _digests(folder: Path, names: Sequence[str]) -> dict[str, str]:
    return {name: files.file_digest(folder / name) for name in names}


def _unranked(candidates: list[Candidate]) -> list[Candidate]:
    """Sentences past the tuned k stay behind the others."""
    return [Candidate(candidate.caption, 0.0) for candidate in candidates]
