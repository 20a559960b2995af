"""Times sglstm-review in Chromium on a large simulated library.

    python -m scripts.time_app FOLDER [--photos=100000]

FOLDER is made if it is not there. The photos are drawn JPEGs, 1,000 to a folder, and every second
one has a sidecar. The 60 that the page shows first have 24 megapixels, and the rest are tiny. No
photo goes through a model: random captions and embeddings are written straight into the library.
"""

import argparse
import contextlib
import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

import numpy as np
from PIL import Image
from playwright.sync_api import Page, sync_playwright

from tf_sglstm.captioning.result import Caption
from tf_sglstm.decoding.candidate import Candidate
from tf_sglstm.guidance.photo_text import PhotoText
from tf_sglstm.library import backlog, files, index
from tf_sglstm.library.database import Library
from tf_sglstm.library.run import Run, store_caption
from tf_sglstm.photos import likeness
from tf_sglstm.photos.identity import picture_hash
from tf_sglstm.photos.library_location import FOLDER
from tf_sglstm.review.looking import look
from tf_sglstm.review.project import Project
from tf_sglstm.review.refresh import refresh
from tf_sglstm.review.settings import ReviewSettings
from tf_sglstm.storage import hashing
from tf_sglstm.storage.cache import FILE, cache_folder, file_stamp
from tf_sglstm.storage.xmp import Xmp

WORDS = "a a a the on in dog man beach runs red small two water street tree".split()
LARGE_PHOTOS, KEYS, SECONDS_A_PHOTO = 60, 20, 1.0
MINUTES = 600_000
IS_FULL = """(part) => {
    const tiles = [...document.querySelectorAll(".tile")];
    const shown = tiles.filter((tile) => tile.getBoundingClientRect().top < innerHeight - 30);
    return shown.length > 20 && shown.every((tile) => tile.querySelector(part));
}"""
# From a key to the frame after the one that has the next photo's caption and its large picture.
NEXT_PHOTO = """() => {
    const frame = () => new Promise(requestAnimationFrame);
    const shown = () => document.querySelector("#stage img[src*=large]")?.src;
    window.times = [];
    addEventListener("keydown", async ({ timeStamp }) => {
        const before = shown();
        do await frame();
        while (!shown() || shown() === before || !document.querySelector("#caption")?.value);
        await frame();
        times.push(performance.now() - timeStamp);
    }, true);
}"""
SCROLL = """async () => {
    const [grid, times] = [document.querySelector("#grid"), []];
    grid.scrollTop = grid.scrollHeight / 2;
    for (let frame = 0; frame < 300; frame++) {
        times.push(await new Promise(requestAnimationFrame));
        grid.scrollTop += 25;
    }
    return times.slice(1).map((time, index) => time - times[index]);
}"""


def make(folder: Path, count: int) -> None:
    """Writes the files and their rows, and lets the app's own job list them."""
    numbers, chance, sidecar = np.random.default_rng(0), random.Random(0), Xmp().to_bytes()
    paths = [folder / f"{number // 1000}/IMG_{number}.jpg" for number in range(count)]
    grain = numbers.integers(0, 12, (4000, 6000, 3), np.uint8)
    for number, path in enumerate(paths):
        path.parent.mkdir(parents=True, exist_ok=True)
        image = Image.fromarray(numbers.integers(0, 240, (6, 8, 3), np.uint8))
        if number < LARGE_PHOTOS:
            pixels = np.asarray(image.resize((6000, 4000), Image.Resampling.BILINEAR))
            Image.fromarray(pixels + grain).save(path, quality=92)
        else:
            image.resize((64, 48)).save(path)
        if number % 2:
            path.with_suffix(".jpg.xmp").write_bytes(sidecar)
    project = Project.of_photos(folder, None, ReviewSettings())
    scan = files.Scan(library := project.library())
    thumbnail = likeness.thumbnail_of(paths[0]).ljust(1700)  # as long as a real photo's
    with library.writing():
        for number, path in enumerate(paths):
            _add(library, scan, path, thumbnail)
            [entry] = library.entries_at([path])
            assert entry
            texts = [" ".join(chance.choices(WORDS, k=12)) for _ in range(4)]
            fit = chance.uniform(0, 0.3) if number < LARGE_PHOTOS else chance.uniform(0.3, 1)
            candidates = tuple(Candidate(text, -5) for text in texts)
            found = Caption(texts[0], -5, candidates, None, fit, tuple(chance.sample(WORDS[3:], 7)))
            store_caption(library, entry, found, "simulated")
            index.store_embeddings(library, {entry.photo: numbers.standard_normal(768) / 768**0.5})

    def facts(*_: object) -> index.Facts:
        return index.Facts(chance.randint(2010, 2024) * 10000 + 715, "", [], [])

    with mock.patch("tf_sglstm.library.indexing._facts", facts), library.writing():
        for _ in look(project, library, lambda rows: Run(library, {}, rows)):
            pass
        fingerprint = Run(library, {}).fingerprint
        for entries in files.in_batches(library):
            backlog.note_as_captioned(library, fingerprint, entries)
    refresh(project)


