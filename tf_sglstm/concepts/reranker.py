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
from tf_sglstm.evaluation.results import Candidate
from tf_sglstm.features.data_folder import DataFolder
from tf_sglstm.features.encoders import Encoded
from tf_sglstm.settings import ConceptSettings, ReadSettings

Detector = NeiVote | HierSE
DETECTORS: dict[str, type[Detector]] = {"neivote": NeiVote, "hierse": HierSE}
MANIFEST = "reranker.json"
OPTIONS = ("concept_score", "beam_size", "length_penalty")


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
        manifest = {
            "format_version": files.FORMAT_VERSION,
            "method": type(self.detector).__name__.lower(),
            **{name: getattr(self, name) for name in OPTIONS},
            "tuning": dataclasses.asdict(self.tuning),
        }
        files.write_json(folder / MANIFEST, manifest)

    @classmethod
    def load(cls, folder: Path) -> "Reranker":
        manifest = files.read_manifest(folder / MANIFEST, "reranker")
        wordnet.load()
        with files.fields_of(folder / MANIFEST):
            detector = DETECTORS[manifest["method"]].load(folder)
            return cls(detector, Tuning(**manifest["tuning"]), *(manifest[n] for n in OPTIONS))


def _unranked(candidates: list[Candidate]) -> list[Candidate]:
    """Sentences past the tuned k stay behind the others."""
    return [Candidate(candidate.caption, 0.0) for candidate in candidates]
