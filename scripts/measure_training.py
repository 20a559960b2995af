"""Times real batches beside the benchmark's, in turns, through one model's training step.

    python scripts/measure_training.py DATA_DIR [--size=small] [--buckets 30 60]

The real ones are the `long` descriptions, streamed from TFRecords. For the shapes to match, prepare
DATA_DIR with a --vocab_path as long as the benchmark's vocabulary.
"""

import argparse
import dataclasses
import itertools
import statistics
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import tensorflow as tf

from tf_sglstm.benchmark.ours import make_batch, make_trainer
from tf_sglstm.benchmark.workload import BATCH_SIZE, GUIDE_WIDTH, Workload
from tf_sglstm.data.folder import DataFolder
from tf_sglstm.data.pairs import training_pairs
from tf_sglstm.data.pipeline import Batch, Pipeline
from tf_sglstm.data.settings import PairSettings
from tf_sglstm.models.registry import GUIDE_VECTOR
from tf_sglstm.models.settings import SIZES
from tf_sglstm.text.tokenizers import WordTokenizer
from tf_sglstm.training.settings import TrainSettings


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_dir", type=Path)
    parser.add_argument("--size", choices=SIZES, default="small")
    parser.add_argument("--buckets", type=int, nargs="+", default=TrainSettings().buckets)
    parser.add_argument("--steps", type=int, default=8, help="steps a turn")
    parser.add_argument("--turns", type=int, default=15)
    options = parser.parse_args()
    data, load = DataFolder(options.data_dir), Workload.make(options.size, "float32")
    count = len(data.vocabulary)
    load = dataclasses.replace(load, vocabulary_size=count, words=load.words.clip(max=count - 1))
    trainer = make_trainer(load)
    pipeline = Pipeline(
        data,
        training_pairs(data, PairSettings("long"), WordTokenizer(data.vocabulary)),
        ["pooled"],
        BATCH_SIZE,
        options.buckets,
        lambda rows: {GUIDE_VECTOR: tf.zeros([tf.size(rows), GUIDE_WIDTH])},
    )
    real = iter(pipeline.batches(pipeline.plan([0, 0]), 0, 0, 1, 1))
    made = itertools.repeat(make_batch(load))

    def rate(batches: Iterator[Batch]) -> float:
        began = time.perf_counter()
        for batch in itertools.islice(batches, options.steps):
            trainer.step(batch, np.int64(0))
        return trainer.take_totals().words / (time.perf_counter() - began)

    _, *turns = [(rate(real), rate(made)) for _ in range(options.turns + 1)]  # The first compiles.
    medians = map(statistics.median, zip(*turns, strict=True))
    print("Words a second: {:,.0f} real, {:,.0f} in the benchmark".format(*medians))
    print(f"Median ratio: {statistics.median(a / b for a, b in turns):.0%}")


if __name__ == "__main__":
    main()
