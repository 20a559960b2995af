"""The benchmark's jobs. Each gives our rates, every contender's, and what they were measured on."""

import importlib
import itertools
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from scripts.benchmark.timing import Task, TaskMaker, machine, take_turns
from scripts.benchmark.workload import BATCH_SIZE, TEXTS, Workload
from tf_sglstm.encoders.encoder import BATCH_SIZE as PHOTOS
from tf_sglstm.encoders.encoder import Encoder, default_precision
from tf_sglstm.encoders.identity import SIGLIP
from tf_sglstm.encoders.settings import EncoderSettings
from tf_sglstm.encoders.siglip_text import text_encoder
from tf_sglstm.errors import InputError
from tf_sglstm.library.captioner import Captioner
from tf_sglstm.photos.finding import find_photos
from tf_sglstm.photos.pixels import load_photo

DESCRIBED = 16  # photos a turn
# The encoders that PyTorch has too, with their input sizes.
ENCODERS = {
    "siglip": 224,
    "dinov2-small": 224,
    "resnet50": 224,
    "inception_v3_tv": 299,
    "vgg16_tv": 224,
}


def _result(contenders: dict[str, Any], rounds: int, **about: Any) -> dict[str, Any]:
    return {**contenders["ours"], **about, "rounds": rounds, **machine(), "contenders": contenders}


def benchmark(names: Sequence[str], size: str, precision: str, rounds: int) -> dict[str, Any]:
    """Training and decoding. `names` are modules of this package, with `ours` among them."""
    modules = {"peer": "peer_transformer"} if size == "transformer" else {}
    entries = {
        n: TaskMaker("jobs:model_tasks", (modules.get(n, n), size, precision)) for n in names
    }
    return _result(take_turns(entries, rounds)[0], rounds, size=size, precision=precision)


def model_tasks(module: str, size: str, precision: str) -> dict[str, Task]:
    load = Workload.make(size, precision)
    own = importlib.import_module(f"scripts.benchmark.{module}").contender(load)

    def without_answer(run: Callable[[], object]) -> None:
        run()  # Its tensors are of no use to the parent process.

    return {
        "train_words_per_s": Task(lambda: without_answer(own.train), load.real_words),
        "decode_photos_per_s": Task(lambda: without_answer(own.decode), BATCH_SIZE),
    }


def encode(name: str, precision: str, folder: Path, peer: bool, rounds: int) -> dict[str, Any]:
    """It also gives how far each contender's features lie from the peer's, as a share of those."""
    pixels = np.stack([load_photo(path, ENCODERS[name]) for path in photos_in(folder)])
    entries = {"ours": TaskMaker("jobs:encoder_tasks", (name, "float32", pixels))}
    if (precision := precision or default_precision(name)) != "float32":
        entries[precision] = TaskMaker("jobs:encoder_tasks", (name, precision, pixels))
    if peer:
        entries["peer"] = TaskMaker("peer_encoders:encode", (name, pixels))
    contenders, answers = take_turns(entries, rounds)
    for own in entries if peer else ():
        contenders[own]["error"] = {
            task: float(np.linalg.norm(answers[own][task] - wanted) / np.linalg.norm(wanted))
            for task, wanted in answers["peer"].items()
        }
    return _result(contenders, rounds, encoder=name)


def caption(
    folder: Path, precision: str, peers_precision: str, peer: bool, rounds: int
) -> dict[str, Any]:
    entries = {"ours": TaskMaker("jobs:caption_tasks", (photos_in(folder), precision, True))}
    if peer:
        entries["peer"] = TaskMaker("smolvlm:caption", (photos_in(folder), peers_precision))
    return _result(take_turns(entries, rounds)[0], rounds)


def describe(folder: Path, peers_precision: str, peer: bool, rounds: int) -> dict[str, Any]:
    paths = photos_in(folder)[:DESCRIBED]
    entries = {"ours": TaskMaker("jobs:caption_tasks", (paths, "", False))}
    if peer:
        entries["peer"] = TaskMaker("smolvlm:describe", (paths, peers_precision))
    return _result(take_turns(entries, rounds)[0], rounds)


def start(folder: Path, peer: bool, rounds: int) -> dict[str, Any]:
    """One photo in a new process, once the first run has downloaded and converted the model."""
    modules = {"ours": "tf_sglstm.bin.caption"} | (
        {"peer": "scripts.benchmark.smolvlm"} if peer else {}
    )
    entries = {
        name: TaskMaker("jobs:process_tasks", (("-m", module), photos_in(folder)[0]))
        for name, module in modules.items()
    }
    return _result(take_turns(entries, rounds)[0], rounds)


def process_tasks(arguments: Sequence[str], photo: Path) -> dict[str, Task]:
    def run() -> None:
        with tempfile.NamedTemporaryFile(suffix=photo.suffix) as copy:
            # A few more bytes make it a photo that the cache has not met.
            copy.write(photo.read_bytes() + os.urandom(8))
            copy.flush()
            command = [sys.executable, *arguments, copy.name]
            done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode:
            raise InputError(done.stderr.strip().rpartition("\n")[2].removeprefix("Error: "))

    return {"starts_per_s": Task(run, 1)}


def photos_in(folder: Path) -> list[Path]:
    if not (paths := list(itertools.islice(find_photos(folder), PHOTOS))):
        raise InputError(f"There are no photos in {folder}.")
    return paths


def encoder_tasks(name: str, precision: str, pixels: np.ndarray) -> dict[str, Task]:
    encoder = Encoder(EncoderSettings(name, encoder_precision=precision))
    tasks = {"photos_per_s": Task(lambda: encoder(pixels)["pooled"], len(pixels))}
    if name == SIGLIP:
        embed = text_encoder("", precision)
        tasks["texts_per_s"] = Task(lambda: embed(TEXTS), len(TEXTS))
    return tasks


def caption_tasks(paths: list[Path], precision: str, fast: bool) -> dict[str, Task]:
    """The whole job, with fit and keywords. Opened photos are not looked up in the cache."""
    captioner = Captioner.load(encoder_precision=precision, fast=fast)
    return {"photos_per_s": Task(lambda: captioner.caption(map(Image.open, paths)), len(paths))}
