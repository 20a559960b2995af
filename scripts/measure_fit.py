"""How well `fit` tells captions with an invented subject from the rest.

    python scripts/measure_fit.py MODEL_DIR DATA_DIR

A subject is invented if the caption names a person or a dog, and no reference of the photo does.
"""

import argparse
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

from tf_sglstm.captioning.model_folder import load_model
from tf_sglstm.captioning.stored import caption_stored
from tf_sglstm.data.folder import DataFolder
from tf_sglstm.text.tokens import words_of

PEOPLE = """person people man men woman women boy girl child children kid baby toddler guy lady
    ladies player skier surfer snowboarder skateboarder rider biker crowd couple family someone
    adult teen teenager batter catcher pitcher worker chef male female"""
SUBJECTS = [set(PEOPLE.split()), {"dog", "puppy", "puppies"}]


def subjects(text: str) -> set[int]:
    words = {
        form for word in words_of(text) for form in (word, word.removesuffix("s").removesuffix("'"))
    }
    return {index for index, names in enumerate(SUBJECTS) if words & names}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model_dir", type=Path)
    parser.add_argument("data_dir", type=Path)
    options = parser.parse_args()
    data = DataFolder(options.data_dir)
    photos = data.held_out("test")
    captions = caption_stored(load_model(options.model_dir), options.model_dir, data, photos)
    true = (subjects(" ".join(d.text for d in photo.descriptions)) for photo in photos)
    sound = np.array([subjects(c.caption) <= own for c, own in zip(captions, true, strict=True)])
    print(f"{(~sound).sum()} of {len(photos)} captions invent a subject.")
    for name in ("fit", "score"):
        values = np.array([getattr(caption, name) for caption in captions])
        medians = f"{np.median(values[~sound]):.2f} against {np.median(values[sound]):.2f}"
        print(f"{name}: AUC {roc_auc_score(sound, values):.3f}, median {medians}")


if __name__ == "__main__":
    main()
