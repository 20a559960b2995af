"""One TFRecord shard: a record a photo, holding its key and its named arrays as raw bytes."""

import dataclasses
from collections.abc import Container, Sequence
from pathlib import Path

import tensorflow as tf

from tf_sglstm.data.shards import FIELD_NAMES, ShardIndex, array_layouts
from tf_sglstm.encoders.identity import EncoderIdentity, Features
from tf_sglstm.errors import InputError, first_line
from tf_sglstm.storage import atomic


def feature_specs(encoder: EncoderIdentity) -> dict[str, tf.TensorSpec]:
    layouts = array_layouts(encoder).items()
    return {name: tf.TensorSpec([None, *shape], dtype) for name, (shape, dtype) in layouts}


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
