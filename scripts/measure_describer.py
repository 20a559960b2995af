"""Captions the photos of full_size in several ways, and scores them by their labels and ratings.

    python -m scripts.measure_describer DATA OUT [--split=val]

The captions go into OUT, and those that are there are only scored. describer_ratings.jsonl says of
each caption whether it has a false phrase and whether it is fit to publish. Those ratings are
model-labelled, beside the photos. Captions without one are listed in OUT/unrated.jsonl.

On things and landmarks it also tries each guide, with and without reranking. Two are simulated:
the names are the labels of all the things, as a --names list, and a photo's own text is its label
as a tag, among the labels of two other photos.
"""

import argparse
import dataclasses
import functools
import json
import random
import runpy
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score

from scripts.measure_built_in import landmarks_in
from tf_sglstm.captioning.config import CaptionerConfig
from tf_sglstm.captioning.loading import LoadedModel
from tf_sglstm.captioning.manifest import BUILT_IN
from tf_sglstm.captioning.scenes import Hint, scenes_of
from tf_sglstm.captioning.writers.describer_writer import DescriberWriter, captions_by
from tf_sglstm.concepts import writing
from tf_sglstm.concepts.names import with_listed_names
from tf_sglstm.describer.chat import PhotoChat
from tf_sglstm.describer.tree import TokenTree
from tf_sglstm.evaluation.metrics import Scorer
from tf_sglstm.guidance.photo_text import PhotoText
from tf_sglstm.library.exports.publication import DESCRIBERS_LEAST_FIT, LEAST_FIT
from tf_sglstm.storage import atomic
from tf_sglstm.storage.cache import content_keys

Row = dict[str, Any]
RATINGS = Path(__file__).with_name("describer_ratings.jsonl")
DEFAULT, UNGUIDED, FAST = "the bank's subject, reranked", "no guide", "--fast"
WEB_IMAGES, RESAMPLES = 60, 2000


def read_rows(path: Path) -> list[Row]:
    return list(map(json.loads, path.read_text("utf-8").splitlines())) if path.exists() else []


class Arms:
    """The ways to caption a photo. They share its tokens, which take most of the time."""

    def __init__(self, folder: Path, labelled: list[Row], names: Path) -> None:
        self.model, self._folder = LoadedModel(CaptionerConfig(BUILT_IN)), folder
        assert self.model.bank
        self._labelled, self._bank = labelled, self.model.bank
        self._listed_bank = with_listed_names(self._bank, names, self.model.matcher)

    def __call__(self, row: Row) -> dict[str, tuple[str, float | None]]:
        """Returns each arm's caption and its fit."""
        model, path, features = self.model, self._folder / row["image"], self._features(row)
        [scene] = scenes_of(self._bank, None, features)
        scenes = {"the bank's subject": scene}
        scenes[UNGUIDED] = dataclasses.replace(scene, subject=None, kinds=(), sureness=0.0)
        if "label" in row:
            others = random.Random(row["image"]).sample(
                [each for each in self._labelled if each["label"] != row["label"]], 2
            )
            [other] = scenes_of(self._bank, None, self._features(others[0]))
            tags = PhotoText(keywords=tuple(sorted(each["label"] for each in (row, *others))))
            scenes["another photo's subject"] = dataclasses.replace(other, evidence=scene.evidence)
            [scenes["the collection's names"]] = scenes_of(self._listed_bank, None, features)
            [scenes["its own text"]] = scenes_of(self._bank, None, features, [Hint(tags)])
        chat = PhotoChat(TokenTree(model.describer), model.describer.pixels_of(path))
        read = functools.cache(lambda: writing.read(path, content_keys([path])[0]))
        [fast] = model.caption(features, model.manifest.decoding, [""], [Hint()])
        found: dict[str, tuple[str, float | None]] = {FAST: (fast.caption, fast.fit)}
        for guide, own in scenes.items():
            [witnesses] = model.witnesses(features, [own])
            writer = DescriberWriter(chat, own, model.matcher, witnesses, read)
            found[guide] = (
                chat.write([writer.prompts()[-1 if writer.scene.subject else 0]], 40, 1)[0],
                None,
            )
            if "label" in row or guide != UNGUIDED:
                [best] = captions_by([writer], "caption", 1)
                found[f"{guide}, reranked"] = best.caption, best.fit
        return found

    def _features(self, row: Row) -> dict[str, np.ndarray]:
        path = self._folder / row["image"]
        [features] = self.model.features([path], content_keys([path]))
        assert isinstance(features, dict)
        return features


