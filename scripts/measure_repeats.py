"""Measures how often models say a content word twice, under several ways of decoding.

    python -m scripts.measure_repeats DATA_DIR MODEL_DIR...

A caption that recites an album's description is counted apart, since the model did not compose it.
The script also compares each caption's score in the search with the loss that training gives it.
They would differ if the search lost track of a beam's state, a fault that could cause repeats.
"""

import argparse
import dataclasses
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from tf_sglstm.captioning.model_folder import load_model
from tf_sglstm.captioning.trained import TrainedModel
from tf_sglstm.dataset.folder import DataFolder
from tf_sglstm.dataset.input_pipeline import Batch, Inputs
from tf_sglstm.dataset.photo import reference_texts
from tf_sglstm.decoding.rules import Decoded
from tf_sglstm.evaluation.diversity import share_repeating, wording
from tf_sglstm.evaluation.metrics import Scorer
from tf_sglstm.layers.dropout import Dropout
from tf_sglstm.text.tokens import words_of

ALBUM = 10  # training photos with one description
DECODINGS: dict[str, dict[str, Any]] = {
    "beam 3": {},
    "beam 1": {"beam_size": 1},
    "sampled": {"sample": True},
    "no pair twice": {"no_repeat_ngram": 2},
}


def album_texts(data: DataFolder) -> set[str]:
    counts = Counter(wording(d.text) for photo in data.photos("train") for d in photo.descriptions)
    return {text for text, count in counts.items() if count >= ALBUM}


def summary(texts: list[str], albums: set[str]) -> str:
    if not (own := [text for text in texts if wording(text) not in albums]):
        return "all recite"
    length = np.mean([len(words_of(text)) for text in own])
    recited, repeating = 1 - len(own) / len(texts), share_repeating(own)
    return f"{recited:.0%} recite, and {repeating:.0%} of the rest repeat ({length:.1f} words)"


def widest_gap(model: TrainedModel, inputs: Inputs, found: Decoded) -> float:
    """Returns the largest difference between a caption's score and its log-likelihood."""
    tokens, rows = found.tokens[:, 0], np.arange(len(found.tokens), dtype=np.int32)
    batch = Batch(tokens, inputs, np.ones(len(rows), np.float32), rows)
    nats, texts = model.members[0].loss(batch, Dropout())
    return float(np.abs(np.bincount(texts, nats) + found.scores[:, 0]).max())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_dir", type=Path)
    parser.add_argument("model_dirs", type=Path, nargs="+")
    parser.add_argument("--split", default="test")
    options = parser.parse_args()
    data = DataFolder(options.data_dir)
    albums = album_texts(data)
    for subset in ("all", "short", "long"):
        texts = [t for each in reference_texts(data.held_out(options.split, subset)) for t in each]
        print(f"People, {subset}: {summary(texts, albums)}")
    photos = data.held_out(options.split)
    keys = np.array([photo.key for photo in photos], "S32")
    scorer = Scorer(reference_texts(photos), java=False)
    for folder in options.model_dirs:
        model = load_model(folder, reranker=False)
        inputs = model.with_guidance(data.arrays(keys, model.feature_specs))[0]
        inputs = {name: np.asarray(values) for name, values in inputs.items()}
        gap = widest_gap(model, inputs, model.decoder()(inputs))
        print(f"{folder}: the search and the loss differ by at most {gap:.1e} nats")
        for name, changes in DECODINGS.items():
            found = model.decoder(dataclasses.replace(model.decoding, **changes))(inputs)
            captions = list(map(model.tokenizer.decode, found.tokens[:, 0]))
            cider = scorer.tally(captions, ["CIDEr"]).scores()["CIDEr"]
            print(f"  {name}: {summary(captions, albums)}, CIDEr {cider:.3f}")


if __name__ == "__main__":
    main()
