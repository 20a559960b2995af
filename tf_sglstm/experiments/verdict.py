"""Compares each run with the baselines and the built-in model, and says whether to use it."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from absl import logging

from tf_sglstm.captioning.manifest import (
    BAD,
    BUILT_IN,
    GOOD,
    TOO_FEW,
    UNCHANGED,
    UNJUDGED,
    Adaptation,
    ModelManifest,
    ModelVerdict,
    folder_digest,
    has_bank,
)
from tf_sglstm.captioning.result import Caption
from tf_sglstm.concepts.fit import share_fitting
from tf_sglstm.concepts.names import Names
from tf_sglstm.dataset.photo import Photo, reference_texts
from tf_sglstm.dataset.splits import draw
from tf_sglstm.encoders.identity import FEATURE_FILES
from tf_sglstm.errors import InputError
from tf_sglstm.evaluation.diversity import share_repeating
from tf_sglstm.evaluation.intervals import paired_test
from tf_sglstm.experiments.describer_rival import with_writer_chosen
from tf_sglstm.experiments.record import Results, audit_counts
from tf_sglstm.experiments.scoring import BASELINES, RunScorer
from tf_sglstm.progress import counted
from tf_sglstm.storage import atomic, hashing, parsing

FEWEST_PHOTOS = 15  # to judge on
ENOUGH_DESCRIPTIONS = 2000
LEAST_FITTING = 0.7  # the share of a usable model's captions whose fit is over a half
MOST_REPEATING = 0.3  # by how much more often than people it may say a word twice
LEAST_KEPT = 0.2  # the share of descriptions, under which the text itself is the trouble
MOST_PHOTOS = 200  # that the built-in model captions, for it may have to encode them
BASELINE_VERDICT = {"use": False, "why": "This is a baseline, not a model."}


class Lead(NamedTuple):
    """The model's CIDEr less a rival's, on the same photos."""

    rival_score: float
    difference: float
    low: float  # of its 95% interval
    high: float


@dataclass(frozen=True)
class Findings:
    photos: int
    score: float
    frequent: Lead
    nearest: Lead
    built_in: Lead | None
    fitting: float | None  # the share of its captions whose fit is over a half
    built_in_fitting: float | None
    descriptions: int  # that it learned from
    kept: float | None  # the share of the descriptions that the audit kept
    omissions: list[str]  # what could not be measured, as sentences
    repeating: float = 0.0  # the share of its captions that say a word twice, less the references'
    unchanged: str = ""  # why the folder holds the model that training started from, if it does
    names: int = 0  # that it learned from the collection
    is_adapted: bool = False  # Its fit is then the checker's, which training has held to account.


def judge(found: Findings) -> ModelVerdict:
    """Returns whether to use the model, with the reasons and the next step in plain words."""
    is_unjudged = found.photos < FEWEST_PHOTOS and not found.unchanged
    fault = "" if is_unjudged else _fault(found)
    opening = "Use this model, and read its captions before you publish them."
    if fault:
        opening = f"Do not use this model: {fault}."
    elif is_unjudged:
        opening = f"This model is used, but {found.photos} {TOO_FEW}. Read its captions."
    style = ", and no style" if found.unchanged else ""
    names = (
        [f"It learned {found.names:,} of your collection's names{style}."] if found.names else []
    )
    sentences = [opening, *names, found.unchanged, *_figures(found), *found.omissions]
    advice = _advice(found, bool(fault) or is_unjudged)
    status = UNCHANGED if found.unchanged else UNJUDGED if is_unjudged else BAD if fault else GOOD
    return ModelVerdict(not fault, " ".join(filter(None, [*sentences, advice])), status)


def _fault(found: Findings) -> str:
    if found.unchanged:
        return "" if found.names else "it learned nothing from your text"
    if found.frequent.low <= 0:
        return "it does not clearly beat giving every photo the most frequent description"
    if found.fitting is not None and found.fitting < LEAST_FITTING and not found.is_adapted:
        return "too many of its captions do not fit their photos"
    if found.repeating > MOST_REPEATING:
        return "too many of its captions repeat their own words"
    if found.nearest.high < 0 or (found.fitting is None and found.nearest.difference < 0):
        return "copying the text of the most similar training photo does better"
    if _built_in_is_better(found):
        return "the built-in model does better on these photos"
    return ""


def _built_in_is_better(found: Findings) -> bool:
    if not found.built_in:
        return False
    fits_as_well = (found.built_in_fitting or 0) >= (found.fitting or 0)
    return found.built_in.high < 0 or (found.built_in.difference < 0 and fits_as_well)


def _figures(found: Findings) -> list[str]:
    sentences = [
        f"On {found.photos:,} held-out photos it scores CIDEr {found.score:.2f}, against "
        f"{found.frequent.rival_score:.2f} for the most frequent description and "
        f"{found.nearest.rival_score:.2f} for the most similar photo's."
    ]
    if (rival := found.built_in) and round(rival.difference, 2):
        side = "behind" if rival.difference > 0 else "ahead"
        doubt = (
            ", though so few photos cannot rule out chance" if rival.low < 0 < rival.high else ""
        )
        sentences.append(f"The built-in model is {abs(rival.difference):.2f} {side}{doubt}.")
    if found.fitting is not None:
        theirs = found.built_in_fitting
        against = "" if theirs is None else f", against {theirs:.0%} of the built-in model's"
        sentences.append(f"{found.fitting:.0%} of its captions fit{against}.")
    return sentences


def _advice(found: Findings, failed: bool) -> str:
    if not failed:
        return "Next, correct the doubtful captions in sglstm-review."
    if found.photos < FEWEST_PHOTOS:
        return f"Add photos, or raise --{'val' if found.unchanged else 'test'}_size."
    if found.kept is not None and found.kept < LEAST_KEPT:
        return (
            f"The audit kept {found.kept:.0%} of the descriptions as being about their photos. "
            "Check that text and photos are joined rightly, or write captions in sglstm-review."
        )
    suits_the_photos = found.is_adapted or (found.built_in_fitting or 1) >= LEAST_FITTING
    if _built_in_is_better(found) and suits_the_photos:
        return "Run sglstm-caption without --model_dir to use the built-in model."
    if found.unchanged:
        return "Write or approve captions in sglstm-review, and retrain there."
    if found.descriptions < ENOUGH_DESCRIPTIONS:
        return (
            f"It had {found.descriptions:,} usable descriptions, and varied photos need some "
            "thousands. Add described photos, or use a general vision-language model for now."
        )
    if found.repeating > MOST_REPEATING:
        return "Try --no_repeat_ngram=2, which needs no new training. Then try --nostandardize."
    if found.fitting is None:
        return "Try --preset=robust with --encoder=siglip, in a new --work_dir."
    return "Read the audit page for noise that it kept, and try a higher --keep_above."


def add_verdicts(results: Results, scorer: RunScorer) -> None:
    """Puts each run's verdict into its details, and into its model folder."""
    comparison = Comparison(scorer)
    for run, scores in results.items():
        scores["details"]["verdict"] = BASELINE_VERDICT
        if run not in BASELINES:
            verdict = with_writer_chosen(judge(comparison.findings(run, results)), run, scorer)
            scores["details"]["verdict"] = dataclasses.asdict(verdict)
            verdict.save(scorer.work.model(run))


