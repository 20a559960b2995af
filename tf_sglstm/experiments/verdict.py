"""Says in plain sentences whether to use a trained model, why, and what to try next."""

from dataclasses import dataclass
from typing import NamedTuple

from tf_sglstm.captioning.manifest import TOO_FEW, ModelVerdict

FEWEST_PHOTOS = 15  # to judge on
ENOUGH_DESCRIPTIONS = 2000
LEAST_FITTING = 0.7  # the share of a usable model's captions whose fit is over a half
MOST_REPEATING = 0.3  # by how much more often than people it may say a word twice
LEAST_KEPT = 0.2  # the share of descriptions, under which the text itself is the trouble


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


def judge(found: Findings) -> ModelVerdict:
    is_unjudged = found.photos < FEWEST_PHOTOS and not found.unchanged
    fault = "" if is_unjudged else _fault(found)
    opening = "Use this model, and read its captions before you publish them."
    if fault:
        opening = f"Do not use this model: {fault}."
    elif is_unjudged:
        opening = f"This model is used, but {found.photos} {TOO_FEW}. Read its captions."
    learned = f"It learned {found.names:,} of your collection's names"
    names = [f"{learned}{', and no style' * bool(found.unchanged)}."] if found.names else []
    sentences = [opening, *names, found.unchanged, *_figures(found), *found.omissions]
    advice = _advice(found, bool(fault) or is_unjudged)
    return ModelVerdict(use=not fault, why=" ".join(filter(None, [*sentences, advice])))


def _fault(found: Findings) -> str:
    if found.unchanged:
        return "" if found.names else "it learned nothing from your text"
    if found.frequent.low <= 0:
        return "it does not clearly beat giving every photo the most frequent description"
    if found.fitting is not None and found.fitting < LEAST_FITTING:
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
    if (rival := found.built_in) and rival.difference:
        side = "behind" if rival.difference > 0 else "ahead"
        doubt = ", though so few photos cannot rule out chance" * (rival.low < 0 < rival.high)
        sentences.append(f"The built-in model is {abs(rival.difference):.2f} {side}{doubt}.")
    if found.fitting is not None:
        theirs = found.built_in_fitting
        against = "" if theirs is None else f", against {theirs:.0%} of the built-in model's"
        sentences.append(f"By SigLIP's judgement {found.fitting:.0%} of its captions fit{against}.")
    return sentences


def _advice(found: Findings, failed: bool) -> str:
    if not failed:
        return "Next, correct the doubtful captions in sglstm-review."
    if found.photos < FEWEST_PHOTOS:
        return "Add photos, or raise --test_size."
    if found.kept is not None and found.kept < LEAST_KEPT:
        return (
            f"The audit kept {found.kept:.0%} of the descriptions as being about their photos. "
            "Check that text and photos are joined rightly, or write captions in sglstm-review."
        )
    if _built_in_is_better(found) and (found.built_in_fitting or 1) >= LEAST_FITTING:
        return "Run sglstm-caption without --model_dir to use the built-in model."
    if found.unchanged:
        return "Write or approve captions in sglstm-review, and retrain there."
    if found.descriptions < ENOUGH_DESCRIPTIONS:
        return (
            f"It had {found.descriptions:,} usable descriptions, and varied photos need some "
            "thousands. Add described photos, or use a general vision-language model for now."
        )
    if found.fitting is None:
        return "Try --preset=robust with --encoder=siglip, in a new --work_dir."
    return "Read the audit page for noise that it kept, and try a higher --keep_above."
