"""Decides whether adapting helped. Unless that is shown, the folder gets the starting model.

Held-out photos show it. Where the text is mostly captions that the user gave to be imitated, and
too few photos are held out, it is enough to follow those captions better, and the outcome says so.
"""

import dataclasses
import heapq
from pathlib import Path

import numpy as np
from absl import logging

from tf_sglstm.captioning import model_folder
from tf_sglstm.captioning.drafts import check_any
from tf_sglstm.captioning.manifest import BUILT_IN, Adaptation
from tf_sglstm.captioning.scenes import scenes_of
from tf_sglstm.captioning.trained import TrainedModel
from tf_sglstm.concepts.matchers import siglip_matcher
from tf_sglstm.dataset.folder import DataFolder
from tf_sglstm.dataset.pairs import FEWEST_PAIRS, training_photos
from tf_sglstm.dataset.photo import UPLOADER, Photo, reference_texts
from tf_sglstm.dataset.splits import draw
from tf_sglstm.evaluation.intervals import paired_test
from tf_sglstm.evaluation.metrics import Scorer, Tally
from tf_sglstm.training import adapting
from tf_sglstm.training.job import TrainingJob
from tf_sglstm.training.validation import (
    ENOUGH_PHOTOS,
    Validator,
    described_photos,
    has_corrections,
)

COST_OF_CORRECTIONS = 0.03  # in CIDEr. A person's style may differ from the references'.
CONCEPT_WEIGHTS = (0.9, 0.5, 0.0)
LEAST_GAIN = 1.1  # The best of several epochs gains a little by chance alone.
MOST_PHOTOS, FIT_TOLERANCE = 100, 0.1
UNJUDGED = (
    "It follows the captions that it was taught more closely than before. Too few photos were held "
    "out to judge by, so it is not shown to be better on other photos. It may give them a taught "
    "caption's words, so read the captions that changed."
)


def reason_not_to_train(job: TrainingJob, data: DataFolder, start: TrainedModel) -> str:
    """Returns why adapting could not be shown to help, which is known beforehand, or ""."""
    photos = adapting.style_examples(training_photos(data, job.pairs), start)
    usable = [
        description.is_correction
        for photo in photos
        for description in photo.descriptions
        if not isinstance(description, adapting.SlottedText)
    ]
    if not any(usable) and len(usable) < FEWEST_PAIRS:
        unaudited = training_photos(data, dataclasses.replace(job.pairs, verdicts=()))
        total = sum(len(photo.descriptions) for photo in unaudited)
        return f"only {len(usable)} of {total:,} training texts are usable, too few to learn from"
    held_out = min(len(described_photos(data, job.pairs.verdicts)), job.train.max_val_photos)
    if held_out < ENOUGH_PHOTOS and not adapting.mostly_taught(training_photos(data, job.pairs)):
        return (
            f"{held_out} validation photos with usable text are too few to show that adapting "
            f"helps, which takes {ENOUGH_PHOTOS}"
        )
    return ""


def choose_concept_weight(trained: TrainedModel, data: DataFolder, validator: Validator) -> None:
    """Sets how far the bank overrules the model: less, where the collection has its own style."""

    def score(weight: float) -> float:
        model = dataclasses.replace(trained, concept_weight=weight)
        return _tally(model, data, validator.photos).scores()["CIDEr"]

    if trained.bank and len(validator.photos) >= ENOUGH_PHOTOS:
        trained.concept_weight = max(CONCEPT_WEIGHTS, key=score)


def find_fault(
    trained: TrainedModel, start: TrainedModel, data: DataFolder, validator: Validator
) -> str:
    """Returns why `trained` is not shown to be better than `start`, or ""."""
    validator.model.members[0].assign(trained.members[0].arrays())
    # Drawing each token at random gives the size of the vocabulary.
    if (perplexity := validator.perplexity()) > len(trained.tokenizer):
        return (
            f"after training its validation perplexity was {perplexity:,.0f}, worse than guessing"
        )
    if len(validator.photos) >= ENOUGH_PHOTOS:
        fault = _held_out_fault(trained, start, data, validator.photos)
    else:
        fault = _taught_fault(trained, start, data)
    return fault or _fit_fault(trained, start, data)


