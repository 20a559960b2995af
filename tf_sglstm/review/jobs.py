"""Runs long work in other processes, one job at a time, and estimates the time that it has left."""

import re
import subprocess
import threading
import time
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from tf_sglstm.errors import InputError

CAPTIONS = "captions"  # the last stage of every job
OVERRUN = 0.25  # A stage that outlasts its estimate is given this share of its time again.


class Command(NamedTuple):
    arguments: list[str]
    folder: str  # to run in


class Job(NamedTuple):
    label: str
    commands: Sequence[Command]
    seconds: Mapping[str, float]  # that each stage is expected to take


class Estimate:
    """Follows a job through its stages, by the lines that it logs."""

    def __init__(self, seconds: Mapping[str, float], now: float) -> None:
        self._began, self._to_come = now, dict(seconds)
        self.enter("", now)

    def enter(self, stage: str, now: float) -> None:
        self._entered, self._due = now, now + self._to_come.pop(stage, 0)

    def read(self, line: str, now: float) -> None:
        if match := re.match(r"\[\d+/\d+\] ([\w-]+)", line):
            self.enter(match[1], now)
        elif match := re.match(r"(?:Captioning|Judging fit|Encoding).*, ([\d:]+) left", line):
            parts = reversed(match[1].split(":"))
            self._due = now + sum(int(part) * 60**power for power, part in enumerate(parts))

    def enter_last(self, now: float) -> None:
        self._to_come = {CAPTIONS: self._to_come.get(CAPTIONS, 0)}
        self.enter(CAPTIONS, now)

    def progress(self, now: float) -> dict[str, float]:
        left = max(self._due - now, OVERRUN * (now - self._entered), 1) + sum(
            self._to_come.values()
        )
        return {"seconds_left": left, "done": (now - self._began) / (now - self._began + left)}


class Jobs:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[str] | None = None
        self._label, self._state, self._last_line = "", "idle", ""
        self._estimate = Estimate({}, time.monotonic())
        self._waiting: Job | None = None
        self._cancelled, self._ended = False, 0

    def status(self) -> dict[str, Any]:
        """The state is idle, running, finished, cancelled or failed. `ended` counts the jobs."""
        error = self._last_line if self._state == "failed" else ""
        known = {"label": self._label, "state": self._state, "error": error, "ended": self._ended}
        return known | self._estimate.progress(time.monotonic())

    def start(self, job: Job, may_wait: bool = False) -> None:
        with self._lock:
            if self._state == "running":
                if not may_wait:
                    raise InputError(f"{self._label} is still running. Wait for it, or cancel it.")
                self._waiting = job
            else:
                self._begin(job)

    def cancel(self) -> None:
        """The commands save their work when asked to stop, so a later job carries on."""
        with self._lock:
            self._cancelled, self._waiting = True, None
            if self._process:
                self._process.terminate()

    def _begin(self, job: Job) -> None:
        self._label, self._state, self._cancelled = job.label, "running", False
        self._estimate = Estimate(job.seconds, time.monotonic())
        threading.Thread(target=self._run, args=[job.commands], daemon=True).start()

    def _run(self, commands: Sequence[Command]) -> None:
        try:
            if succeeded := all(map(self._succeeds, commands[:-1])):
                self._estimate.enter_last(time.monotonic())
                succeeded = self._succeeds(commands[-1])
        except OSError as error:
            succeeded, self._last_line = False, f"Error: {error.filename}: {error.strerror}."
        with self._lock:
            self._ended += 1
            job, self._waiting = self._waiting, None
            if job and succeeded:
                self._begin(job)
            else:
                self._state = (
                    "finished" if succeeded else "cancelled" if self._cancelled else "failed"
                )

    def _succeeds(self, command: Command) -> bool:
        with self._lock:
            if self._cancelled:
                return False
            self._process = process = subprocess.Popen(
                command.arguments,
                cwd=command.folder,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                text=True,
                errors="replace",
            )
        with process:
            for line in process.stderr or []:
                self._last_line = line.strip()
                self._estimate.read(line, time.monotonic())
        return process.returncode == 0
