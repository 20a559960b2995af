"""Fits the checker's weights to real errors of the describer and of the small model.

    python -m scripts.fit_checker WORK_DIR PHOTO_FOLDER...

checker_labels.jsonl has both writers' captions of photos that are in no test split, model-labelled
beside each photo: how many of the phrases are true before the first false one, and after which
phrases the caption would be fit to publish. The folders must hold the photos that it names. Their
signs take a few processor seconds a photo, and are kept in WORK_DIR.
"""

import argparse
import json
import pickle
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from tf_sglstm.captioning import ranking
from tf_sglstm.captioning.checker import BIAS, DESCRIBER, OTHER, SMALL, Checker, Regression, Weight
from tf_sglstm.captioning.config import CaptionerConfig
from tf_sglstm.captioning.drafts import Draft, drafts_by_siglip
from tf_sglstm.captioning.loading import LoadedModel
from tf_sglstm.captioning.manifest import BUILT_IN
from tf_sglstm.captioning.scenes import scenes_of
from tf_sglstm.captioning.writers import guided
from tf_sglstm.captioning.writers.describer_writer import DescriberWriter
from tf_sglstm.concepts.evidence import Signs
from tf_sglstm.decoding.candidate import Candidate
from tf_sglstm.describer.chat import PhotoChat, Prompt
from tf_sglstm.describer.tree import TokenTree
from tf_sglstm.storage import hashing, versions
from tf_sglstm.storage.cache import content_keys

LABELS = Path(__file__).with_name("checker_labels.jsonl")
# Signs that only a writer's own other sentences give.
AMONG_DRAFTS = {"unshared_words", "agreement"}
FOLDS, STRENGTH = 5, 0.05  # The second is scikit-learn's C, on standardised signs.
PROBE_SCALE = 0.1  # A vector's many numbers are held back this much more.


class Labelled(NamedTuple):
    photo: int
    writer: str
    draft: Draft
    true: int  # phrases, before the first false one
    publishable: Sequence[int]  # counts of phrases
    is_usual: bool  # Some were begun with the bank's second choice, to have more errors.


def labelled_drafts(
    model: LoadedModel, number: int, path: Path, rows: list[dict[str, Any]]
) -> list[Labelled]:
    """Returns one photo's captions with their own writer's signs, and again with anyone's."""
    [features] = model.features([path], content_keys([path]))
    assert model.bank and isinstance(features, dict)
    [scene] = scenes_of(model.bank, None, features)
    described, small = ([r for r in rows if r["writer"] == w] for w in (DESCRIBER, SMALL))
    chat = PhotoChat(TokenTree(model.describer), model.describer.pixels_of(path))
    answers = [(Prompt(row["request"], row["opening"]), row["caption"]) for row in described]
    usual = [answer for answer, row in zip(answers, described, strict=True) if row["is_usual"]]
    [witnesses] = model.witnesses(features, [scene])
    drafts = DescriberWriter(chat, scene, model.matcher, witnesses, str).drafts(answers, usual)
    drafts += guided.drafts_of(scene, [Candidate(row["caption"], row["score"]) for row in small])
    rows = described + small
    plain = drafts_by_siglip(scene, [row["caption"] for row in rows], model.matcher)
    return [
        Labelled(number, writer, draft, row["true"], row["publishable"], row["is_usual"])
        for row, own, other in zip(rows, drafts, plain, strict=True)
        if "true" in row  # The others are there to be compared with.
        for writer, draft in ((row["writer"], own), (OTHER, other))
    ]


def regression(examples: Sequence[tuple[Signs, bool]], left_out: set[str]) -> Regression:
    """Returns the weights of a logistic regression on the standardised signs."""
    names = sorted({name for signs, _ in examples for name in signs} - left_out)
    means, scales, columns = [], [], []
    for name in names:
        known = np.array([signs[name] for signs, _ in examples if name in signs], np.float32)
        means.append(mean := known.mean(0))
        scales.append((PROBE_SCALE if mean.ndim else 1) / (known.std(0) + 1e-6))
        columns.append((np.array([s.get(name, mean) for s, _ in examples]) - mean) * scales[-1])
    fitted = LogisticRegression(C=STRENGTH, max_iter=1000)
    fitted.fit(np.column_stack(columns).astype(np.float32), [y for _, y in examples])
    slopes = np.split(fitted.coef_[0], np.cumsum([mean.size for mean in means]))
    return {BIAS: Weight(fitted.intercept_[0])} | {
        name: Weight(slope.reshape(mean.shape) * scale, mean)
        for name, slope, mean, scale in zip(names, slopes, means, scales, strict=False)
    }


def fitted_checker(labelled: Sequence[Labelled]) -> Checker:
    """Returns the weights for each kind of writer."""
    truth, merit = {}, {}
    for writer in (DESCRIBER, SMALL, OTHER):
        own = [each for each in labelled if each.writer == writer]
        phrases = [
            (signs, place < each.true)
            for each in own
            for place, signs in enumerate(each.draft.phrases[: each.true + 1])
        ]
        forms = [
            (signs, count in each.publishable)
            for each in own
            for _, count, signs in ranking.forms_of(each.draft)
            if count <= each.true
        ]
        truth[writer] = regression(phrases, AMONG_DRAFTS if writer == OTHER else set())
        merit[writer] = regression(forms, set())
    return Checker(truth, merit)


def held_out(labelled: Sequence[Labelled]) -> Iterator[tuple[Checker, list[Labelled]]]:
    """Yields each fold of the photos, with a checker that was fitted on the others."""
    for fold in range(FOLDS):
        checker = fitted_checker([each for each in labelled if each.photo % FOLDS != fold])
        yield checker, [each for each in labelled if each.photo % FOLDS == fold]


def print_areas(labelled: Sequence[Labelled]) -> None:
    """Prints how well fit tells true captions from false ones, by cross-validation."""
    rows = [
        (each, checker.check(each.writer, each.draft.text, each.draft.phrases).fit)
        for checker, fold in held_out(labelled)
        for each in fold
    ]
    for writer in (DESCRIBER, SMALL, OTHER):
        own = [(e.true == len(e.draft.phrases), fit) for e, fit in rows if e.writer == writer]
        area, false = roc_auc_score(*zip(*own, strict=True)), sum(not true for true, _ in own)
        print(f"{writer}: AUC {area:.3f} on {len(own)} captions, {false} of them false")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work_dir", type=Path)
    parser.add_argument("folders", type=Path, nargs="+")
    given = parser.parse_args()
    given.work_dir.mkdir(parents=True, exist_ok=True)
    model, labelled = LoadedModel(CaptionerConfig(BUILT_IN)), []
    for number, photo in enumerate(map(json.loads, LABELS.read_text("utf-8").splitlines())):
        key = hashing.digest([number, photo, versions.CAPTIONS, versions.DESCRIBER])
        if not (kept := given.work_dir / f"{key}.pickle").exists():
            paths = [folder / photo["image"] for folder in given.folders]
            if not (path := next(filter(Path.exists, paths), None)):
                parser.error(f"{photo['image']} is in none of the folders")
            kept.write_bytes(pickle.dumps(labelled_drafts(model, number, path, photo["captions"])))
        labelled += pickle.loads(kept.read_bytes())
    print_areas(labelled)
    fitted_checker(labelled).save(BUILT_IN)


if __name__ == "__main__":
    main()
