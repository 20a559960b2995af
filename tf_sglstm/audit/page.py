"""The page on which a person reads verdicts and overrules them."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from scipy import special

from tf_sglstm.audit.verdicts import ALBUM, CANNOT_TELL, DOES_NOT_FIT, FITS, Verdict
from tf_sglstm.data.folder import DataFolder
from tf_sglstm.encoders.photos import thumbnail
from tf_sglstm.storage import hashing
from tf_sglstm.storage.pages import write_page

SHOWN = 48  # in each section


def summary(verdicts: Sequence[Verdict]) -> str:
    kept = sum(verdict.keep for verdict in verdicts)
    counts = Counter(verdict.verdict for verdict in verdicts)
    return (
        f"Kept {kept:,} of {len(verdicts):,} descriptions ({kept / max(1, len(verdicts)):.0%}). "
        f"{counts[FITS]:,} fit, {counts[DOES_NOT_FIT]:,} do not, and of {counts[CANNOT_TELL]:,} "
        "the audit cannot tell."
    )


def write_audit_page(
    path: Path,
    verdicts: Sequence[Verdict],
    data: DataFolder,
    keep_above: float,
    output: Path,
    outside_too: bool = False,
) -> None:
    threshold, count = special.logit(keep_above), min(SHOWN, len(verdicts) // 4 + 1)
    albums = {v.description.spaced: v for v in verdicts if v.repeats >= ALBUM}
    blurbs = sorted(albums.values(), key=lambda v: -v.repeats)[:count]
    rest = [v for v in verdicts if v.description.spaced not in albums]
    rest.sort(key=lambda v: abs(v.score - threshold))
    borderline, rest = rest[:count], sorted(rest[count:], key=lambda v: -v.score)
    sections = {
        "Borderline": borderline,
        "Best": rest[:count],
        "Worst": rest[count:][::-1][:count],
        "Album blurbs": blurbs,
    }
    cards = {
        title: [(thumbnail(data.path_to_show(v.photo, outside_too)), v.to_json()) for v in chosen]
        for title, chosen in sections.items()
    }
    values = {"name": data.path.resolve().name, "output": output.name, "summary": summary(verdicts)}
    write_page(
        path,
        "audit.html",
        sections=cards,
        total=len(verdicts),
        folder=hashing.digest(str(data.path.resolve())),
        **values,
    )