def _tally(
    model: TrainedModel, data: DataFolder, photos: list[Photo], metric: str = "CIDEr"
) -> Tally:
    captions = [each.caption for each in model.caption({"pooled": data.features(photos)})]
    scorer = Scorer(reference_texts(photos), java=False, english=data.is_english)
    return scorer.tally(captions, [metric])


def _held_out_fault(
    trained: TrainedModel, start: TrainedModel, data: DataFolder, photos: list[Photo]
) -> str:
    # An adapted model's sentences are ranked in another way, which alone is no gain from training.
    starts = start, dataclasses.replace(start, concept_weight=trained.concept_weight)
    theirs = max((_tally(each, data, photos) for each in starts), key=lambda t: t.scores()["CIDEr"])
    ours = _tally(trained, data, photos)
    new, old = ours.scores()["CIDEr"], theirs.scores()["CIDEr"]
    if new > old * LEAST_GAIN and paired_test([ours], [theirs])["CIDEr"]["interval"][0] > 0:
        return ""
    if has_corrections(data) and new > old - COST_OF_CORRECTIONS * max(1, old):
        return _taught_fault(trained, start, data)
    return f"training took validation CIDEr from {old:.2f} to {new:.2f}, which is no clear gain"


def _taught_fault(trained: TrainedModel, start: TrainedModel, data: DataFolder) -> str:
    taught = (
        dataclasses.replace(photo, descriptions=texts)
        for photo in data.photos("train")
        if (texts := [each for each in photo.descriptions if each.source != UPLOADER])
    )
    photos = heapq.nsmallest(MOST_PHOTOS, taught, key=lambda photo: draw(photo.key, "taught"))
    start = dataclasses.replace(start, concept_weight=trained.concept_weight)  # Only weights count.
    # CIDEr weighs words by how few photos have them, so it is 0 for a single correction.
    new, old = (_tally(m, data, photos, "ROUGE_L").scores()["ROUGE_L"] for m in (trained, start))
    return "" if new > old else "after training it followed the taught captions no more closely"


def _fit_fault(trained: TrainedModel, start: TrainedModel, data: DataFolder) -> str:
    photos = heapq.nsmallest(MOST_PHOTOS, data.photos("val"), key=lambda p: draw(p.key, "val"))
    if not (photos and trained.calibration and (matcher := siglip_matcher(data))):
        return ""
    pooled = data.features(photos)

    def fitting(model: TrainedModel) -> np.ndarray:
        captions = model.caption({"pooled": pooled}, matcher=matcher)
        fits = [each.fit or 0 for each in captions]
        if start.bank:  # Both models are checked by the same weights.
            scenes = scenes_of(start.bank, model.names, {"pooled": pooled})
            pairs = zip(scenes, captions, strict=True)
            fits = [check_any(scene, each.caption, matcher).fit for scene, each in pairs]
        return (np.array(fits) > 0.5).astype(float)

    now = fitting(trained)
    before = fitting(dataclasses.replace(start, calibration=trained.calibration))
    # On a few photos a fall of some is chance, so it must also pass a sign test.
    is_clear = (before - now).sum() >= 2 * np.sqrt((before != now).sum())
    if is_clear and before.mean() - now.mean() > FIT_TOLERANCE:
        shares = f"from {before.mean():.0%} to {now.mean():.0%}"
        return f"training took the share of captions that fit {shares}"
    return ""


def keep_trained(folder: Path, validator: Validator) -> None:
    """Records that the folder holds the adapted model, with a warning if it went unjudged."""
    why = UNJUDGED if len(validator.photos) < ENOUGH_PHOTOS else ""
    if why:
        logging.warning("%s: %s", folder, why)
    Adaptation(adapted=True, why=why).save(folder)


def keep_start(folder: Path, start: TrainedModel, job: TrainingJob, fault: str) -> None:
    """Puts the starting model in the folder, and records why."""
    is_built_in = Path(job.train.pre_trained_model_path).resolve() == BUILT_IN.resolve()
    names = ", with your collection's names" if start.names and start.names.names else ""
    whose = "built-in" if is_built_in else "starting"
    why = f"You get the {whose} model's captions{names}: {fault}."
    model_folder.save_model(start, folder)
    logging.warning("%s holds the model that it started from. %s", folder, why)
    Adaptation(adapted=False, why=why).save(folder)
