"""Makes noisy Flickr8k, the manual's benchmark, from Flickr8k's text files and WordNet 3.0.

    python -m scripts.make_benchmark FLICKR8K OUT

OUT/noisy.jsonl gives each training photo one simulated description, with tags and an owner.
Validation and test photos keep their five captions. OUT/clean.jsonl has the five captions of all
those photos. OUT/uploads.jsonl has the unrelated text that the noise is drawn from.
"""

import argparse
import hashlib
import random
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from scripts.make_noise import ALBUM_SIZE, words
from tf_sglstm.errors import InputError
from tf_sglstm.storage import atomic, parsing
from tf_sglstm.text import wordnet

# The SHA-256 of noisy.jsonl, with seed 0.
CHECKSUM = "338d2787575e5e90d91cd37b4bda33dd9946f8498797090c2ba6b07198982535"
SPLIT_LISTS = {"train": "train", "val": "dev", "test": "test"}
VALIDATION_PHOTOS = 500  # every second one of Flickr8k's 1,000
SHORT = 10  # Fewer words than this.
# The shares of true text, an album's description and other unrelated text.
SHORT_SHARES, LONG_SHARES = (0.85, 0.10, 0.05), (0.45, 0.30, 0.25)
NOTICES = ("(c) All rights reserved", "f/2.8 1/250 ISO 200", "www.example.com", "@example", ":-)")
NOTICE_SHARE = 0.2
OWNERS = 2000  # of the photos that are in no album

Captions = dict[str, list[str]]  # by photo
Row = dict[str, object]


def read_flickr8k(folder: Path) -> dict[str, Captions]:
    """Returns each split's captions, in an order that does not depend on the files'."""
    captions = defaultdict(list)
    for line in sorted(filter(None, parsing.read_text(folder / "Flickr8k.token.txt").splitlines())):
        name, _, text = line.partition("\t")
        captions[name.partition("#")[0]].append(text.strip())
    names = {
        split: sorted(parsing.read_text(folder / f"Flickr_8k.{part}Images.txt").split())
        for split, part in SPLIT_LISTS.items()
    }
    names["val"] = names["val"][:: max(1, len(names["val"]) // VALIDATION_PHOTOS)]
    return {split: {name: captions[name] for name in own} for split, own in names.items()}


def place_descriptions() -> list[str]:
    """Returns WordNet's definitions of named places and buildings, as a traveller might quote."""
    return sorted(
        f"{synset.lemma_names()[0].replace('_', ' ')}, {synset.definition()}."
        for synset in wordnet.load().all_synsets("n")
        if synset.lexname() in ("noun.artifact", "noun.location", "noun.object")
        and synset.instance_hypernyms()
    )


def some_words(caption: str, most: int, rng: random.Random) -> list[str]:
    """Returns from one to `most` of the caption's content words."""
    content = sorted(set(words(caption)) - wordnet.FUNCTION_WORDS)
    return rng.sample(content, min(len(content), rng.randint(1, most)))


def true_text(captions: list[str], is_short: bool, rng: random.Random) -> str:
    """Returns one of a photo's long captions, or the opening phrase of any of them."""
    if not is_short:
        return rng.choice([text for text in captions if len(words(text)) >= SHORT] or captions)
    opening = rng.choice(captions).split()[: SHORT - 1]
    while len(opening) > 1 and opening[-1].lower() in wordnet.FUNCTION_WORDS:
        opening.pop()
    return " ".join(opening)


def noisy_rows(train: Captions, unrelated: list[str], rng: random.Random) -> Iterator[Row]:
    """Yields a row for each photo. Half have short text, and the nth album is 1/n of the first."""
    kinds = []
    for shares, is_short in ((SHORT_SHARES, True), (LONG_SHARES, False)):
        others = [text for text in unrelated if (len(words(text)) < SHORT) == is_short]
        albums = rng.sample(others, max(1, round(shares[1] * len(train) / 2 / ALBUM_SIZE)))
        kinds.append((is_short, shares, albums, others))
    every_caption = [text for captions in train.values() for text in captions]
    for image, captions in train.items():
        is_short, shares, albums, others = rng.choice(kinds)
        own = true_text(captions, is_short, rng)
        [album] = rng.choices(albums, [1 / rank for rank in range(1, len(albums) + 1)])
        [text] = rng.choices([own, album, rng.choice(others)], shares)
        notice = f" {rng.choice(NOTICES)}" if rng.random() < NOTICE_SHARE else ""
        tags = some_words(" ".join(captions), 6, rng) + some_words(
            rng.choice(every_caption), 4, rng
        )
        owner = OWNERS + unrelated.index(album) if text == album else rng.randrange(OWNERS)
        yield {
            "image": image,
            "description": text + notice,
            "split": "train",
            "tags": tags,
            "owner": f"user{owner}",
            "true": text == own,
        }


def write_benchmark(flickr8k: Path, folder: Path, seed: int) -> str:
    """Writes the three files, and returns the checksum of noisy.jsonl."""
    splits, unrelated = read_flickr8k(flickr8k), place_descriptions()
    clean: list[Row] = [
        {"image": image, "description": text, "split": split}
        for split, photos in splits.items()
        for image, captions in photos.items()
        for text in captions
    ]
    noisy = list(noisy_rows(splits["train"], unrelated, random.Random(seed)))
    noisy += [row for row in clean if row["split"] != "train"]
    atomic.write_json_lines(folder / "noisy.jsonl", noisy)
    atomic.write_json_lines(folder / "clean.jsonl", clean)
    atomic.write_json_lines(folder / "uploads.jsonl", ({"description": t} for t in unrelated))
    return hashlib.sha256((folder / "noisy.jsonl").read_bytes()).hexdigest()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("flickr8k", type=Path, help="holds Flickr8k.token.txt and the split lists")
    parser.add_argument("output", type=Path)
    parser.add_argument("--seed", type=int, default=0, help="any other than 0 gives another draw")
    options = parser.parse_args()
    try:
        checksum = write_benchmark(options.flickr8k, options.output, options.seed)
    except (InputError, OSError) as error:
        sys.exit(str(error))
    print(f"{checksum}  {options.output / 'noisy.jsonl'}")
    if options.seed == 0 and checksum != CHECKSUM:
        sys.exit(
            f"The manual's draw has {CHECKSUM}. Use Flickr8k's own text files, and WordNet 3.0."
        )


if __name__ == "__main__":
    main()
