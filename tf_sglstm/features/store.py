"""Features in TFRecord shards, each stored once under its photo's content and its encoder."""

import dataclasses
import os
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import tensorflow as tf

from tf_sglstm import files
from tf_sglstm.errors import InputError, first_line
from tf_sglstm.features.encoders import Encoded
from tf_sglstm.features.identity import EncoderIdentity
from tf_sglstm.manifests import read_as

SHARD_SIZE = 512
FIELDS = {"features": tf.float32, "labels": tf.int32, "probabilities": tf.float32}


@dataclass(frozen=True)
class ShardIndex:
    bytes: int
    keys: list[str]


class FeatureStore:
    """One encoder's shards. A shard counts once the list of its keys stands beside it."""

    def __init__(self, data_dir: Path, identity: EncoderIdentity) -> None:
        self.identity = identity
        found = next(iter(_find_all(data_dir, identity)), None)
        fields = dataclasses.asdict(identity)
        self.folder = found or data_dir / "features" / f"{identity.name}-{files.digest(fields)[:8]}"
        if not found:
            files.write_json(self.folder / "encoder.json", fields)

    def shards(self) -> dict[Path, list[str]]:
        """The keys in each shard that is present and of the size it was written at."""
        folders = _find_all(self.folder.parent.parent, self.identity)
        return {shard: keys for folder in folders for shard, keys in _whole(folder).items()}

    def keys(self) -> set[str]:
        return {key for keys in self.shards().values() for key in keys}

    def add(self, keys: Sequence[str], encoded: Encoded) -> None:
        shard = self.folder / f"{files.digest(list(keys))[:16]}.tfrecord"
        try:
            with files.replacing(shard) as temporary, tf.io.TFRecordWriter(str(temporary)) as out:
                for key, *parts in zip(keys, *encoded, strict=True):
                    out.write(_example(key, parts))
        except tf.errors.OpError as error:
            raise InputError(f"Could not write {shard}: {first_line(error)}") from error
        index = ShardIndex(shard.stat().st_size, list(keys))
        files.write_json(shard.with_suffix(".json"), dataclasses.asdict(index))

    def borrow(self, data_dir: Path, wanted: set[str]) -> None:
        """Takes in the shards of another data folder that hold any of the wanted keys."""
        folders = _find_all(data_dir, self.identity)
        if not folders:
            raise InputError(f"--features_from={data_dir} has no features of this encoder.")
        wanted = wanted - self.keys()
        for folder in folders:
            for shard, keys in _whole(folder).items():
                if not wanted.isdisjoint(keys):
                    for path in (shard, shard.with_suffix(".json")):
                        with files.replacing(self.folder / path.name) as temporary:
                            shutil.copyfile(path, temporary)


def _find_all(data_dir: Path, identity: EncoderIdentity) -> list[Path]:
    """Machines that start extraction together may each open a folder for the same encoder."""
    paths = sorted(data_dir.glob("features/*/encoder.json"))
    return [path.parent for path in paths if identity.matches(read_as(path, EncoderIdentity))]


def _whole(folder: Path) -> dict[Path, list[str]]:
    shards = {}
    for shard in sorted(folder.glob("*.tfrecord")):
        if (path := shard.with_suffix(".json")).exists():
            index = read_as(path, ShardIndex)
            if index.bytes == shard.stat().st_size:
                shards[shard] = index.keys
    return shards


def shard_keys(shard: Path) -> list[str]:
    return read_as(shard.with_suffix(".json"), ShardIndex).keys


def _example(key: str, parts: Iterable[np.ndarray]) -> bytes:
    example = tf.train.Example()
    fields = example.features.feature
    fields["key"].bytes_list.value.append(key.encode())
    for (name, dtype), part in zip(FIELDS.items(), parts, strict=True):
        fields[name].bytes_list.value.append(part.astype(dtype.as_numpy_dtype).tobytes())
    return bytes(example.SerializeToString(deterministic=True))


def read_shard(shard: Path) -> Encoded:
    """In the order of `shard_keys`. TFRecord's checksums catch damage."""
    schema = {name: tf.io.FixedLenFeature([], tf.string) for name in ("key", *FIELDS)}
    damaged = InputError(f"{shard} is damaged or missing. Delete it and run sglstm-prepare again.")
    try:
        with tf.device("CPU"):
            records = tf.data.TFRecordDataset(os.fspath(shard)).batch(SHARD_SIZE + 1)
            fields = tf.io.parse_example(records.get_single_element(), schema)
            parts = [tf.io.decode_raw(fields[name], t).numpy() for name, t in FIELDS.items()]
    except tf.errors.OpError as error:
        raise damaged from error
    if [key.decode() for key in fields["key"].numpy()] != shard_keys(shard):
        raise damaged
    return Encoded(*parts)