def print_ratings(rows: list[Row], rating: Callable[[Row, str], Row]) -> None:
    """Prints the table of scenes and web images."""
    web = [row for row in rows if row["set"] == "web"]
    scorer = Scorer([row["captions"] for row in web], java=False)
    for arm in (DEFAULT, UNGUIDED, FAST):
        false = np.array([rating(row, arm)["false"] for row in rows])
        publishable = sum(rating(row, arm)["publishable"] for row in rows)
        short = sum(len(row["arms"][arm][0].split()) <= 4 for row in rows)
        cider = scorer.tally([row["arms"][arm][0] for row in web], ["CIDEr"]).scores()["CIDEr"]
        print(f"{arm}: of {len(rows)}, {publishable} fit to publish, {false.sum()} false, ", end="")
        print(f"{short} short. CIDEr {cider:.2f} on {len(web)}")
        if arm != UNGUIDED:
            fits = np.array([row["arms"][arm][1] for row in rows])
            passing = fits >= (LEAST_FIT if arm == FAST else DESCRIBERS_LEAST_FIT)
            print(f"  AUC {roc_auc_score(~false, fits):.2f}. ", end="")
            print(f"{passing.sum()} pass the gate, {false[passing].sum()} of them false")


def print_guides(rows: list[Row], marks: dict[str, Callable[[Row, str], bool]]) -> None:
    """Prints each arm's shares, and their paired 95% intervals.

    A guide is set against no guide, and reranking against the same guide without it.
    """
    draws = np.random.default_rng(0).integers(len(rows), size=(RESAMPLES, len(rows)))
    for arm in sorted(rows[0]["arms"]):
        cells, plain = [], arm.removesuffix(", reranked")
        for name, mark in marks.items():
            pair = arm, UNGUIDED if arm == plain else plain
            own, base = (np.array([mark(row, a) for row in rows], float) for a in pair)
            low, high = np.percentile((own - base)[draws].mean(1) * 100, [2.5, 97.5])
            cells.append(f"{name} {own.mean():.0%} ({low:+.0f} to {high:+.0f})")
        print(f"{arm}: {', '.join(cells)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--split", default="test")
    given = parser.parse_args()
    folder, output = given.data / "full_size", given.out / f"{given.split}.jsonl"
    rows = [row for row in read_rows(folder / "labels.jsonl") if row["split"] == given.split]
    scenes, web, labelled = (
        [row for row in rows if row["set"] in sets]
        for sets in (["scenes"], ["web"], ["things", "landmarks"])
    )
    things = read_rows(given.data / "things/labels.jsonl")
    names = sorted({row["label"] for row in things if row["kind"] in ("thing", "landmark")})
    atomic.write_text(given.out / "names.txt", "\n".join(names))
    arms, done = Arms(folder, labelled, given.out / "names.txt"), read_rows(output)
    for row in [*labelled, *scenes, *web[:WEB_IMAGES]][len(done) :]:
        done.append(row | {"arms": arms(row)})
        atomic.write_json_lines(output, done)
    judge, bank = runpy.run_path(str(given.data / "things/score.py"))["judge"], arms.model.bank
    assert bank
    marks: dict[str, Callable[[Row, str], bool]] = {
        "named": lambda row, arm: judge(row["arms"][arm][0], row)["named"],
        "right kind": lambda row, arm: judge(row["arms"][arm][0], row)["right kind"],
        "another's name": lambda row, arm: (
            bool(landmarks_in(row["arms"][arm][0], bank)) and not marks["named"](row, arm)
        ),
    }
    for kind in ("things", "landmarks"):
        print(f"\n{kind}:")
        print_guides([row for row in done if row["set"] == kind], marks)
    ratings = {(row["image"], row["caption"]): row for row in read_rows(RATINGS)}
    wanted = {
        (Path(row["image"]).name, caption)
        for row in done
        for arm, (caption, _) in row["arms"].items()
        if "label" in row or arm in (DEFAULT, UNGUIDED, FAST)
    }
    unrated = [{"image": i, "caption": text} for i, text in sorted(wanted - ratings.keys())]
    atomic.write_json_lines(given.out / "unrated.jsonl", unrated)
    if unrated:
        return print(f"\n{len(unrated)} captions have no rating. See unrated.jsonl.")

    def rating(row: Row, arm: str) -> Row:
        return ratings[Path(row["image"]).name, row["arms"][arm][0]]

    print("\nthings and landmarks:")
    both = {"named": marks["named"], "false": lambda row, arm: rating(row, arm)["false"]}
    print_guides(done[: len(labelled)], both)
    print("\nscenes and web images:")
    return print_ratings(done[len(labelled) :], rating)


if __name__ == "__main__":
    main()
