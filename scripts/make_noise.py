"""Makes simulated noisy collections from clean captions, and labels an existing one.

    python scripts/make_noise.py FLICKR8K OUT.jsonl --style=swapped --rate=0.4
    python scripts/make_noise.py FLICKR8K OUT.jsonl --style=lookalike --uploads=FILE --data_dir=DIR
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

import numpy as np

from tf_sglstm.dataset.folder import DataFolder
from tf_sglstm.dataset.readers import read_annotations
from tf_sglstm.dataset.settings import ReadSettings
from tf_sglstm.storage import atomic, parsing
from tf_sglstm.text.cleaning import clean

STYLES = ("swapped", "albums", "uploads", "lookalike")
ALBUM_SIZE, LOOKALIKE_ALBUM_SIZE = 40, 15


def words(text: str) -> list[str]:
    return re.findall(r"[a-z]+", text.lower())


def is_true(text: str, captions: list[str]) -> bool:
    """Whether the text opens as one of the photo's captions does, for four words or to its end."""
    found = words(text)
    return any(
        found[:4] == own[:4] or found[: len(own)] == own for own in map(words, captions)
    ) or any(len(found) > 1 and own[: len(found)] == found for own in map(words, captions))


def uploads(path: Path) -> list[str]:
    return [json.loads(line)["description"] for line in parsing.read_text(path).split("\n") if line]


def lookalike_albums(
    names: list[str],
    data_dir: Path,
    pool: list[str],
    rate: float,
    rng: random.Random,
    numbered: bool = True,
) -> dict[str, str]:
    """Each album is a photo and its nearest neighbours. Every second one may number its blurbs."""
    data = DataFolder(data_dir)
    photos = {photo.name: photo for photo in data.photos()}
    names = [name for name in names if name in photos]
    features = data.features([photos[name] for name in names])
    pool = [text for text in map(clean, pool) if 30 < len(text) < 200]
    free, blurbs = list(range(len(names))), {}
    for album in range(round(rate * len(names) / LOOKALIKE_ALBUM_SIZE)):
        distances = np.linalg.norm(features - features[rng.choice(free)], axis=1)
        free.sort(key=distances.__getitem__)
        blurb = rng.choice(pool)
        for number in range(1, LOOKALIKE_ALBUM_SIZE + 1):
            blurbs[names[free.pop(0)]] = f"{number}: {blurb}" if numbered and album % 2 else blurb
    return blurbs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("flickr8k", type=Path, help="Flickr8k's folder, or any annotation file")
    parser.add_argument("output", type=Path)
    parser.add_argument(
        "--style",
        choices=STYLES,
        default="swapped",
        help="another training photo's caption; one such caption repeated over an album; a "
        "description from --uploads; or one of those over an album of photos that look alike",
    )
    parser.add_argument("--rate", type=float, default=0.4)
    parser.add_argument("--uploads", type=Path, help="JSON Lines with a `description` a row")
    parser.add_argument("--data_dir", type=Path, help="features that say which photos look alike")
    parser.add_argument("--from_split", default="train", help="the photos to make it of")
    parser.add_argument("--photos", type=int, help="only this many of them")
    parser.add_argument("--label", type=Path)
    parser.add_argument("--only_true", action="store_true", help="what a perfect filter would keep")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()

    captions: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    source = options.flickr8k
    for row in read_annotations(
        source / "Flickr8k.token.txt" if source.is_dir() else source, ReadSettings()
    ):
        captions[row.split][row.image].append(row.text)
    train = dict(list(captions.pop(options.from_split).items())[: options.photos])
    rng = random.Random(options.seed)
    if options.label:
        given = (r for r in read_annotations(options.label, ReadSettings()) if r.split == "train")
        pairs = [(row.image, row.text, is_true(row.text, train[row.image])) for row in given]
    elif options.style == "lookalike":
        blurbs = lookalike_albums(
            list(train), options.data_dir, uploads(options.uploads), options.rate, rng
        )
        pairs = [(i, blurbs.get(i) or rng.choice(own), i not in blurbs) for i, own in train.items()]
    else:
        pool = [text for texts in train.values() for text in texts]
        if options.style == "albums":
            pool = rng.sample(pool, max(1, round(options.rate * len(train) / ALBUM_SIZE)))
        elif options.style == "uploads":
            pool = uploads(options.uploads)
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
