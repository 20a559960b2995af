"""What a destination is given, and what it says that it did."""

import abc
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from tf_sglstm.captioning.result import UNREVIEWED, Caption
from tf_sglstm.errors import InputError
from tf_sglstm.library.database import Entry
from tf_sglstm.library.files import Scan
from tf_sglstm.library.record import SidecarRecord
from tf_sglstm.photos.exported import KEYWORDS_ONLY, MODEL, REJECTED
from tf_sglstm.text.tokens import sentences

# Of a caption that is published though nobody has read it. The describer's was chosen on validation
# photos, for nine in ten to be true. It would withhold most of the small model's.
LEAST_FIT, DESCRIBERS_LEAST_FIT = 0.5, 0.8
WRITTEN, UPDATED, UNCHANGED, WITHDRAWN = "written", "updated", "unchanged", "withdrawn"
REPLACED_THEIRS = "written in place of a person's text"
THEIRS = "left alone, as a person's text is there"
LEFT_ALONE = "left alone, as the caption is {}"
GIVEN_KEYWORDS = "with keywords only, as the caption is {}"


@dataclass(frozen=True)
class Result:
    """One photo's caption, or why it has none."""

    path: Path
    name: str  # unique among the results of one run
    caption: Caption | InputError
    image_id: int | str = ""
    original_text: str = ""
    scan: Scan | None = None  # of its library
    entry: Entry | None = None


def usual_least_fit(found: Caption) -> float:
    """Returns the fit that this caption needs to be published unread, by default."""
    if not found.describer:
        return LEAST_FIT
    return DESCRIBERS_LEAST_FIT ** max(len(sentences(found.caption)), 1)  # for each sentence


class Policy(NamedTuple):
    """Which captions are published, and with what before them."""

    least_fit: float | None = None  # None is the usual one for the caption's writer.
    prefix: str = ""

    def why_withheld(self, found: Caption) -> str:
        """Returns why a caption is not published, or "" if it is."""
        if found.source == REJECTED:
            return "rejected"
        least_fit = usual_least_fit(found) if self.least_fit is None else self.least_fit
        if found.state == UNREVIEWED and least_fit:
            if found.fit is None:
                return "unreviewed, with no fit to check it by" if found.caption else "missing"
            if found.fit < least_fit:
                return f"unreviewed, with a fit under {least_fit:.2g}"
        return "" if found.caption else "missing"

    def prefixed(self, text: str) -> str:
        """Returns a text with the prefix, unless it is empty or has it already."""
        prefix = self.prefix.strip()
        return f"{prefix} {text}" if prefix and text and not text.startswith(prefix + " ") else text

    def publication(self, found: Caption) -> "Publication":
        """Returns what a photo with this caption should have in a destination."""
        if found.source == REJECTED:
            return Publication()
        keywords = found.branches or found.keywords
        if self.why_withheld(found):
            return Publication(keywords=keywords, source=KEYWORDS_ONLY)
        text, sentence = self.prefixed(found.caption), self.prefixed(found.sentence)
        anonymous = "" if found.source == MODEL else found.anonymous_caption
        return Publication(text, sentence, keywords, found.source, anonymous)


class Publication(NamedTuple):
    """What one photo should have in a destination. With no text, it has no caption of ours."""

    text: str = ""
    sentence: str = ""  # the same for people to read
    keywords: tuple[str, ...] = ()  # each with the levels above it, as "Animals|dog"
    source: str = ""
    anonymous: str = ""  # for a library that takes the caption over from the sidecar


@dataclass
class FileChange:
    """What one sidecar is to become."""

    path: Path
    content: bytes | None  # None deletes it.
    texts: dict[str, str]  # ours, by field. A text file's one field is "".
    keywords: list[str] = field(default_factory=list)  # that are ours
    needs_copy: bool = False  # because a person's text is being replaced


class SidecarFormat(abc.ABC):
    """One kind of file beside the photos."""

    label: str
    extension: str
    replaces: bool  # a person's text too

    def publication(self, policy: Policy, found: Caption) -> Publication:
        """Returns what a photo with this caption should have in this format."""
        return policy.publication(found)

    @abc.abstractmethod
    def plan(self, record: SidecarRecord, wanted: Publication) -> tuple[list[FileChange], str]:
        """Returns what must change, and an outcome, which is "" if there was and is nothing."""


def outcome(was_there: bool, is_there: bool, has_changed: bool) -> str:
    """Returns what became of our text in one destination."""
    if not is_there:
        return WITHDRAWN if was_there else ""
    return WRITTEN if not was_there else UPDATED if has_changed else UNCHANGED
