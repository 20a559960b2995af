"""A collection's own names, such as a pet's or a local hill's, each known by its photos."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tf_sglstm.concepts.bank import Concept
from tf_sglstm.storage import atomic, parsing

FILE = "names.npz"


class Name(NamedTuple):
    concept: Concept
    photos: tuple[str, ...]  # the keys of those that show it, the most typical first
    direction: np.ndarray  # [width]. Its product with a photo's feature is their likeness.
    threshold: float


@dataclass(frozen=True)
class Names:
    names: Sequence[Name]
    usual: np.ndarray  # [width]: what every photo has in common, which says nothing of a name

    @classmethod
    def load(cls, folder: Path) -> "Names | None":
        if not (folder / FILE).exists():
            return None
        arrays = parsing.read_arrays(folder / FILE)
        with parsing.fields_of(folder / FILE):
            rows = zip(json.loads(arrays["names"].item()), arrays["directions"], strict=True)
            names = [Name(Concept(*c), tuple(keys), own, float(t)) for (c, keys, t), own in rows]
            return cls(names, arrays["usual"])

    def save(self, folder: Path) -> None:
        rows = [(name.concept, name.photos, name.threshold) for name in self.names]
        arrays = {
            "names": np.array(json.dumps(rows)),
            "directions": np.array([name.direction for name in self.names], np.float32),
            "usual": self.usual,
        }
        atomic.write_arrays(folder / FILE, arrays)

    def detect(self, pooled: np.ndarray) -> list[Concept | None]:
        """For each photo the name that it is most like, if it passes that name's threshold."""
        if not self.names:
            return [None] * len(pooled)
        likeness = unit(pooled - self.usual) @ np.stack([name.direction for name in self.names]).T
        nearest = [self.names[index] for index in likeness.argmax(1)]
        return [
            name.concept if best >= name.threshold else None
            for name, best in zip(nearest, likeness.max(1), strict=True)
        ]


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9)
