"""Stages that run only when their settings, or the stages before them, have changed."""

import gc
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from absl import logging

from tf_sglstm.experiments import model_versions
from tf_sglstm.storage import atomic, hashing, parsing


@dataclass(frozen=True)
class Stage:
    name: str
    settings: Any  # all that decides the result, as JSON can hold it
    needs: Sequence[str]
    outputs: Sequence[Path]
    # It may return a stamp of its result. Later stages then stand if the result is the same.
    # A model's stage is given the folder to build in.
    build: Callable[..., str | None]
    # When these rise, the stage carries on from what it has. 0 is no limit.
    limits: Mapping[str, int] = field(default_factory=dict)
    model_dir: Path | None = None
    # Runs whether the stage was built or skipped.
    finish: Callable[[], None] = lambda: None
    # What `settings` would have been in format version 1, if that could have built the same.
    format_1_settings: Any = None


class Ledger:
    """What each stage of a work folder was last built from."""

    def __init__(self, work_dir: Path) -> None:
        self._folder = work_dir / "stages"
        self._stamps: dict[str, str] = {}

    def _state(self, stage: Stage) -> dict[str, Any]:
        path = self._folder / f"{stage.name}.json"
        if not path.exists():
            return {"inputs": "", "limits": {}, "stamp": ""}
        with parsing.fields_of(path):
            stored = parsing.read_json(path)
            state = {"limits": dict(stored["limits"]), "stamp": stored["stamp"]}
            inputs = stored["inputs"]
        if stage.format_1_settings is not None and inputs == self._inputs(
            stage, stage.format_1_settings
        ):
            inputs = self._inputs(stage, stage.settings)
        return state | {"inputs": inputs}

    def _inputs(self, stage: Stage, settings: Any) -> str:
        return hashing.digest([settings, [self._stamps.get(name) for name in stage.needs]])

    def is_done(self, stage: Stage) -> bool:
        """Ask in the order of the stages."""
        state = self._state(stage)
        same = (state["inputs"], state["limits"]) == (
            self._inputs(stage, stage.settings),
            stage.limits,
        )
        if done := bool(same and state["stamp"] and all(map(Path.exists, stage.outputs))):
            self._stamps[stage.name] = state["stamp"]
        return done

    def build(self, stage: Stage) -> None:
        inputs, started = self._inputs(stage, stage.settings), time.monotonic()
        stamp = hashing.digest([inputs, stage.limits])
        if stage.model_dir:
            self._build_model(stage, stage.model_dir, inputs, stamp)
        else:
            self._record(stage, inputs, "")
            stamp = stage.build() or stamp
        self._stamps[stage.name] = stamp
        self._record(stage, inputs, stamp, round(time.monotonic() - started, 1))
        gc.collect()  # TensorFlow's graphs hold cycles.

    def _build_model(self, stage: Stage, folder: Path, inputs: str, stamp: str) -> None:
        """A changed run is built beside the old one, which stands until that has succeeded."""
        old, beside = self._state(stage), model_versions.beside(folder, stamp)
        lowered = any(
            new and not 0 < old["limits"].get(name, new) <= new
            for name, new in stage.limits.items()
        )
        changed = old["inputs"] != inputs or lowered
        if not beside.exists() and not (changed and folder.exists()):
            self._record(stage, inputs, "")
            stage.build(folder)
            return
        try:
            stage.build(beside)
        finally:
            model_versions.remove_if_empty(beside)
        self._record(stage, inputs, "")
        model_versions.promote(beside, folder, hashing.digest([old["inputs"], old["limits"]]))

    def _record(self, stage: Stage, inputs: str, stamp: str, seconds: float | None = None) -> None:
        state = {"inputs": inputs, "limits": stage.limits, "stamp": stamp, "seconds": seconds}
        atomic.write_json(self._folder / f"{stage.name}.json", state)


def list_stages(stages: Sequence[Stage], work_dir: Path) -> Iterator[tuple[str, bool]]:
    ledger = Ledger(work_dir)
    return ((stage.name, ledger.is_done(stage)) for stage in stages)


def run_stages(
    stages: Sequence[Stage], work_dir: Path, start: int = 0, stop: int | None = None
) -> None:
    """The stages before `start` have just been run, and are not announced again."""
    ledger = Ledger(work_dir)
    for number, stage in enumerate(stages[:stop], 1):
        done = ledger.is_done(stage)
        if number > start:
            note = ": skipped, unchanged" if done else ""
            logging.info("[%d/%d] %s%s", number, len(stages), stage.name, note)
        if not done:
            ledger.build(stage)
        stage.finish()
