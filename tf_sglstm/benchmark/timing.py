"""Each contender has a process of its own, and they take turns so that drift is shared."""

import importlib
import multiprocessing
import os
import resource
import statistics
import sys
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack
from typing import Any

from absl import logging

from tf_sglstm.benchmark.workload import BATCH_SIZE, Contender, Workload
from tf_sglstm.errors import InputError

TURN_SECONDS = 0.5
TASKS = {"train": "train_words_per_s", "decode": "decode_photos_per_s"}
_contenders: list[Contender] = []  # in a contender's process, its own


def _start(name: str, size: str, precision: str) -> None:
    module = importlib.import_module(f"tf_sglstm.benchmark.{name}")
    _contenders.append(module.contender(Workload.make(size, precision)))
    for task in _contenders[0]:
        task()  # The first call traces and compiles.


def _turn(task: str) -> float:
    """Batches a second."""
    run, count, began = getattr(_contenders[0], task), 0, time.perf_counter()
    while (spent := time.perf_counter() - began) < TURN_SECONDS:
        run()
        count += 1
    return count / spent


def _peak_gib() -> float:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 2**30


def benchmark(names: Sequence[str], size: str, precision: str, rounds: int) -> dict[str, Any]:
    """`names` are modules of this package, with `ours` among them."""
    counts = {"train": Workload.make(size, precision).real_words, "decode": BATCH_SIZE}
    rates: dict[str, dict[str, list[float]]] = {
        name: {task: [] for task in TASKS} for name in names
    }
    try:
        with ExitStack() as stack:
            spawn = multiprocessing.get_context("spawn")
            pools = {name: stack.enter_context(ProcessPoolExecutor(1, spawn)) for name in names}
            for name, pool in pools.items():
                logging.info("Setting up: %s.", name)
                pool.submit(_start, name, size, precision).result()
            for number in range(1, rounds + 1):
                logging.info("Round %d of %d.", number, rounds)
                for task, count in counts.items():
                    for name, pool in pools.items():
                        rates[name][task].append(count * pool.submit(_turn, task).result())
            peaks = {name: pool.submit(_peak_gib).result() for name, pool in pools.items()}
    except BrokenProcessPool as error:
        raise InputError("A contender's process died, most likely for want of memory.") from error
    contenders = {
        name: {
            **{key: statistics.median(own[task]) for task, key in TASKS.items()},
            "spread": {key: [min(own[task]), max(own[task])] for task, key in TASKS.items()},
            "peak_memory_gib": peaks[name],
        }
        for name, own in rates.items()
    }
    about = {"size": size, "precision": precision, "rounds": rounds, "cores": os.cpu_count()}
    return {**contenders["ours"], **about, "contenders": contenders}
