"""Measures what three true words, given as a photo's own text, add to the small model's CIDEr.

    python -m scripts.measure_own_words COCO [--split=val]

The words are drawn from a photo's first caption. It is scored against all five, and against the
other four.
"""

import argparse
import json
import random
from pathlib import Path

from tf_sglstm import Captioner
from tf_sglstm.concepts.evidence import content_words
from tf_sglstm.evaluation.metrics import Scorer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("coco", type=Path)
    parser.add_argument("--split", default="test")
    given, draw = parser.parse_args(), random.Random(0)
    rows = map(json.loads, (given.coco / "captions.jsonl").read_bytes().splitlines())
    chosen = [row for row in rows if row["split"] == given.split]
    words = (content_words(row["captions"][0]) for row in chosen)
    texts = [", ".join(draw.sample(own, min(3, len(own)))) for own in words]
    captioner = Captioner.load(fast=True, edits=False, read_writing=False)
    scorers = [Scorer([row["captions"][n:] for row in chosen], java=False) for n in (0, 1)]
    for name, text in (("alone", None), ("with three words", texts)):
        captions = captioner.caption([given.coco / row["image"] for row in chosen], text=text)
        five, four = (each.tally(captions, ["CIDEr"]).scores()["CIDEr"] for each in scorers)
        print(f"{name}: CIDEr {five:.3f}, and {four:.3f} against the other four")


if __name__ == "__main__":
    main()
