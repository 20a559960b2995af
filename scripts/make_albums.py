"""Makes the simulated inputs of the `guidance` preset from Flickr8k.

    python -m scripts.make_albums FLICKR8K OUT --uploads=FILE --data_dir=DIR

OUT/albums.jsonl gives every photo one description. Some photos are in albums that look alike, share
one long description, and span the splits, as FlickrNYC's do. OUT/true.jsonl has each photo's first
caption, which is never its description here. OUT/tags.jsonl has some of that caption's words, and
some of an unrelated one's.
"""

import argparse
import random
from collections import defaultdict
from pathlib import Path

from scripts.make_benchmark import SHORT, some_words
from scripts.make_noise import lookalike_albums, uploads, words
from tf_sglstm.dataset.folder import DataFolder
from tf_sglstm.dataset.readers import read_annotations
from tf_sglstm.dataset.settings import ReadSettings
from tf_sglstm.storage import atomic
from tf_sglstm.text.cleaning import clean


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("flickr8k", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--uploads", type=Path, required=True, help="as for make_noise.py")
    parser.add_argument("--data_dir", type=Path, required=True, help="says which photos look alike")
    parser.add_argument("--rate", type=float, default=0.25, help="the share of photos in albums")
    options, rng = parser.parse_args(), random.Random(0)

    splits = {photo.name: photo.split for photo in DataFolder(options.data_dir).photos()}
    captions = defaultdict(list)
    for row in read_annotations(options.flickr8k / "Flickr8k.token.txt", ReadSettings()):
        captions[row.image].append(row.text)
    pool = [text for text in uploads(options.uploads) if len(words(clean(text))) >= SHORT]
    blurbs = lookalike_albums(list(splits), options.data_dir, pool, options.rate, rng, False)
    first = [captions[name][0] for name in splits]
    columns: dict[str, list[dict[str, object]]] = {
        "albums": [
            {"description": blurbs.get(name) or rng.choice(captions[name][1:]), "split": split}
            for name, split in splits.items()
        ],
        "true": [{"description": caption} for caption in first],
        "tags": [
            {"tags": some_words(caption, 6, rng) + some_words(rng.choice(first), 4, rng)}
            for caption in first
        ],
    }
    for file, rows in columns.items():
        named = ({"image": name, **row} for name, row in zip(splits, rows, strict=True))
        atomic.write_json_lines(options.output / f"{file}.jsonl", named)


if __name__ == "__main__":
    main()
