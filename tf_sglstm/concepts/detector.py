"""What every concept detector does."""

import abc
import itertools
import pkgutil
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from tf_sglstm.concepts.matching import Concepts, Matches, lemmas
from tf_sglstm.concepts.registry import DETECTORS
from tf_sglstm.concepts.settings import ConceptSettings
from tf_sglstm.concepts.tags import tagged_photos
from tf_sglstm.corpus.photo import Photo
from tf_sglstm.corpus.settings import ReadSettings
from tf_sglstm.data.folder import DataFolder
from tf_sglstm.encoders.identity import Features
from tf_sglstm.evaluation.results import Candidate
from tf_sglstm.matching.base import Matcher
from tf_sglstm.storage import parsing
from tf_sglstm.text import wordnet

CORPUS_CONCEPTS = 500


@dataclass(frozen=True)
class Sources:
    """All that a detector may learn from."""

    data: DataFolder
    settings: ConceptSettings
    reading: ReadSettings
    word_vectors: str = ""

    def tagged_photos(self) -> list[Photo]:
        return tagged_photos(self.data, self.settings.tags, self.reading)


class Detector(abc.ABC):
    METHOD: ClassVar[str]
    FILES: ClassVar[tuple[str, ...]]  # that it saves

    @classmethod
    @abc.abstractmethod
    def learn(cls, sources: Sources) -> "Detector": ...

    @abc.abstractmethod
    def __call__(
        self, features: Features, keys: Sequence[str] | None, limit: int
    ) -> list[Concepts]:
        """Each photo's best concepts. `keys` keep a photo from voting for itself."""

    @abc.abstractmethod
    def save(self, folder: Path) -> None: ...

    @classmethod
    @abc.abstractmethod
    def load(cls, folder: Path) -> "Detector": ...

    def match(
        self,
        lists: Sequence[Sequence[Candidate]],
        features: Features,
        keys: Sequence[str] | None,
        settings: ConceptSettings,
        matcher: Matcher | None,
    ) -> list[Matches]:
        """What reranking needs to know of each photo's sentences."""
        pairs = zip(lists, self(features, keys, settings.num_concepts), strict=True)
        return [Matches(*pair, settings.concept_score) for pair in pairs]


def detector_class(method: str) -> type[Detector]:
    return pkgutil.resolve_name(DETECTORS[method])


def tag_counts(photos: Sequence[Photo]) -> Counter[str]:
    """How many photos have each tag, by its lemma."""
    return Counter(tag for photo in photos for tag in dict.fromkeys(map(lemmas, photo.tags)))


def concept_names(photos: Sequence[Photo], concept_list: str) -> list[str]:
    """Those of the file, or else the nouns that are the most frequent tags."""
    if concept_list:
        lines = map(str.strip, parsing.read_text(Path(concept_list)).split("\n"))
        return list(dict.fromkeys(filter(None, lines)))
    counts = tag_counts(photos)
    nouns = (t for t, _ in counts.most_common() if wordnet.load().synsets(t.replace(" ", "_"), "n"))
    return list(itertools.islice(nouns, CORPUS_CONCEPTS))
