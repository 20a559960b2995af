"""Decides who writes for a model that was adapted from the built-in one: it, or the describer."""

import dataclasses
import statistics
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from absl import logging

from tf_sglstm.captioning.manifest import Adaptation, ModelManifest, ModelVerdict, has_bank
from tf_sglstm.captioning.result import Caption
from tf_sglstm.dataset.photo import Photo, reference_texts
from tf_sglstm.dataset.splits import draw
from tf_sglstm.errors import InputError
from tf_sglstm.evaluation.intervals import paired_test
from tf_sglstm.experiments.scoring import RunScorer
from tf_sglstm.progress import counted
from tf_sglstm.storage import parsing

MOST_PHOTOS = 50  # The describer takes seconds over each.
DESCRIBER_WRITES = "the describer writes, with this folder's names. --fast gives the small model's."


def with_writer_chosen(verdict: ModelVerdict, run: str, scorer: RunScorer) -> ModelVerdict:
    """The describer writes, unless the model is clearly closer to the collection's own text."""
    folder, settings = scorer.work.model(run), scorer.settings
    if settings.fast or not has_bank(folder):
        return verdict

    def adding(sentence: str, describer: bool = False) -> ModelVerdict:
        return dataclasses.replace(verdict, why=f"{verdict.why} {sentence}", describer=describer)

    adaptation = Adaptation.load(folder)
    if adaptation and not adaptation.adapted and ModelManifest.load(folder).concept_weight == 1:
        return adding(f"As without a model of your own, {DESCRIBER_WRITES}", True)
    if not (settings.built_in and verdict.use) or verdict.is_unjudged:
        return verdict
    photos = sorted(scorer.photos, key=lambda photo: draw(photo.key, "verdict"))[:MOST_PHOTOS]
    try:
        described = _described(folder, photos, scorer)
    except InputError as error:
        logging.warning("%s", error)
        return adding("The describer was not compared: it or the photos could not be loaded.")
    rows = {row["file_name"]: row for row in parsing.read_json(scorer.work.captions(run))}
    own: list[Mapping[str, Any]] = [rows[photo.name] for photo in photos]
    judge = scorer.scorer_for(reference_texts(photos))
    ours = judge.tally([row["caption"] for row in own], ["CIDEr"])
    theirs = judge.tally([found.caption for found in described], ["CIDEr"])
    figures = (
        f"On {len(photos)} of them the describer scores {theirs.scores()['CIDEr']:.2f} against "
        f"{ours.scores()['CIDEr']:.2f}, with a mean fit of "
        f"{statistics.fmean(found.fit or 0 for found in described):.2f} against "
        f"{statistics.fmean(row.get('fit', 0) for row in own):.2f}."
    )
    if paired_test([ours], [theirs])["CIDEr"]["interval"][0] > 0:
        closer = "This model is clearly closer to your text, so it writes."
        return adding(f"{figures} {closer} --nofast gives the describer's, with the same names.")
    return adding(f"{figures} This model is not clearly closer, so {DESCRIBER_WRITES}", True)


def _described(folder: Path, photos: list[Photo], scorer: RunScorer) -> list[Caption]:
    from tf_sglstm.library.captioner import Captioner

    captioner = Captioner.load(
        folder,
        edits=False,
        fast=False,
        ignore_verdict=True,  # An earlier one may still be there.
        encoder_weights=scorer.data.encoder_weights,
        describer_weights=scorer.settings.describer_weights,
    )
    paths = (scorer.data.image_dir / photo.name for photo in photos)
    return captioner.describe(counted(paths, "Trying the describer", len(photos), "photos"))
