"""Makes simulated noisy collections from Flickr8k, and labels the shared one.

    python scripts/make_noise.py FLICKR8K OUT.jsonl --style=swapped --rate=0.4
    python scripts/make_noise.py FLICKR8K OUT.jsonl --label=descriptions.jsonl

Each training photo gets one description, and `true` says whether it is the photo's own. The test
photos keep their five captions. The validation photos are left out: real users have no clean ones.
With --label, the training rows of an existing collection are taken and only labelled.
"""

import argparse
import json
import random
import re
from collections import defaultdict
from pathlib import Path

from tf_sglstm.corpus.readers import read_annotations
from tf_sglstm.corpus.settings import ReadSettings
from tf_sglstm.storage import atomic, parsing

STYLES = ("swapped", "albums", "uploads")
ALBUM_SIZE = 40


def words(text: str) -> list[str]:
    return re.findall(r"[a-z]+", text.lower())


def is_true(text: str, captions: list[str]) -> bool:
    """Whether the text opens as one of the photo's captions does, for four words or to its end."""
    found = words(text)
    return any(
        found[:4] == own[:4] or found[: len(own)] == own for own in map(words, captions)
    ) or any(len(found) > 1 and own[: len(found)] == found for own in map(words, captions))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("flickr8k", type=Path, help="the folder with Flickr8k.token.txt")
    parser.add_argument("output", type=Path)
    parser.add_argument(
        "--style",
        choices=STYLES,
        default="swapped",
        help="another training photo's caption; one such caption repeated over an album; or a "
        "description from --uploads",
    )
    parser.add_argument("--rate", type=float, default=0.4)
    parser.add_argument("--uploads", type=Path, help="JSON Lines with a `description` a row")
    parser.add_argument("--label", type=Path)
    parser.add_argument("--only_true", action="store_true", help="the ceiling of filtering")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()

    captions: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for row in read_annotations(options.flickr8k / "Flickr8k.token.txt", ReadSettings()):
        captions[row.split][row.image].append(row.text)
    train, rng = captions["train"], random.Random(options.seed)
    if options.label:
        given = (r for r in read_annotations(options.label, ReadSettings()) if r.split == "train")
        pairs = [(row.image, row.text, is_true(row.text, train[row.image])) for row in given]
    else:
        pool = [text for texts in train.values() for text in texts]
        if options.style == "albums":
            pool = rng.sample(pool, max(1, round(options.rate * len(train) / ALBUM_SIZE)))
        elif options.style == "uploads":
            lines = parsing.read_text(options.uploads).split("\n")
            pool = [json.loads(line)["description"] for line in lines if line]
        pairs = []
        for image, texts in train.items():
            own, other = rng.choice(texts), rng.choice(pool)
            text = other if rng.random() < options.rate else own
            pairs.append((image, text, text in texts))
    rows = [
        {"image": image, "description": text, "split": "train", "true": true}
        for image, text, true in pairs
        if true or not options.only_true
    ]
    test = captions["test"].items()
    rows += [
        {"image": image, "description": text, "split": "test"}
        for image, texts in test
        for text in texts
    ]
    atomic.write_json_lines(options.output, rows)


if __name__ == "__main__":
    main()
