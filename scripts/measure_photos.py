"""Measures two things on a folder of photos.

    python scripts/measure_photos.py extraction PHOTOS --encoder=resnet50
    python scripts/measure_photos.py export PHOTOS --saved_model=DIR [--model_dir=DIR]

The first times extraction beside the bare encoder, in turns. The second counts how often an
export agrees with sglstm-caption.
"""

import argparse
import itertools
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np

import tf_sglstm
from tf_sglstm.corpus.folders import find_photos
from tf_sglstm.data.extraction import PhotoExtractor, extract
from tf_sglstm.data.store import FeatureStore
from tf_sglstm.encoders.encoder import BATCH_SIZE, Encoder
from tf_sglstm.encoders.photos import load_photo
from tf_sglstm.encoders.settings import EncoderSettings
from tf_sglstm.parallel import batched
from tf_sglstm.storage import hashing

PHOTOS_A_TURN = 192


def extraction(paths: list[Path], name: str) -> None:
    encoder, ratios = Encoder(EncoderSettings(name)), []
    keyed = {
        hashing.digest(i): p
        for i, p in zip(range(PHOTOS_A_TURN), itertools.cycle(paths), strict=False)
    }
    pixels = np.stack([load_photo(paths[0], encoder.identity.image_size)] * BATCH_SIZE)
    encoder(pixels)
    for _ in range(3):
        began = time.perf_counter()
        for _ in range(PHOTOS_A_TURN // BATCH_SIZE):
            encoder(pixels)
        middle = time.perf_counter()
        with tempfile.TemporaryDirectory() as folder:
            extract(
                keyed, PhotoExtractor(encoder), FeatureStore(Path(folder), encoder.identity), print
            )
        bare, whole = (
            PHOTOS_A_TURN / (middle - began),
            PHOTOS_A_TURN / (time.perf_counter() - middle),
        )
        print(f"Photos a second: {bare:.1f} bare, {whole:.1f} from files to shards")
        ratios.append(whole / bare)
    print(f"Median ratio: {statistics.median(ratios):.0%}")


def export(paths: list[Path], saved_model: str, model_dir: str) -> None:
    import tensorflow as tf
    import tensorflow_hub as hub

    serve = hub.load(saved_model).signatures["serving_default"]
    batches = (
        tf.constant([path.read_bytes() for path in batch]) for batch in batched(paths, BATCH_SIZE)
    )
    theirs = [
        text.decode() for batch in batches for text in serve(photos=batch)["captions"].numpy()
    ]
    ours = tf_sglstm.Captioner.load(model_dir).caption(paths)
    print(f"{sum(map(str.__eq__, ours, theirs))} of {len(paths)} captions are the same.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=("extraction", "export"))
    parser.add_argument("photos", type=Path)
    parser.add_argument("--encoder", default="resnet50")
    parser.add_argument("--saved_model")
    parser.add_argument("--model_dir")
    options = parser.parse_args()
    paths = list(itertools.islice(find_photos(options.photos), 200))
    if options.what == "extraction":
        extraction(paths, options.encoder)
    else:
        export(paths, options.saved_model, options.model_dir)


if __name__ == "__main__":
    main()
