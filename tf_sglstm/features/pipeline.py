"""Streams features from the TFRecords, with their texts, in shuffled length buckets."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tf_sglstm.errors import InputError
from tf_sglstm.features.data_folder import DataFolder
from tf_sglstm.features.pairs import Pairs

WINDOW = 16  # Shards in memory at once. It bounds memory, and pairs are shuffled within it.


class Batch(NamedTuple):
    words: tf.Tensor  # [texts, steps]: a text, its end sign, padding
    photo: tf.Tensor  # [texts, feature width]
    guide: tf.Tensor  # [texts, guide width]
    weight: tf.Tensor  # [texts], on each text's loss; 0 for a row that only fills the batch
    row: tf.Tensor  # [texts], the photo's index in `Pairs.keys`


def batch_spec(photo_width: int, guide_width: int) -> Batch:
    words, rows = tf.TensorSpec([None, None], tf.int32), tf.TensorSpec([None], tf.int32)
    photo, guide = tf.TensorSpec([None, photo_width]), tf.TensorSpec([None, guide_width])
    return Batch(words, photo, guide, tf.TensorSpec([None]), rows)


class Window(NamedTuple):
    shards: tuple[int, ...]
    batches: list[np.ndarray]  # each an array of indices into the pairs


class Pipeline:
    """An epoch's order depends only on its seed, so a run can resume in the middle of one."""

    def __init__(
        self,
        data: DataFolder,
        pairs: Pairs,
        guide: Callable[[np.ndarray], np.ndarray],
        batch_size: int,
        buckets: Sequence[int],
    ) -> None:
        """`guide` gives T for indices into `pairs.keys`."""
        self.data, self.pairs, self.guide = data, pairs, guide
        self.batch_size, self.buckets = batch_size, sorted(buckets)
        self._shard, self._row = data.find(pairs.keys)
        self._loaded: dict[int, np.ndarray] = {}
        self._failure: InputError | None = None

    def plan(self, seed: Sequence[int]) -> list[Window]:
        random, shard_of_pair = np.random.default_rng(seed), self._shard[self.pairs.photo]
        shards = np.unique(shard_of_pair)
        if len(shards) > WINDOW:
            shards = random.permutation(shards)
        windows = []
        for group in np.array_split(shards, -(-len(shards) // WINDOW)):
            members = random.permutation(np.flatnonzero(np.isin(shard_of_pair, group)))
            bucket = np.searchsorted(self.buckets, self.pairs.lengths[members])
            batches = [
                batch
                for alike in (members[bucket == index] for index in np.unique(bucket))
                for batch in np.array_split(alike, -(-len(alike) // self.batch_size))
            ]
            order = random.permutation(len(batches))
            windows.append(Window(tuple(group), [batches[index] for index in order]))
        return windows

    def batches(
        self, plan: list[Window], skip: int = 0, worker: int = 0, workers: int = 1, least: int = 1
    ) -> Iterator[Batch]:
        """This worker's share of each batch after the first `skip`, filled to `least` rows."""
        spec = batch_spec(self.data.encoder.width, self.guide(np.zeros(1, int)).shape[1])
        arrays = functools.partial(self._arrays, plan, skip, slice(worker, None, workers), least)
        with tf.device("CPU"):
            dataset = tf.data.Dataset.from_generator(arrays, output_signature=spec).prefetch(4)
        yield from dataset
        if self._failure:  # An exception cannot pass through tf.data unchanged.
            raise self._failure

    def _arrays(self, plan: list[Window], skip: int, share: slice, least: int) -> Iterator[Batch]:
        try:
            for window in plan:
                for indices in window.batches[skip:]:
                    self._load(window.shards)
                    yield self._batch(indices, share, least)
                skip = max(0, skip - len(window.batches))
        except InputError as error:
            self._failure = error

    def _load(self, shards: tuple[int, ...]) -> None:
        if self._loaded.keys() != set(shards):
            self._loaded.clear()
            self._loaded = {index: self.data.read(index).features for index in shards}

    def _batch(self, indices: np.ndarray, share: slice, least: int) -> Batch:
        real = len(indices[share])
        indices = np.concatenate([indices[share], indices[:1].repeat(max(0, least - real))])
        rows = self.pairs.photo[indices]
        photo = np.stack([self._loaded[self._shard[row]][self._row[row]] for row in rows])
        weight = np.float32(np.arange(len(indices)) < real)
        return Batch(self.pairs.padded(indices), photo, self.guide(rows), weight, rows)
