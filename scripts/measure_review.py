"""Times a library's exports, and sglstm-review over HTTP, on a simulated collection.

    python -m scripts.measure_review NEW_FOLDER [--photos=3000]

The photos are small drawn JPEGs with a date, a rating and a keyword. Their features and captions
are random, and are put into a cache of their own first, so that no model is timed.
"""

import argparse
import functools
import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import time
import urllib.request
from collections.abc import Callable
from pathlib import Path
from typing import Any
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
from tf_sglstm.storage.cache import cache_folder
from tf_sglstm.storage.xmp import KEYWORDS, Xmp

WORDS = "a a a the on in dog man beach runs red small two water street tree".split()
WORDS += [f"word{number}" for number in range(30)]
REPEATS = 9
WITHOUT_PROXY = urllib.request.build_opener(urllib.request.ProxyHandler({}))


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
    output = subprocess.PIPE if name == "review" else subprocess.DEVNULL
    return subprocess.Popen(command, stdout=output, stderr=subprocess.DEVNULL, text=True)


def report(label: str, process: "subprocess.Popen[str]", began: float) -> None:
    """Waits for a command, and prints what it and its jobs took."""
    _, status, used = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - began
    print(
        f"{label}: {used.ru_utime + used.ru_stime:.1f} processor s, {seconds:.1f} s, "
        f"{used.ru_maxrss / 1024:.0f} MiB, exit status {os.waitstatus_to_exitcode(status)}",
        flush=True,
    )


def request(address: str, path: str, body: Any = None) -> Any:
    """Returns the app's answer."""
    content = None if body is None else json.dumps(body).encode()
    base, _, token = address.partition("?")
    url = f"{base}{path}{'&' if '?' in path else '?'}{token}"
    asked = urllib.request.Request(url, content, {"Content-Type": "application/json"})
    with WITHOUT_PROXY.open(asked) as reply:
        return json.load(reply) if path.startswith("api") else reply.read()


def open_app(folder: Path, label: str, then: Callable[..., None] | None = None) -> None:
    """Runs the app until it has looked for new photos, and `then` has returned."""
    began, server = time.perf_counter(), start("review", folder)
    try:
        assert server.stdout
        ask = functools.partial(request, server.stdout.readline().split()[1])
        ask("api/details", {"ids": ask("api/search")["ids"][:24]})
        label += f" (first page at {time.perf_counter() - began:.1f} s)"
        while ask("api/status")["job"]["state"] == "running":
            time.sleep(1)
        if then:
            then(ask)
    finally:
        server.terminate()
    report(label, server, began)


def time_requests(ask: Callable[..., Any]) -> None:
    """Prints how long each kind of request takes."""

    def show(name: str, call: Callable[[int], object], repeats: int = REPEATS) -> None:
        times = []
        for turn in range(repeats):
            began = time.perf_counter()
            call(turn)
            times.append(1000 * (time.perf_counter() - began))
        print(f"{name}: median {statistics.median(times):,.0f} ms, slowest {max(times):,.0f}")

    ids = ask("api/search")["ids"]
    show("a page", lambda n: ask("api/details", {"ids": ids[24 * n :][:24]}))
    show("the status", lambda _: ask("api/status"))
    for query in ("state=all", "state=edited", "query=dog", "query=a", "query=IMG_777"):
        show(query, lambda _, query=query: ask(f"api/search?{query}"))  # type: ignore[misc]
    show("a photo", lambda n: ask(f"photo/{ids[n]}"))
    show("approve", lambda n: ask("api/change", {"action": "approve", "seen": {ids[n]: None}}))
    show("a new query", lambda n: ask(f"api/search?query=dog+{n}"))
    everything = {"action": "approve", "seen": dict.fromkeys(ids)}
    show("approve all", lambda _: ask("api/change", everything), 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--photos", type=int, default=3000)
    options = parser.parse_args()
    (cache := options.folder / "cache").mkdir(parents=True)
    for conversion in cache_folder().glob("text-*"):  # A search by content needs SigLIP's.
        shutil.copy(conversion, cache)
    os.environ["SGLSTM_CACHE"] = str(cache)
    make(photos := options.folder / "photos", options.photos)
    for label in ("The first export", "An export that changes nothing"):
        began = time.perf_counter()
        report(label, start("caption", photos, "--write_xmp", "--write_txt"), began)
    open_app(photos, "Opening the app")
    open_app(photos, "Reopening it")
    open_app(photos, "With the requests above", time_requests)


if __name__ == "__main__":
    main()
