"""What an encoder's faster precision costs a model, on the same photos.

    python scripts/measure_precision.py FLOAT32_DATA_DIR FASTER_DATA_DIR [--model_dir=DIR]

It scores the validation photos, and the training photos too, which the model must not have seen.
"""

import argparse
from pathlib import Path

import numpy as np

from tf_sglstm.captioning.manifest import BUILT_IN
from tf_sglstm.captioning.model_folder import load_model
from tf_sglstm.captioning.stored import caption_stored
from tf_sglstm.corpus.photo import reference_texts
from tf_sglstm.data.folder import DataFolder
from tf_sglstm.evaluation.intervals import paired_test
from tf_sglstm.evaluation.metrics import Scorer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_dirs", type=Path, nargs=2)
    parser.add_argument("--model_dir", type=Path, default=BUILT_IN)
    parser.add_argument("--photos", type=int, default=3000)
    options = parser.parse_args()
    model, folders = load_model(options.model_dir), list(map(DataFolder, options.data_dirs))
    photos = [*folders[0].photos("val"), *folders[0].photos("train")][: options.photos]
    exact, fast = (
        [found.caption for found in caption_stored(model, "model", data, photos, with_fit=False)]
        for data in folders
    )
    tallies = [Scorer(reference_texts(photos)).tally(each, ["CIDEr"]) for each in (fast, exact)]
    test = paired_test(tallies[:1], tallies[1:])["CIDEr"]
    print(
        f"{len(photos)} photos. CIDEr {tallies[1].scores()['CIDEr']:.3f} in float32, and "
        f"{test['difference']:+.4f} {np.round(test['interval'], 4)} in "
        f"{folders[1].encoder.precision}. {np.mean(np.equal(exact, fast)):.0%} of captions agree."
    )


if __name__ == "__main__":
    main()
