"""Signals, kills and workers, in real processes."""

import json
import signal
import socket
import time

import numpy as np
import pytest
from conftest import ROOT, finish, same_weights, spawn, succeed, training, weights
from forked import Forked

LONG = (
    "--num_epoch=6",
    "--patience=0",
    "--checkpoint_secs=0",
    "--select_by=perplexity",
    "--log_every=2",
)
COMMANDS = [p for p in sorted(ROOT.glob("tf_sglstm/bin/*.py")) if "__main__" in p.read_text()]
NO_DROPOUT = tuple(f"--keep_prob_{part}=1" for part in ("emb", "rnn", "mm", "blocks"))


def wait_for_step(process, model_dir, step):
    while process.poll() is None:
        names = (path.stem for path in model_dir.glob("training/checkpoint-*.npz"))
        if any(int(name.partition("-")[2]) >= step for name in names):
            return
        time.sleep(0.002)
    pytest.fail(f"It ended before step {step}: {finish(process)}")


def test_after_signals_and_kills_it_ends_as_an_unbroken_run(tmp_path, data_dir):
    succeed("train", *training(data_dir, tmp_path / "whole", *LONG))
    flags = training(data_dir, tmp_path / "broken", *LONG)
    for step, number in (
        (7, signal.SIGINT),
        (20, signal.SIGKILL),
        (40, signal.SIGTERM),
        (60, signal.SIGKILL),
    ):
        wait_for_step(process := Forked("train", *flags), tmp_path / "broken", step)
        process.send_signal(number)
        done = finish(process)
        assert done.code == -9 or (done.code == 128 + number and "Saved step" in done.err)
    succeed("train", *flags)
    assert same_weights(tmp_path / "whole", tmp_path / "broken")


@pytest.mark.parametrize("model", ["mlstm", "transformer"])
def test_two_replicas_give_the_update_of_one(tmp_path, data_dir, model):
    program = """
import sys, tf_sglstm, tensorflow as tf
tf.config.set_logical_device_configuration(
    tf.config.list_physical_devices("CPU")[0], [tf.config.LogicalDeviceConfiguration()] * 2)
from tf_sglstm.bin import train
from tf_sglstm.training import distribution, run
run.find_cluster = lambda: distribution.Cluster(tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"]))
train.main()
"""
    more = ("--max_steps=5", "--batch_size=7", "--optimizer=ori", "--learning_rate=1", *NO_DROPOUT)
    if model == "transformer":
        more += ("--model=transformer", "--num_blocks=1", "--learning_rate=0.1")
    assert finish(Forked(program, *training(data_dir, tmp_path / "two", *more))).code == 0
    succeed("train", *training(data_dir, tmp_path / "one", *more))
    for name, array in weights(tmp_path / "one").items():
        np.testing.assert_allclose(weights(tmp_path / "two")[name], array, atol=1e-5)


def start_workers(flags, weights_into):
    """Only the chief writes the model, so each worker also leaves its own last weights."""
    program = """
import sys, numpy as np
from tf_sglstm.bin import train
from tf_sglstm.training.loop import Loop
path, run = sys.argv.pop(1), Loop.run
Loop.run = lambda self: (run(self), np.savez(path, **self.trainer.model.arrays()))[0]
train.main()
"""
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        cluster = {"worker": [f"127.0.0.1:{each.getsockname()[1]}" for each in (a, b)]}
    return [
        Forked(
            program,
            weights_into / f"worker{index}",
            *flags,
            TF_CONFIG=json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}}),
        )
        for index in range(2)
    ]


def test_two_workers_end_equal_after_one_is_killed(tmp_path, data_dir):
    # Batches of 7 give the workers shares of unequal length.
    more = (
        *LONG,
        "--num_epoch=4",
        "--batch_size=7",
        "--optimizer=ori",
        "--learning_rate=0.5",
        *NO_DROPOUT,
    )
    flags = training(data_dir, tmp_path / "two", *more)
    chief, other = start_workers(flags, tmp_path)
    try:
        wait_for_step(chief, tmp_path / "two", 20)
        other.kill()
        assert finish(chief).code != 0
    finally:
        chief.kill()
        other.kill()
    chief, other = map(finish, start_workers(flags, tmp_path))
    assert (chief.code, other.code) == (0, 0) and "Resuming" in other.err
    first, second = (np.load(tmp_path / f"worker{index}.npz") for index in range(2))
    assert all((first[name] == second[name]).all() for name in first)
    succeed("train", *training(data_dir, tmp_path / "one", *more))
    for name, array in weights(tmp_path / "one").items():
        np.testing.assert_allclose(weights(tmp_path / "two")[name], array, atol=2e-3)


@pytest.mark.parametrize("path", COMMANDS, ids=lambda path: path.stem)
def test_help_loads_nothing_heavy(path):
    done = finish(spawn(path.stem, "--help", PYTHONPROFILEIMPORTTIME="1"))
    assert done.code == 0 and f"sglstm-{path.stem}" in done.out
    imported = {line.rpartition("|")[2].strip() for line in done.err.splitlines()}
    assert "os" in imported and not imported & {"tensorflow", "nltk", "scipy", "faiss", "textacy"}