def _add(library: Library, scan: files.Scan, path: Path, thumbnail: bytes) -> None:
    photo, name = picture_hash(path), library.name_of(path)
    library.insert("photos", [(photo, name, thumbnail, None, None)])
    library.query(
        "insert into files (name, photo, content, stamp, sidecars_stamp, own_text_json) "
        "values (?, ?, ?, ?, ?, ?)",
        *(name, photo, hashing.file_digest(path), file_stamp(path), scan.sidecars_stamp(path)),
        json.dumps(PhotoText()),
    )


def review(folder: Path, *flags: str) -> "subprocess.Popen[str]":
    """Starts the command."""
    command = [sys.executable, "-m", "tf_sglstm.bin.review", str(folder), *flags]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)


def time_look(folder: Path, label: str) -> None:
    """Prints how long the job takes that runs at each start."""
    began = time.perf_counter()
    _, status, used = os.wait4(review(folder, "--refresh_only").pid, 0)
    assert status == 0
    seconds = time.perf_counter() - began
    print(f"{label}: {seconds:.1f} s, {used.ru_utime + used.ru_stime:.1f} processor s")


@contextlib.contextmanager
def timed(label: str, server: "subprocess.Popen[str]") -> Iterator[None]:
    """Prints the block's time by the clock, and the server's processor time in it (on Linux)."""

    def used() -> float:
        fields = Path(f"/proc/{server.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    began, before = time.perf_counter(), used()
    yield
    seconds = time.perf_counter() - began
    print(f"{label}: {seconds:.2f} s, {used() - before:.2f} processor s in the server")


def show(label: str, times: list[float]) -> None:
    """Prints the median, and how slow the slowest twentieth is."""
    slow = statistics.quantiles(times, n=20, method="inclusive")[-1]
    print(f"{label}: median {statistics.median(times):.0f} ms, 95% within {slow:.0f} ms")


@contextlib.contextmanager
def opened(page: Page, folder: Path, label: str) -> Iterator["subprocess.Popen[str]"]:
    """Starts the app and opens its page, while its job looks for new photos."""
    server = review(folder)
    try:
        assert server.stdout
        with timed("From the command to its address", server):
            address = server.stdout.readline().split()[1]
        with timed(f"From the address to the first screen's pictures, {label}", server):
            with timed("From the address to the first screen's captions", server):
                page.goto(address)
                page.wait_for_function(IS_FULL, arg=".words")
            page.wait_for_function(IS_FULL, arg="img")
        yield server
    finally:
        page.goto("about:blank")
        server.terminate()
        server.wait()


def time_work(page: Page, server: "subprocess.Popen[str]") -> None:
    """Reviews as a person would, and undoes it."""

    def press(key: str) -> None:
        page.keyboard.press(key)
        page.wait_for_selector("body[aria-busy=false]")

    page.wait_for_selector("#job[data-state=finished]", state="attached")
    press("Enter")
    page.wait_for_selector("#stage img[src*=large]")
    page.evaluate(NEXT_PHOTO)
    for _ in range(KEYS):
        time.sleep(SECONDS_A_PHOTO)
        page.keyboard.press("a")
    page.wait_for_function(f"() => times.length === {KEYS}")
    show("From approving a photo to the next, in the large view", page.evaluate("times"))
    page.reload()
    for key in ["u"] * KEYS + ["Escape"]:
        press(key)
    show("A frame, scrolling through the middle at 25 pixels each", page.evaluate(SCROLL))
    for sort in ("newest", "name", ""):
        with timed(f"Sorting by {sort or 'doubt'}", server):
            page.select_option("#sort", sort)
            page.wait_for_selector("body[aria-busy=false]")
    page.click("#select-all")
    press("a")
    with timed("Approving all", server):
        press("Enter")
    print(page.inner_text("#message"))
    with timed("Undoing that", server):
        press("u")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--photos", type=int, default=100_000)
    options = parser.parse_args()
    photos, cache = (options.folder.absolute() / name for name in ("photos", "cache"))
    if not cache.exists():  # It takes over the models' conversions.
        shutil.copytree(cache_folder(), cache, ignore=shutil.ignore_patterns(f"{FILE}*"))
    os.environ["SGLSTM_CACHE"] = str(cache)
    if not (untouched := options.folder / "library").exists():
        make(photos, options.photos)
        shutil.copytree(photos / FOLDER, untouched)
    shutil.copytree(untouched, photos / FOLDER, dirs_exist_ok=True)  # with no earlier run's steps
    os.sync()
    for path in cache.glob(f"{FILE}*"):  # with the thumbnails of any earlier run
        path.unlink()
    time_look(photos, "The look for new photos")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1280, "height": 800})
        page.set_default_timeout(MINUTES)
        with opened(page, photos, "never shown before"):
            pass
        with opened(page, photos, "shown before") as server:
            time_work(page, server)


if __name__ == "__main__":
    main()
