"""Measures learned names on a simulated travel collection, whose landmarks have made-up names.

    python -m scripts.measure_names THINGS [--split=val]

THINGS is the folder of labelled photos. Of each landmark's 30 training photos, seven have a text
that names it, and the rest have blurbs and stories. Each landmark in turn is never named. The texts
are in landmark_texts.json, which a model wrote without seeing the code. A name that is detected is
always in the caption of the describer or the small model.
"""

import argparse
import json
import random
from collections import Counter
from pathlib import Path

import numpy as np

from tf_sglstm.captioning.config import CaptionerConfig
from tf_sglstm.captioning.loading import LoadedModel
from tf_sglstm.captioning.manifest import BUILT_IN
from tf_sglstm.concepts.names import learn_names
from tf_sglstm.guidance.photo_text import PhotoText
from tf_sglstm.storage.cache import content_keys
from tf_sglstm.text.cleaning import clean

TEXTS = json.loads(Path(__file__).with_name("landmark_texts.json").read_bytes())
NAMING_TEXTS, UNRELATED, DRAWS = 7, 100, 28


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("things", type=Path)
    parser.add_argument("--split", default="test")
    given, model = parser.parse_args(), LoadedModel(CaptionerConfig(BUILT_IN))
    assert model.bank
    rows = list(map(json.loads, (given.things / "labels.jsonl").read_bytes().splitlines()))
    labels = sorted({row["label"] for row in rows if row["kind"] == "landmark"})
    train, held_out = ([row for row in rows if row["split"] == s] for s in ("train", given.split))
    new = [row for row in held_out if row["kind"] == "landmark"]
    new += random.Random(0).sample([row for row in held_out if row not in new], UNRELATED)
    paths = [given.things / row["image"] for row in train + new]
    found = zip(train + new, model.features(paths, content_keys(paths)), strict=True)
    pooled = {row["image"]: own["pooled"][0] for row, own in found if isinstance(own, dict)}
    counts = Counter[str]()
    for seed in range(DRAWS):
        draw, texts = random.Random(seed), []
        name_of = dict(zip(labels, draw.sample(TEXTS["names"], len(labels)), strict=True))
        del name_of[labels[seed % len(labels)]]
        for label in labels:
            own = [row["image"] for row in train if row["label"] == label]
            naming = draw.sample(TEXTS["naming"], NAMING_TEXTS) if label in name_of else []
            written = [text.format(name_of[label]) for text in naming]
            written += draw.choices(TEXTS["others"], k=len(own) - len(written))
            pairs = zip(draw.sample(own, len(own)), written, strict=True)
            texts += [(key, PhotoText(clean(text))) for key, text in pairs]
        names = learn_names(texts, lambda keys: np.stack([pooled[k] for k in keys]), model.bank)
        detected = names.detect(np.stack([pooled[row["image"]] for row in new]))
        for row, concept in zip(new, detected, strict=True):
            right = name_of.get(row["label"], "")
            group = "named" if right else "unnamed" if row["kind"] == "landmark" else "unrelated"
            is_right = bool(concept and right and right.lower() in concept.phrase.lower())
            counts.update([group, f"{group} right"] if is_right else [group])
            counts[f"{group} wrong"] += bool(concept) and not is_right
    for group in ("named", "unnamed", "unrelated"):
        shares = (counts[f"{group} {mark}"] / counts[group] for mark in ("right", "wrong"))
        print(
            "{}: {} photos, {:.1%} right, {:.1%} wrong".format(
                group, counts[group] // DRAWS, *shares
            )
        )


if __name__ == "__main__":
    main()
