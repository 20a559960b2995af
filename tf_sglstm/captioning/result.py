"""What a captioner gives for one photo."""

import dataclasses
import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from tf_sglstm.decoding.candidate import Candidate
from tf_sglstm.photos.exported import APPROVED, MODEL, REJECTED, TYPED
from tf_sglstm.text.tokens import as_sentence

STATES = {APPROVED: "approved", TYPED: "edited", REJECTED: "rejected"}  # by source
UNREVIEWED = "unreviewed"


@dataclass(frozen=True)
class Caption:
    """One photo's caption. `candidates` is its n-best list, best first."""

    caption: str
    score: float
    candidates: tuple[Candidate, ...] = ()
    guiding_text: str | None = None
    fit: float | None = None  # the chance that all of it is true, where that can be judged
    keywords: tuple[str, ...] = ()  # the concepts that the detector is confident of
    writer: str = ""  # the model on a server that wrote it, if one did
    source: str = MODEL  # or replaced, approved, typed or rejected
    anonymous_caption: str = ""  # without the names from the photo's metadata, if it has any
    branches: tuple[str, ...] = ()  # of the keywords in a user's tree, as "Animals|Pets|dog"
    writing: str = ""  # the text that can be read in the photo
    doubtful: tuple[str, ...] = ()  # its phrases that may well be false
    describer: str = ""  # the describer's name, if that wrote it
    subject: str = ""  # the exact words that --subject put into it

    @property
    def state(self) -> str:
        """What review has made of it: unreviewed, approved, edited or rejected."""
        return STATES.get(self.source, UNREVIEWED)

    @property
    def sentence(self) -> str:
        """The caption for people to read. A model of whole words writes no capitals."""
        is_final = self.source != MODEL or self.writer or self.describer or self.subject
        return self.caption if is_final else as_sentence(self.caption)

    def emptied_below(self, min_fit: float) -> "Caption":
        """Returns it with no text if its fit is too low. The candidates keep theirs."""
        doubtful = self.fit is not None and self.fit < min_fit
        return dataclasses.replace(self, caption="") if doubtful else self

    def reworded(self, change: Callable[[str], str]) -> "Caption":
        """Returns it with each sentence changed. Candidates that become alike are merged."""
        candidates: dict[str, Candidate] = {}
        for each in self.candidates:
            text = each.caption and change(each.caption)
            candidates.setdefault(text, dataclasses.replace(each, caption=text))
        caption = self.caption and change(self.caption)
        return dataclasses.replace(
            self,
            caption=caption,
            candidates=tuple(candidates.values()),
            anonymous_caption=self.anonymous_caption and change(self.anonymous_caption),
            doubtful=tuple(phrase for phrase in self.doubtful if phrase in caption),
        )

    def to_bytes(self) -> bytes:
        """Returns all of it, to be stored."""
        return json.dumps(self, default=vars).encode()

    @classmethod
    def from_bytes(cls, content: bytes) -> "Caption":
        """Reads what `to_bytes` gave."""
        fields = json.loads(content)
        candidates = tuple(
            Candidate(**own | {"concepts": own["concepts"] and tuple(own["concepts"])})
            for own in fields["candidates"]
        )
        lists = {n: tuple(fields.get(n, ())) for n in ("keywords", "branches", "doubtful")}
        return cls(**fields | lists | {"candidates": candidates})

    def to_json(self, image_id: int | str, file_name: str, n_best: bool) -> dict[str, Any]:
        """Returns it as a row of a COCO results list."""
        row = {"image_id": image_id, "caption": self.caption, "file_name": file_name}
        row["score"] = self.score  # type: ignore[assignment]
        extra: dict[str, Any] = self.candidates[0].to_json() if self.candidates else {}
        extra["caption"] = self.caption
        if self.fit is not None:
            extra["fit"] = round(self.fit, 4)
        if self.doubtful:
            extra["doubtful"] = list(self.doubtful)
        if self.keywords:
            extra["keywords"] = list(self.keywords)
        if self.writer:
            extra["writer"] = self.writer
        if self.guiding_text is not None:
            extra["guiding_text"] = self.guiding_text
        if n_best:
            extra["candidates"] = [candidate.to_json() for candidate in self.candidates]
        return row | extra
