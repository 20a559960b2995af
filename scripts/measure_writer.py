"""Compares a served model alone with the same model as the writer, and plots --writer_below.

    python -m scripts.measure_writer DATA OUT --writer=URL --writer_model=NAME [--count=100]

DATA holds `things` and `web_images`. OUT keeps the model's own captions with their seconds, and
the cache keeps its answers, so a run resumes. A remembered answer takes no time, so the writer's
time is the number of its requests times the mean time of the model alone.
"""

import argparse
import json
import runpy
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from tf_sglstm import Captioner
from tf_sglstm.captioning.writers.answers import trimmed
from tf_sglstm.captioning.writers.server import PHOTO_SIZE, Server
from tf_sglstm.captioning.writers.server_writer import JPEG_QUALITY
from tf_sglstm.captioning.writers.settings import WriterSettings
from tf_sglstm.captioning.writers.styles import STYLES
from tf_sglstm.concepts.bank import MOSTLY_WRITING
from tf_sglstm.evaluation.metrics import Scorer
from tf_sglstm.photos.pixels import small_jpeg

Rows = list[dict[str, Any]]
THRESHOLDS = (0.5, 0.7, 0.9)


def alone(rows: Rows, folder: Path, path: Path, given: dict[str, Any]) -> Rows:
    """The rows, with what the model says unguided and how long that takes."""
    server, (request, _, most_tokens, _) = Server(WriterSettings(**given)), STYLES["caption"]
    done = list(map(json.loads, path.read_bytes().splitlines())) if path.exists() else []
    for row in rows[len(done) :]:
        jpeg, began = small_jpeg(folder / row["image"], PHOTO_SIZE, JPEG_QUALITY), time.monotonic()
        answer = server.answer(jpeg, request, most_tokens, 0).text
        done.append(row | {"alone": trimmed(answer), "alone seconds": time.monotonic() - began})
        with path.open("a") as file:
            print(json.dumps(done[-1]), file=file)
    return done[: len(rows)]


def add_ours(rows: Rows, folder: Path, given: dict[str, Any]) -> None:
    ours, guided = Captioner.load(fast=True), Captioner.load(fast=True, **given)
    for row in rows:
        photo, began = Image.open(folder / row["image"]), time.monotonic()
        [built_in] = ours.describe(photo)  # An opened photo's caption is not cached.
        row["built-in"], row["built-in seconds"] = built_in.caption, time.monotonic() - began
        row["sure"] = built_in.fit if MOSTLY_WRITING.isdisjoint(built_in.keywords) else 0
        with mock.patch.object(Server, "answer", autospec=True, side_effect=Server.answer) as asked:
            row["writer"], row["requests"] = guided.caption(photo)[0], asked.call_count


def show(axes: Any, rows: Rows, title: str, score: Callable[[list[str]], float]) -> None:
    request_seconds = float(np.mean([row["alone seconds"] for row in rows]))
    our_seconds = float(np.mean([row["built-in seconds"] for row in rows]))

    def point(below: float) -> tuple[float, float]:
        """What --writer_below gives, from each photo's two captions."""
        requests = sum(row["requests"] for row in rows if row["sure"] < below) / len(rows)
        captions = [row["writer" if row["sure"] < below else "built-in"] for row in rows]
        return our_seconds + requests * request_seconds, score(captions)

    points = {"built-in": point(0)} | {str(t): point(t) for t in THRESHOLDS} | {"writer": point(2)}
    axes.plot(*zip(*points.values(), strict=True), "o-")
    points["alone"] = request_seconds, score([row["alone"] for row in rows])
    axes.plot(*points["alone"], "s")
    for label, (seconds, value) in points.items():
        axes.annotate(label, (seconds, value), (3, 6), textcoords="offset points")
        print(f"{title}, {label}: {value:.3f} in {seconds:.1f} s a photo")
    axes.margins(x=0.15, y=0.2)
    axes.set(title=title, xlabel="Seconds a photo")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--writer", required=True)
    parser.add_argument("--writer_model", required=True)
    parser.add_argument("--count", type=int, default=100)
    options, found = parser.parse_args(), {}
    given = {"writer": options.writer, "writer_model": options.writer_model}
    options.out.mkdir(exist_ok=True)
    for name, listing in (("web_images", "captions.jsonl"), ("things", "labels.jsonl")):
        rows = list(map(json.loads, (options.data / name / listing).read_bytes().splitlines()))
        rows = [row for row in rows if row["split"] == "test"][: options.count]
        found[name] = alone(rows, options.data / name, options.out / f"{name}.jsonl", given)
        add_ours(found[name], options.data / name, given)
    (options.out / "captions.json").write_text(json.dumps(found, indent=1))
    judge, things = runpy.run_path(str(options.data / "things/score.py"))["judge"], found["things"]

    def count(mark: str, captions: list[str]) -> int:
        return sum(
            judge(text, row).get(mark, 0) for text, row in zip(captions, things, strict=True)
        )

    for who in ("built-in", "alone", "writer"):
        print(f"{who}: {count('wrong animal', [row[who] for row in things])} wrong animals")
    scorer = Scorer([row["captions"] for row in found["web_images"]])
    figure = Figure((9, 3.4), layout="tight")
    left, right = figure.subplots(1, 2)
    show(left, things, "Things named, as a share", lambda texts: count("named", texts) / len(texts))
    show(
        right,
        found["web_images"],
        "CIDEr on web images",
        lambda t: scorer.tally(t, ["CIDEr"]).scores()["CIDEr"],
    )
    figure.savefig(options.out / "writer.png", dpi=90)


if __name__ == "__main__":
    main()
