"""Stages that run only when their settings, or the stages before them, have changed."""

import gc
import shutil
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from absl import logging

from tf_sglstm import files, locks


@dataclass(frozen=True)
class Stage:
    name: str
    settings: Any  # all that decides the result, as JSON can hold it
    needs: Sequence[str]
    outputs: Sequence[Path]
    # It may return a stamp of its result. Later stages then stand if the result is the same.
    build: Callable[[], str | None]
    # When these rise, the stage carries on from what it has. 0 is no limit.
    limits: Mapping[str, int] = field(default_factory=dict)
    # A folder that cannot be carried over to other settings.
    scratch: Path | None = None


class Ledger:
    """What each stage of a work folder was last built from."""

    def __init__(self, work_dir: Path) -> None:
        self._folder = work_dir / "stages"
        self._stamps: dict[str, str] = {}

    def _state(self, stage: Stage) -> dict[str, Any]:
        path = self._folder / f"{stage.name}.json"
        if not path.exists():
            return {"inputs": "", "limits": {}, "stamp": ""}
        with files.fields_of(path):
            state = files.read_json(path)
            return {name: state[name] for name in ("inputs", "limits", "stamp")}

    def _inputs(self, stage: Stage) -> str:
        return files.digest([stage.settings, [self._stamps.get(name) for name in stage.needs]])

    def is_done(self, stage: Stage) -> bool:
        """Ask in the order of the stages."""
        state = self._state(stage)
        same = state["inputs"] == self._inputs(stage) and state["limits"] == stage.limits
        if done := bool(same and state["stamp"] and all(map(Path.exists, stage.outputs))):
            self._stamps[stage.name] = state["stamp"]
        return done

    def build(self, stage: Stage) -> None:
        old, inputs, started = self._state(stage), self._inputs(stage), time.monotonic()
        lowered = any(
            new and not 0 < old["limits"].get(name, new) <= new
            for name, new in stage.limits.items()
        )
        if stage.scratch and stage.scratch.exists() and (old["inputs"] != inputs or lowered):
            self._record(stage, "", "")
            _discard(stage.scratch)
        self._record(stage, inputs, "")
        self._stamps[stage.name] = stage.build() or files.digest([inputs, stage.limits])
        self._record(stage, inputs, self._stamps[stage.name], round(time.monotonic() - started, 1))
        gc.collect()  # TensorFlow's graphs hold cycles.

    def _record(self, stage: Stage, inputs: str, stamp: str, seconds: float | None = None) -> None:
        state = {"inputs": inputs, "limits": stage.limits, "stamp": stamp, "seconds": seconds}
        files.write_json(self._folder / f"{stage.name}.json", state)


def _discard(model_dir: Path) -> None:
    """Moved aside first, so that a kill cannot leave half a model under its name."""
    aside = model_dir.with_name(".discarded")
    shutil.rmtree(aside, ignore_errors=True)
    with locks.claim(model_dir, "model"):
        model_dir.rename(aside)
    shutil.rmtree(aside)


def list_stages(stages: Sequence[Stage], work_dir: Path) -> Iterator[tuple[str, bool]]:
    ledger = Ledger(work_dir)
    return ((stage.name, ledger.is_done(stage)) for stage in stages)


def run_stages(stages: Sequence[Stage], work_dir: Path) -> None:
    ledger = Ledger(work_dir)
    for number, stage in enumerate(stages, 1):
        done = ledger.is_done(stage)
        logging.info("[%d/%d] %s%s", number, len(stages), stage.name, ": skipped, unchanged" * done)
        if not done:
            ledger.build(stage)
