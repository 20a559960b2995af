"""Fits the weights in concepts/checking.py, on validation photos.

    python -m scripts.built_in.near_misses DATA WORK_DIR [--model_dir=DIR]

Each true caption stands against a near miss: the caption of the most similar other photo, or
itself with one noun swapped for another of its family, as a giraffe for a python.
"""

import argparse
import random
from collections import Counter
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from scripts.built_in.__main__ import described, listed
from scripts.built_in.embeddings import Embeddings
from tf_sglstm.captioning.manifest import BUILT_IN
from tf_sglstm.concepts import checking
from tf_sglstm.concepts.bank import Bank
from tf_sglstm.concepts.checking import Evidence
from tf_sglstm.text.proper_names import without_names
from tf_sglstm.text.tokens import sentences

OUTSIDE_FAMILY = 0.3  # the share of swaps. A man for a boy is too often true to count as one.


def related(bank: Bank, captions: list[str]) -> set[int]:
    return {
        i for text in captions for noun in bank.mentions(text) for i in bank.lineage(noun.concept)
    }


def swapped(
    bank: Bank, caption: str, true: set[int], uses: Counter[int], draw: random.Random
) -> str:
    nouns = bank.nouns(caption)
    if not nouns:
        return ""
    noun = draw.choice(nouns)
    others = [index for index in uses if true.isdisjoint([index])]
    family = [
        index for index in others if bank.lineage(index)[-1] == bank.lineage(noun.concept)[-1]
    ]
    is_person = bank.concepts[bank.lineage(noun.concept)[-1]].name == "person"
    choices = others if is_person or not family or draw.random() < OUTSIDE_FAMILY else family
    [other] = draw.choices([bank.concepts[i] for i in choices], [uses[i] for i in choices])
    name = (noun.is_plural and other.plural) or other.name
    return caption[: noun.start] + name + caption[noun.end :]


def fitted(name: str, true: list[np.ndarray], false: list[np.ndarray]) -> np.ndarray:
    signs, labels = np.array(true + false), np.arange(len(true + false)) < len(true)
    regression = LogisticRegression(fit_intercept=False, class_weight="balanced", C=100)
    weights = regression.fit(signs, labels).coef_[0].round(3)
    area = roc_auc_score(labels, signs @ weights)
    print(f"{name} = {weights.tolist()}: AUC {area:.3f} on {len(true)} true and {len(false)} false")
    return np.asarray(weights)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work_dir", type=Path)
    parser.add_argument("--model_dir", type=Path, default=BUILT_IN)
    given = parser.parse_args()
    embeddings = Embeddings(given.work_dir)
    bank = Bank.load(given.model_dir)
    draw = random.Random(0)
    rows = [
        r for n in ("coco", "web_images") for r in listed(given.data / n / "captions.jsonl", "val")
    ]
    for thing in listed(given.data / "things/labels.jsonl", "val"):
        if thing["kind"] == "thing" and (index := bank.find(thing["label"])) is not None:
            rows.append(thing | {"captions": [bank.concepts[index].phrase]})
    features, groups = described(rows, embeddings)
    groups = [[without_names(sentences(text)[0]) for text in group] for group in groups]
    uses = Counter(n.concept for group in groups for text in group for n in bank.nouns(text))
    nearest = (features @ features.T - 2 * np.eye(len(features))).argmax(1)
    evidence = Evidence.of_each(bank, features)
    pairs: dict[bool, list[tuple[int, str]]] = {True: [], False: []}
    nouns: dict[bool, list[np.ndarray]] = {True: [], False: []}
    for row, group in enumerate(groups):
        true = related(bank, group)
        misses = [groups[nearest[row]][0], swapped(bank, group[0], true, uses, draw)]
        misses = [text for text in misses if not related(bank, [text]) <= true]
        pairs[True] += [(row, text) for text in group[:2]]
        pairs[False] += [(row, text) for text in misses]
        for noun in (noun for text in [*group[:2], *misses] for noun in bank.nouns(text)):
            root = bank.lineage(noun.concept)[-1]
            judged = root if bank.concepts[root].name == "person" else noun.concept
            nouns[judged in true].append(evidence[row].noun_signs(noun.concept))
    checking.NOUN_WEIGHTS = fitted("NOUN_WEIGHTS", nouns[True], nouns[False])

    def signs(chosen: list[tuple[int, str]]) -> list[np.ndarray]:
        texts = embeddings.of_texts([text for _, text in chosen])
        photos = embeddings.matcher.embed_photos(features[[row for row, _ in chosen]])
        logits = (photos * texts).sum(1) + embeddings.matcher.bias
        scored = zip(chosen, logits, strict=True)
        return [evidence[row].sentence_signs(text, logit) for (row, text), logit in scored]

    fitted("SENTENCE_WEIGHTS", signs(pairs[True]), signs(pairs[False]))


if __name__ == "__main__":
    main()
