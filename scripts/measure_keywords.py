"""Scores the built-in model's keywords on COCO's photos, and times them against the captions.

    python -m scripts.measure_keywords DATA [--split=val] [--max_keywords=N] [--keyword_list=FILE]

DATA has coco/, with its captions.jsonl and score_keywords.py. Times are processor time.
"""

import argparse
import json
import runpy
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tf_sglstm.captioning.config import MAX_KEYWORDS, CaptionerConfig
from tf_sglstm.captioning.loading import LoadedModel
from tf_sglstm.captioning.manifest import BUILT_IN
from tf_sglstm.captioning.scenes import Hint
from tf_sglstm.errors import InputError
from tf_sglstm.storage.cache import content_keys

TIMED = 8  # photos


def rows_in(listing: Path, split: str) -> list[dict[str, Any]]:
    """Returns the listing's rows of one split, each with its photo's `path`."""
    rows = map(json.loads, listing.read_bytes().splitlines())
    return [row | {"path": listing.parent / row["image"]} for row in rows if row["split"] == split]


def pooled_features(rows: Sequence[dict[str, Any]]) -> np.ndarray:
    """Returns [photos, width], by the captioner's own encoder and cache."""
    paths, found = [row["path"] for row in rows], []
    for features in LoadedModel(CaptionerConfig(BUILT_IN)).features(paths, content_keys(paths)):
        if isinstance(features, InputError):
            raise features
        found.append(features["pooled"])
    return np.concatenate(found)


def seconds_to_caption(model: LoadedModel, paths: Sequence[Path], pooled: np.ndarray) -> float:
    """Returns the time a photo of encoding and captioning, once the models are loaded."""
    for count in (1, len(paths)):
        start, keys = time.process_time(), [""] * count
        model.features(paths[:count], keys)
        model.caption({"pooled": pooled[:count]}, model.manifest.decoding, keys, [Hint()] * count)
    return (time.process_time() - start) / count


def main() -> None:
    """Prints the scores and the times."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--split", default="test")
    parser.add_argument("--max_keywords", type=int, default=MAX_KEYWORDS)
    parser.add_argument("--keyword_list", default="")
    given = parser.parse_args()

    choices = {"max_keywords": given.max_keywords, "keyword_list": given.keyword_list}
    model = LoadedModel(CaptionerConfig(BUILT_IN, **choices))
    rows = rows_in(given.data / "coco/captions.jsonl", given.split)
    pooled, choose = pooled_features(rows), model.keyword_chooser
    assert choose
    found = choose(pooled, [""] * len(rows), [False] * len(rows))
    marks = runpy.run_path(str(given.data / "coco/score_keywords.py"))["marks"]
    keywords = {row["image"]: own.keywords for row, own in zip(rows, found, strict=True)}
    print(json.dumps(marks(keywords, {row["image"]: row["captions"] for row in rows}), indent=1))

    whole = seconds_to_caption(model, [row["path"] for row in rows[:TIMED]], pooled)
    start = time.process_time()
    choose(pooled[:TIMED], [""] * TIMED, [False] * TIMED)
    part = (time.process_time() - start) / TIMED
    print(f"Keywords take {part * 1000:.1f} of {whole * 1000:.0f} ms a photo: {part / whole:.1%}.")


if __name__ == "__main__":
    main()
