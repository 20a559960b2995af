"""One TFRecord shard: a record a photo, holding its key and its named arrays as raw bytes."""

import dataclasses
import os
from collections.abc import Container, Sequence
from dataclasses import dataclass
from pathlib import Path

import tensorflow as tf

from tf_sglstm.encoders.identity import GRID_SIDE, TOP_LABELS, EncoderIdentity, Features
from tf_sglstm.errors import InputError, first_line
from tf_sglstm.storage import atomic
from tf_sglstm.storage.manifests import read_as

SHARD_SIZE = 512
FIELD_NAMES = {"pooled": "features"}  # where a record names an array differently


@dataclass(frozen=True)
class ShardIndex:
    bytes: int
    keys: list[str]


def feature_specs(encoder: EncoderIdentity) -> dict[str, tf.TensorSpec]:
    specs = {"pooled": tf.TensorSpec([None, encoder.width])}
    if encoder.classifier:
        specs["labels"] = tf.TensorSpec([None, TOP_LABELS], tf.int32)
        specs["probabilities"] = tf.TensorSpec([None, TOP_LABELS])
    if encoder.grid_width:
        specs["grid"] = tf.TensorSpec([None, GRID_SIDE**2, encoder.grid_width], tf.float16)
    return specs


def write_shard(shard: Path, keys: Sequence[str], features: Features) -> None:
    try:
        with atomic.replacing(shard) as temporary, tf.io.TFRecordWriter(str(temporary)) as out:
            for row, key in enumerate(keys):
                example = tf.train.Example()
                fields = example.features.feature
                fields["key"].bytes_list.value.append(key.encode())
                for name, array in features.items():
                    fields[FIELD_NAMES.get(name, name)].bytes_list.value.append(
                        array[row].tobytes()
                    )
                out.write(example.SerializeToString(deterministic=True))
    except tf.errors.OpError as error:
        raise InputError(f"Could not write {shard}: {first_line(error)}") from error
    index = ShardIndex(shard.stat().st_size, list(keys))
    atomic.write_json(shard.with_suffix(".json"), dataclasses.asdict(index))


def shard_keys(shard: Path) -> list[str]:
    return read_as(shard.with_suffix(".json"), ShardIndex).keys


def parse_records(
    records: tf.Tensor, encoder: EncoderIdentity, names: Container[str] | None = None
) -> tuple[tf.Tensor, dict[str, tf.Tensor]]:
    """The keys and the arrays of a batch of records. `names` chooses among the arrays."""
    specs = {k: v for k, v in feature_specs(encoder).items() if names is None or k in names}
    wanted = ["key", *(FIELD_NAMES.get(name, name) for name in specs)]
    fields = tf.io.parse_example(
        records, dict.fromkeys(wanted, tf.io.FixedLenFeature([], tf.string))
    )
    arrays = {}
    for name, spec in specs.items():
        flat = tf.io.decode_raw(fields[FIELD_NAMES.get(name, name)], spec.dtype)
        arrays[name] = tf.reshape(flat, [tf.size(records), *spec.shape[1:]])
    return fields["key"], arrays


def read_shard(shard: Path, encoder: EncoderIdentity) -> Features:
    """In the order of `shard_keys`. TFRecord's checksums catch damage."""
    damaged = InputError(
        f"{shard} is damaged, missing or not of its encoder's width. Delete it and run "
        "sglstm-prepare again."
    )
    try:
        with tf.device("CPU"):
            records = tf.data.TFRecordDataset(os.fspath(shard)).batch(SHARD_SIZE + 1)
            keys, arrays = parse_records(records.get_single_element(), encoder)
    except tf.errors.OpError as error:
        raise damaged from error
    if [key.decode() for key in keys.numpy()] != shard_keys(shard):
        raise damaged
    return {name: array.numpy() for name, array in arrays.items()}