class Comparison:
    def __init__(self, scorer: RunScorer) -> None:
        self._work, self._data, self._omissions = scorer.work, scorer.data, list[str]()
        shuffled = sorted(scorer.photos, key=lambda photo: draw(photo.key, "verdict"))
        self._sample = shuffled[:MOST_PHOTOS]
        self._scorer = scorer.scorer_for(reference_texts(self._sample))
        self._repeating = share_repeating(
            [t for each in reference_texts(scorer.photos) for t in each]
        )
        self._built_in: list[dict[str, Any]] = []
        if not scorer.settings.built_in:
            self._leave_out("--nobuilt_in was given")
        elif not self._data.is_english:
            self._leave_out("it writes only English")
        elif self._data.encoder.name == FEATURE_FILES:
            self._leave_out("there are features and no photos")
        else:
            try:
                self._built_in = self._built_in_captions(self._sample)
            except InputError as error:
                logging.warning("%s", error)
                self._leave_out("its encoder or the photos could not be loaded")

    def _leave_out(self, cause: str) -> None:
        self._omissions.append(f"The built-in model was not compared: {cause}.")

    def _built_in_captions(self, photos: Sequence[Photo]) -> list[dict[str, Any]]:
        name = hashing.digest([folder_digest(BUILT_IN), [photo.key for photo in photos]])
        if not (path := self._work.cache / f"built-in-{name[:12]}.json").exists():
            pairs = zip(photos, self._try_built_in(photos), strict=True)
            atomic.write_json(path, [found.to_json(p.coco_id, p.name, False) for p, found in pairs])
        atomic.write_json(self._work.built_in_captions, rows := parsing.read_json(path))
        return rows

    def _try_built_in(self, photos: Sequence[Photo]) -> list[Caption]:
        from tf_sglstm.captioning.model_folder import load_model
        from tf_sglstm.captioning.stored import caption_stored
        from tf_sglstm.library.captioner import Captioner

        if ModelManifest.load(BUILT_IN).encoder.matches(self._data.encoder):
            model = load_model(BUILT_IN)
            return caption_stored(model, BUILT_IN, self._data, photos)
        paths = (self._data.image_dir / photo.name for photo in photos)
        return Captioner.load(edits=False, fast=True, read_writing=False).describe(
            counted(paths, "Trying the built-in model", len(photos), "photos")
        )

    def findings(self, run: str, results: Results) -> Findings:
        details = results[run]["details"]
        rows = {row["file_name"]: row for row in parsing.read_json(self._work.captions(run))}
        fits = [row["fit"] for row in rows.values() if "fit" in row]
        frequent, nearest = (
            _lead(results[name]["CIDEr"], details["paired"][name]["CIDEr"]) for name in BASELINES
        )
        built_in, omissions = None, self._omissions
        if self._built_in:
            own = [rows[photo.name]["caption"] for photo in self._sample]
            rival = [row["caption"] for row in self._built_in]
            ours, theirs = (self._scorer.tally(each, ["CIDEr"]) for each in (own, rival))
            details["built_in"] = {
                "photos": len(own),
                "own": ours.scores(),
                "theirs": theirs.scores(),
            }
            built_in = _lead(theirs.scores()["CIDEr"], paired_test([ours], [theirs])["CIDEr"])
        if not fits:
            omissions = [*omissions, "Fit was not measured: it needs English and --encoder=siglip."]
        audit, adaptation = audit_counts(self._work), Adaptation.load(self._work.model(run))
        learned = Names.load(self._work.model(run))
        training = self._data.summary["splits"]["train"]
        return Findings(
            photos=details["photos"],
            score=results[run]["CIDEr"],
            frequent=frequent,
            nearest=nearest,
            built_in=built_in,
            fitting=share_fitting(fits) if fits else None,
            built_in_fitting=self._built_in_fitting(run) if fits and self._built_in else None,
            descriptions=audit.kept if audit else training["short"] + training["long"],
            kept=audit.kept / audit.total if audit else None,
            omissions=omissions,
            repeating=share_repeating([row["caption"] for row in rows.values()]) - self._repeating,
            unchanged=adaptation.why if adaptation and not adaptation.adapted else "",
            names=len(learned.names) if learned else 0,
            is_adapted=has_bank(self._work.model(run)),
        )

    def _built_in_fitting(self, run: str) -> float:
        from tf_sglstm.concepts.matchers import SiglipMatcher

        if has_bank(self._work.model(run)):
            return share_fitting([row["fit"] for row in self._built_in])
        calibration = ModelManifest.load(self._work.model(run)).calibration
        assert calibration
        matcher = SiglipMatcher(self._data.encoder_weights, self._data)
        scores = matcher.score_pairs(
            self._data.features(self._sample), [r["caption"] for r in self._built_in]
        )
        return share_fitting(calibration(scores))


def _lead(rival_score: float, test: Mapping[str, Any]) -> Lead:
    return Lead(rival_score, test["difference"], *test["interval"])
