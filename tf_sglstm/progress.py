"""Shows how far a long stage is: a bar on a terminal, and a line now and then in a log."""

import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

from absl import logging
from tqdm import tqdm

Item = TypeVar("Item")
SECONDS_BETWEEN_LINES = 15.0
ALSO_IN_BAR = "also_in_bar"  # marks a log record that a terminal need not show


class ProgressBar:
    def __init__(self, label: str, total: int, unit: str, done: int = 0) -> None:
        self._label, self._total, self._unit = label, total, unit
        self._first = self._done = done
        self._began = self._logged = time.monotonic()
        self._note = ""
        self._bar = tqdm(
            None, label, total, False, unit=f" {unit}", initial=done, disable=None, delay=1
        )

    def __enter__(self) -> "ProgressBar":
        return self

    def __exit__(self, *_: object) -> None:
        self._bar.close()

    def note(self, text: str) -> None:
        self._note = f", {text}" if text else ""
        self._bar.set_postfix_str(text, refresh=False)

    def advance(self, count: int = 1) -> None:
        self._bar.update(count)
        self._done, now = self._done + count, time.monotonic()
        if count and now - self._logged >= SECONDS_BETWEEN_LINES:
            self._logged, rate = now, (self._done - self._first) / (now - self._began)
            left = tqdm.format_interval((self._total - self._done) / rate)
            logging.info(
                f"{self._label}: {self._done:,} of {self._total:,} {self._unit}, "
                f"{rate:,.1f} a second, {left} left{self._note}",
                extra={ALSO_IN_BAR: True},
            )


def duration(seconds: float) -> str:
    """Returns "12 minutes", "5 hours" or "3 days"."""
    units = (("days", 86_400), ("hours", 3600), ("minutes", 60), ("seconds", 1))
    name, length = next((unit for unit in units if seconds >= 2 * unit[1]), units[-1])
    return f"{seconds / length:.0f} {name}"


def counted(items: Iterable[Item], label: str, total: int, unit: str) -> Iterator[Item]:
    with ProgressBar(label, total, unit) as bar:
        for item in items:
            yield item
            bar.advance()
