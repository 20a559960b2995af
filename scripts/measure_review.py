"""Times a library's exports, and the app's look for new photos, on a simulated collection.

    python -m scripts.measure_review NEW_FOLDER [--photos=3000]

The photos are small drawn JPEGs with a date, a rating and a keyword. Their features and captions
are random, and are put into a cache of their own first, so that no model is timed.
"""

import argparse
import os
import random
import subprocess
import sys
import time
from pathlib import Path
from unittest import mock

import numpy as np
from PIL import Image

from tf_sglstm import Captioner
from tf_sglstm.captioning.features import FeatureSource
from tf_sglstm.captioning.loading import LoadedModel
from tf_sglstm.captioning.manifest import BUILT_IN
from tf_sglstm.captioning.result import Caption
from tf_sglstm.concepts.bank import Bank
from tf_sglstm.decoding.candidate import Candidate
from tf_sglstm.storage.xmp import KEYWORDS, Xmp

WORDS = "a a a the on in dog man beach runs red small two water street tree".split()
WORDS += [f"word{number}" for number in range(30)]


def make(folder: Path, count: int) -> None:
    """Draws the photos, and fills the cache for them."""
    words, numbers = random.Random(0), np.random.default_rng(0)
    exif, packet = Image.Exif(), Xmp()
    exif.get_ifd(0x8769)[0x9003] = "2019:07:01 21:30:00"  # DateTimeOriginal
    packet.set_list(KEYWORDS, ["holiday"])
    packet.set_list("xmp:Rating", ["4"])
    for number in range(count):
        (path := folder / f"{number // 1000}/IMG_{number}.jpg").parent.mkdir(
            parents=True, exist_ok=True
        )
        blobs = Image.fromarray(numbers.integers(0, 256, (12, 16, 3), np.uint8))
        blobs.resize((640, 480)).save(path, exif=exif, xmp=packet.to_bytes())

    usual = Bank.load(BUILT_IN).usual.astype(np.float32)

    def encode(pixels: np.ndarray) -> dict[str, np.ndarray]:
        # Near a usual photo's feature, or each would seem to have writing to read.
        return {"pooled": usual + 0.001 * numbers.standard_normal((len(pixels), 768), np.float32)}

    def write(_: object, features: dict[str, np.ndarray], *__: object) -> list[Caption]:
        lists = (
            [" ".join(words.choices(WORDS, k=9)) for _ in range(4)] for _ in features["pooled"]
        )
        return [
            Caption(
                texts[0],
                -5,
                tuple(Candidate(t, -5) for t in texts),
                None,
                words.uniform(0.5, 1),
                ("dog",),
            )
            for texts in lists
        ]

    with (
        mock.patch.object(FeatureSource, "encoder", staticmethod(encode)),
        mock.patch.object(LoadedModel, "caption", write),
    ):
        for _ in Captioner.load(fast=True).stream(folder):
            pass


def start(name: str, *arguments: object) -> "subprocess.Popen[str]":
    """Starts a command."""
    command = [sys.executable, "-m", f"tf_sglstm.bin.{name}", *map(str, arguments)]
    return subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, text=True
    )


def report(label: str, process: "subprocess.Popen[str]", began: float) -> None:
    """Waits for a command, and prints what it and its jobs took."""
    _, status, used = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - began
    print(
        f"{label}: {used.ru_utime + used.ru_stime:.1f} processor s, {seconds:.1f} s, "
        f"{used.ru_maxrss / 1024:.0f} MiB, exit status {os.waitstatus_to_exitcode(status)}",
        flush=True,
    )


def open_app(folder: Path, label: str) -> None:
    """Runs the job with which the app looks for new photos."""
    began = time.perf_counter()
    report(label, start("review", folder, "--refresh_only"), began)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--photos", type=int, default=3000)
    options = parser.parse_args()
    (cache := options.folder / "cache").mkdir(parents=True)
    os.environ["SGLSTM_CACHE"] = str(cache)
    make(photos := options.folder / "photos", options.photos)
    for label in ("The first export", "An export that changes nothing"):
        began = time.perf_counter()
        report(label, start("caption", photos, "--fast", "--write_xmp", "--write_txt"), began)
    open_app(photos, "Opening the app")
    open_app(photos, "Reopening it")


if __name__ == "__main__":
    main()
