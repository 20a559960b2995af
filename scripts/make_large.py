"""Makes a simulated collection of FlickrNYC's size and lengths, to measure time and memory on.

    python scripts/make_large.py TEXTS.jsonl OUT --count=300000 [--features]

It writes OUT/descriptions.jsonl: distinct descriptions, cut from the sentences of TEXTS.jsonl.
--features also makes OUT/data, a data folder whose features are random.
"""

import argparse
import json
import random
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from tf_sglstm.storage import atomic, hashing, parsing
from tf_sglstm.text.tokens import sentences

# Table I: the fewest and most words, and the photos. Its last class has no upper end.
LENGTHS = {(1, 5): 94_180, (6, 10): 85_691, (11, 15): 45_291, (16, 25): 37_108, (26, 120): 43_895}
WIDTH = 2048


def descriptions(source: Path) -> Iterator[str]:
    rows = map(json.loads, filter(None, parsing.read_text(source).split("\n")))
    pool = [part.split() for row in rows for part in sentences(row["description"])]
    rng, seen = random.Random(0), set()
    while True:
        span, text = rng.choices(list(LENGTHS), list(LENGTHS.values()))[0], ""
        while not text or text in seen:
            count, words = rng.randint(*span), list[str]()
            while len(words) < count:
                sentence = rng.choice(pool)
                words += sentence[rng.randrange(len(sentence)) if count < 11 else 0 :]
            text = " ".join(words[:count])
        seen.add(text)
        yield text


def make_data_folder(folder: Path, count: int, source: Path) -> None:
    from tf_sglstm.corpus.collection import Collection
    from tf_sglstm.corpus.photo import Description, Photo
    from tf_sglstm.data.folder import write_data_folder
    from tf_sglstm.data.records import SHARD_SIZE
    from tf_sglstm.data.store import FeatureStore
    from tf_sglstm.encoders.identity import FEATURE_FILES, EncoderIdentity
    from tf_sglstm.parallel import batched
    from tf_sglstm.text.settings import TextSettings
    from tf_sglstm.text.tokens import tokenize
    from tf_sglstm.text.vocabulary import Vocabulary

    collection, words = Collection(folder, strict=False), dict[str, None]()
    for index, text in zip(range(count), descriptions(source), strict=False):
        tokens = tokenize(text) or ["photo"]
        words |= dict.fromkeys(tokens if len(words) < 3000 else [])
        photo = Photo(f"{index}.jpg", "val" if index < 200 else "train", key=hashing.digest(index))
        photo.descriptions = [Description(text, text, " ".join(tokens))]
        collection.photos[photo.name] = photo
    identity = EncoderIdentity(FEATURE_FILES, "random", "none", 0, WIDTH, False, [])
    store, rng = FeatureStore(folder, identity), np.random.default_rng(0)
    for keys in batched((photo.key for photo in collection.photos.values()), SHARD_SIZE):
        values = rng.random((len(keys), WIDTH), np.float32)
        store.add(keys, {"pooled": values})
    shards = list(store.shards())
    write_data_folder(folder, collection, Vocabulary(words), TextSettings(), identity, shards, {})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("texts", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--count", type=int, default=300_000)
    parser.add_argument("--features", action="store_true")
    options = parser.parse_args()
    pairs = zip(range(options.count), descriptions(options.texts), strict=False)
    rows = ({"image": f"{index}.jpg", "description": text} for index, text in pairs)
    atomic.write_json_lines(options.output / "descriptions.jsonl", rows)
    if options.features:
        make_data_folder(options.output / "data", options.count, options.texts)


if __name__ == "__main__":
    main()
