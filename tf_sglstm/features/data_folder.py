"""The data folder: a manifest, the photos with their text, a vocabulary and feature shards."""

import dataclasses
import functools
import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from tf_sglstm import files
from tf_sglstm.corpus.collection import Collection
from tf_sglstm.corpus.photo import Photo
from tf_sglstm.corpus.vocabulary import Vocabulary
from tf_sglstm.errors import InputError
from tf_sglstm.features.identity import EncoderIdentity
from tf_sglstm.manifests import FORMAT_VERSION, read_manifest
from tf_sglstm.settings import TextSettings

if TYPE_CHECKING:
    from tf_sglstm.features.encoders import Encoded

MANIFEST, PHOTOS, VOCABULARY = "manifest.json", "photos.jsonl", "vocabulary.txt"


@dataclass(frozen=True)
class Manifest:
    format_version: int
    fingerprint: str
    encoder: EncoderIdentity
    image_dir: str
    text: TextSettings
    summary: dict[str, Any]
    digests: dict[str, str]
    shards: list[str]

    def __post_init__(self) -> None:
        if not self.shards:
            raise ValueError("it lists no shards")

    @classmethod
    def load(cls, folder: Path) -> "Manifest":
        return read_manifest(folder / MANIFEST, "data", cls)


def read_photos(folder: Path, split: str = "") -> Iterator[Photo]:
    with (folder / PHOTOS).open(encoding="utf-8") as file:
        for row in map(json.loads, file):
            if split in ("", row["split"]):
                yield Photo.from_json(row)


class DataFolder:
    def __init__(self, path: Path, image_dir: str = "") -> None:
        manifest = Manifest.load(path)
        self.path, self.image_dir = path, Path(image_dir or manifest.image_dir)
        self.encoder, self.text = manifest.encoder, manifest.text
        self.summary, self.fingerprint = manifest.summary, manifest.fingerprint
        self.shards = [path / name for name in manifest.shards]
        for name in (PHOTOS, VOCABULARY):
            if files.file_digest(path / name) != manifest.digests.get(name):
                raise InputError(
                    f"{path / name} is damaged, or sglstm-prepare did not finish. Run it again."
                )

    @functools.cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary.load(self.path / VOCABULARY)

    def photos(self, split: str = "") -> Iterator[Photo]:
        """Streams the photos of one split, or of all."""
        return read_photos(self.path, split)

    def held_out(self, split: str, subset: str = "all") -> list[Photo]:
        """A split's photos. `short` and `long` keep only references of that length."""
        photos = list(self.photos(split))
        if subset in ("short", "long"):
            for photo in photos:
                texts = photo.descriptions
                photo.descriptions = [d for d in texts if d.is_in(subset, self.text.short_below)]
            photos = [photo for photo in photos if photo.descriptions]
        if not photos:
            which = "" if subset == "all" else f" with {subset} text"
            raise InputError(f"{self.path} has no {split} photos{which}.")
        return photos

    def read(self, shard: int) -> "Encoded":
        from tf_sglstm.features.store import read_shard

        encoded = read_shard(self.shards[shard])
        if encoded.features.shape[1] != self.encoder.width:
            raise InputError(f"{self.shards[shard]} is not of the width that {MANIFEST} gives.")
        return encoded

    def stream(self, keys: Sequence[str] | np.ndarray) -> Iterator[tuple[np.ndarray, "Encoded"]]:
        """Yields, shard by shard, positions in `keys` and what is stored for them."""
        from tf_sglstm.features.encoders import Encoded

        shard_of, row_of = self.find(keys)
        for shard in np.unique(shard_of):
            positions, encoded = np.flatnonzero(shard_of == shard), self.read(shard)
            yield positions, Encoded(*(part[row_of[positions]] for part in encoded))

    def chunks(self, keys: Sequence[str]) -> Callable[[], Iterator[tuple[np.ndarray, np.ndarray]]]:
        """Each call streams positions in `keys`, with their features, from the start."""
        return lambda: ((positions, encoded.features) for positions, encoded in self.stream(keys))

    def features(self, photos: Sequence[Photo]) -> np.ndarray:
        features = np.empty((len(photos), self.encoder.width), np.float32)
        for positions, encoded in self.stream([photo.key for photo in photos]):
            features[positions] = encoded.features
        return features

    def find(self, keys: Sequence[str] | np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The shard of each key, and its row there."""
        stored, shard_of, row_of = self._index
        wanted = np.asarray(keys, stored.dtype)
        found = np.searchsorted(stored, wanted).clip(max=len(stored) - 1)
        if (stored[found] != wanted).any():
            raise InputError(f"{self.path} lacks some features. Run sglstm-prepare again.")
        return shard_of[found], row_of[found]

    @functools.cached_property
    def _index(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        from tf_sglstm.features.store import shard_keys

        lists = [np.array(shard_keys(shard), "S32") for shard in self.shards]
        stored = np.concatenate(lists)
        shard_of = np.repeat(np.arange(len(lists), dtype=np.int32), list(map(len, lists)))
        row_of = np.concatenate([np.arange(len(keys), dtype=np.int32) for keys in lists])
        order = np.argsort(stored, kind="stable")
        return stored[order], shard_of[order], row_of[order]


def write_data_folder(
    path: Path,
    collection: Collection,
    vocabulary: Vocabulary,
    text: TextSettings,
    encoder: EncoderIdentity,
    shards: Sequence[Path],
    summary: dict[str, Any],
) -> None:
    files.write_json_lines(path / PHOTOS, map(dataclasses.asdict, collection.photos.values()))
    files.write_json_lines(path / "skipped.jsonl", collection.skipped)
    vocabulary.save(path / VOCABULARY)
    digests = {name: files.file_digest(path / name) for name in (PHOTOS, VOCABULARY)}
    manifest = Manifest(
        format_version=FORMAT_VERSION,
        fingerprint=files.digest([digests, text.short_below, text.split_seed, encoder.name]),
        encoder=encoder,
        image_dir=str(collection.root.absolute()),
        text=text,
        summary=summary,
        digests=digests,
        shards=[shard.relative_to(path).as_posix() for shard in shards],
    )
    files.write_json(path / MANIFEST, dataclasses.asdict(manifest))
