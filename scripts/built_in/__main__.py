"""Rebuilds the built-in model.

    python -m scripts.built_in DATA WORK_DIR [--model_dir=DIR] [--steps=N] [--precision=bfloat16]

DATA holds the folders that the model's card lists. WORK_DIR keeps SigLIP's embeddings for the next
run. It needs WordNet, and the `build` extra.
"""

import argparse
import dataclasses
import functools
import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from absl import logging

from scripts.built_in import names, sentences, train
from scripts.built_in.bank import build_bank
from scripts.built_in.embeddings import Embeddings
from tf_sglstm.captioning.manifest import BUILT_IN
from tf_sglstm.concepts.bank import Bank, Concept
from tf_sglstm.text import wordnet

PERSON = re.compile(  # as a caption's subject
    r"(?:\S+ ){0,4}(?:m[ae]n|wom[ae]n|person|people|boys?|girls?|child|children|kids?|lady|guy|baby"
    r"|toddler|players?|couple(?! of)|skier|surfer|family)\b",
    re.IGNORECASE,
)
FULLY_DESCRIBED = 5  # captions. The COCO photos with as many show how texts map to photos.


def listed(listing: Path, split: str) -> list[dict[str, Any]]:
    rows = map(json.loads, listing.read_bytes().splitlines())
    return [row | {"path": listing.parent / row["image"]} for row in rows if row["split"] == split]


def described(rows: Sequence[dict[str, Any]], embeddings: Embeddings) -> train.Described:
    groups = [list(map(sentences.tidy, row["captions"])) for row in rows]
    return train.Described(embeddings.of_photos([row["path"] for row in rows]), groups)


def is_right(rows: Sequence[dict[str, Any]], concepts: Sequence[Concept]) -> np.ndarray:
    """[photos, concepts]: whether a name ends in the photo's label, or in a synonym of that."""

    def spaced(name: str) -> str:
        words = re.findall("[a-z]{2,}", name.lower())
        return "".join(f" {wordnet.load().morphy(word, 'n') or word}" for word in words)

    def labels(row: dict[str, Any]) -> tuple[str, ...]:
        find = wordnet.load().synset_from_pos_and_offset
        synonyms = find("n", int(row["wnid"][1:])).lemma_names() if "wnid" in row else []
        return tuple(map(spaced, [row["label"], *synonyms]))

    own = [spaced(concept.name) for concept in concepts]
    return np.array([[name.endswith(each) for name in own] for each in map(labels, rows)])


def make_bank(data: Path, embeddings: Embeddings, everyday: train.Described) -> Bank:
    labelled = listed(data / "things/labels.jsonl", "val")  # Only two numbers are fitted to them.
    found = names.all_names(data / "concepts", names.Corpus(sentences.every_sentence(data)))
    features = embeddings.of_photos([row["path"] for row in labelled])
    shows_person = [bool(PERSON.match(group[0])) for group in everyday.groups]
    right = functools.partial(is_right, labelled)
    return build_bank(found, embeddings, everyday.features, shows_person, features, right)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work_dir", type=Path)
    parser.add_argument("--model_dir", type=Path, default=BUILT_IN)
    parser.add_argument("--steps", type=int, default=8000, help="0 builds only the bank.")
    parser.add_argument("--precision", default="float32")
    given = parser.parse_args()
    logging.use_absl_handler()
    logging.set_verbosity(logging.INFO)

    embeddings = Embeddings(given.work_dir)
    coco, web = (listed(given.data / n / "captions.jsonl", "train") for n in ("coco", "web_images"))
    bank = make_bank(given.data, embeddings, described(coco + web, embeddings))
    if not given.steps:
        return bank.save(given.model_dir)
    paired = [row for row in coco if len(row["captions"]) >= FULLY_DESCRIBED] + web
    corpus = train.Corpus.make(
        described(coco, embeddings),
        described(paired, embeddings),
        sentences.caption_groups(given.data),
        embeddings,
    )
    validation = described(listed(given.data / "coco/captions.jsonl", "val"), embeddings)
    settings = dataclasses.replace(train.MODEL, precision=given.precision)
    encoder = embeddings.encoder.identity
    cider = train.pretrain(
        corpus, bank, validation, encoder, given.model_dir, given.steps, settings
    )
    return print(f"With no subject, {given.model_dir} scores CIDEr {cider:.3f} on validation.")


if __name__ == "__main__":
    main()
