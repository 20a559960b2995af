"""Adds the user's own list of names to the bank. SigLIP finds them by their words alone."""

import dataclasses
from pathlib import Path

import numpy as np

from tf_sglstm.concepts.bank import Bank, Concept, as_concept
from tf_sglstm.errors import InputError
from tf_sglstm.matching.base import Matcher
from tf_sglstm.storage import parsing

# A name on the owner's list is far likelier than one of the bank's thousands.
LISTED_BONUS = 2.0  # on the usual bias, as a logit
MOST_CHARACTERS = 100


def read_names(path: Path) -> list[Concept]:
    concepts = {}
    for number, line in enumerate(parsing.read_lines(path), 1):
        if len(line) > MOST_CHARACTERS or "\t" in line.strip():
            raise InputError(f"{path}, line {number}: expected one short name a line.")
        if (concept := as_concept(line)).name:
            concepts[concept.name.lower()] = concept
    if not concepts:
        raise InputError(f"{path} has no names. It takes one a line.")
    return list(concepts.values())


def with_listed_names(bank: Bank, path: Path, matcher: Matcher) -> Bank:
    listed, biases = read_names(path), bank.biases.copy()
    known = [bank.find(concept.name) for concept in listed]
    biases[[index for index in known if index is not None]] += LISTED_BONUS
    new = [concept for concept, index in zip(listed, known, strict=True) if index is None]
    if not new:
        return dataclasses.replace(bank, biases=biases)
    texts = matcher.embed_texts([f"a photo of {concept.phrase}" for concept in new])
    scale = np.linalg.norm(bank.embeddings, axis=1).mean()
    added = np.full(len(new), np.median(bank.biases) + LISTED_BONUS, np.float32)
    return dataclasses.replace(
        bank,
        concepts=[*bank.concepts, *new],
        embeddings=np.concatenate([bank.embeddings, texts * scale]),
        biases=np.concatenate([biases, added]),
    )
