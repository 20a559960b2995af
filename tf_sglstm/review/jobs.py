"""The app's long jobs, which run in other processes, one at a time."""

import re
import subprocess
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from tf_sglstm.captioning.manifest import BUILT_IN, ModelManifest
from tf_sglstm.captioning.writers.settings import WriterSettings
from tf_sglstm.encoders.identity import SAVED_MODEL
from tf_sglstm.errors import InputError
from tf_sglstm.experiments.rerun import arguments_to_rerun
from tf_sglstm.library import choices, listing, opening
from tf_sglstm.library.corrections import read_reviewed
from tf_sglstm.library.database import Library
from tf_sglstm.photos.library_location import decode_path, encode_path
from tf_sglstm.review.project import Project
from tf_sglstm.review.questions import Questions
from tf_sglstm.storage import atomic, parsing

CAPTIONS = "captions"  # the last stage of every job
ACTIVITIES = "Listing|Captioning|Describing|Judging fit|Encoding"
OVERRUN = 0.25  # A stage that outlasts its estimate is given this share of its time again.
FEWEST_CORRECTIONS = 20  # to retrain on, where there is no other text
# Until a folder has recorded its own times.
FIRST_SECONDS = {"data": 30.0, "model-robust-1": 240.0, "score-robust": 20.0, "report": 20.0}
SECONDS_TO_START, SECONDS_A_PHOTO = 10.0, 0.1


Command = list[str]


class BackgroundJob(NamedTuple):
    """Commands to run one after another."""

    label: str
    commands: Sequence[Command]
    seconds: Mapping[str, float]  # that each stage is expected to take


class Estimate:
    """Follows a job through its stages, by the lines that it logs."""

    def __init__(self, seconds: Mapping[str, float], now: float) -> None:
        self._began, self._to_come = now, dict(seconds)
        self._activity, self._is_timed = "", len(seconds) > 1
        self.enter("", now)

    def enter(self, stage: str, now: float) -> None:
        """Notes that a stage has begun."""
        self._activity = ""
        self._entered, self._due = now, now + self._to_come.pop(stage, 0)

    def read(self, line: str, now: float) -> None:
        """Takes the stage, or the time left in it, from a line of the log."""
        if match := re.match(r"\[\d+/\d+\] ([\w-]+)", line):
            self.enter(match[1], now)
        elif match := re.match(rf"({ACTIVITIES}): (?:.*, ([\d:]+) left)?", line):
            self._activity, self._is_timed = match[1], bool(match[2])
            parts = reversed((match[2] or "0").split(":"))
            self._due = now + sum(int(part) * 60**power for power, part in enumerate(parts))

    def enter_last(self, now: float) -> None:
        """Notes that only the captioning is left."""
        self._to_come = {CAPTIONS: self._to_come.get(CAPTIONS, 0)}
        self.enter(CAPTIONS, now)

    def progress(self, now: float) -> dict[str, Any]:
        """Returns what it is doing and, once those are known, the seconds left and share done."""
        if not self._is_timed:
            return {"activity": self._activity, "seconds_left": None, "done": None}
        in_this_stage = max(self._due - now, OVERRUN * (now - self._entered), 1)
        left = in_this_stage + sum(self._to_come.values())
        done = (now - self._began) / (now - self._began + left)
        return {"activity": self._activity, "seconds_left": left, "done": done}


class Jobs:
    """Runs one job at a time, and keeps at most one waiting."""

    def __init__(self) -> None:
        self.questions = Questions()  # They wait for no job.
        self._lock = threading.Lock()
        self._process: subprocess.Popen[str] | None = None
        self._label, self._state, self._last_line = "", "idle", ""
        self._estimate = Estimate({}, time.monotonic())
        self._waiting: BackgroundJob | None = None
        self._cancelled, self._ended, self._is_captioning = False, 0, False

    def status(self) -> dict[str, Any]:
        """The state is idle, running, finished, cancelled or failed. `ended` counts the jobs."""
        error = self._last_line if self._state == "failed" else ""
        known = {"label": self._label, "state": self._state, "error": error, "ended": self._ended}
        return known | self._estimate.progress(time.monotonic())

    def start(self, job: BackgroundJob, may_wait: bool = False) -> None:
        """Starts a job. During training it is refused, unless it `may_wait`.

        Captioning can take days, and every job ends with it. So it gives way, and goes on later.
        """
        with self._lock:
            if self._state != "running":
                return self._begin(job)
            if not (may_wait or self._is_captioning):
                raise InputError(f"{self._label} is still running. Wait for it, or cancel it.")
            if not (may_wait and self._waiting):
                self._waiting = job
            if self._is_captioning:
                self._stop()

    def cancel(self) -> None:
        """The commands save their work when asked to stop, so a later job carries on."""
        with self._lock:
            self._waiting = None
            self._stop()

    def _stop(self) -> None:
        if self._process and not self._cancelled:
            self._process.terminate()
        self._cancelled = True

    def _begin(self, job: BackgroundJob) -> None:
        self._label, self._state, self._cancelled = job.label, "running", False
        self._is_captioning = len(job.commands) == 1
        self._estimate = Estimate(job.seconds, time.monotonic())
        threading.Thread(target=self._run, args=[job.commands], daemon=True).start()

    def _run(self, commands: Sequence[Command]) -> None:
        try:
            if succeeded := all(map(self._succeeds, commands[:-1])):
                self._estimate.enter_last(time.monotonic())
                with self._lock:
                    self._is_captioning = True
                    self._cancelled |= bool(self._waiting)  # That job will do the captioning.
                succeeded = self._succeeds(commands[-1])
        except OSError as error:
            succeeded, self._last_line = False, f"Error: {error.filename}: {error.strerror}."
        with self._lock:
            self._ended += 1
            job, self._waiting = self._waiting, None
            if job and (succeeded or self._cancelled):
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
                command,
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


def captioning(project: Project) -> BackgroundJob:
    """Returns the job that looks for new photos, and captions them."""
    return BackgroundJob(
        "Captioning", [_review(project, "--refresh_only")], {CAPTIONS: SECONDS_TO_START}
    )


def naming(project: Project) -> BackgroundJob:
    """Returns the job that lets the captions follow a change of names."""
    return captioning(project)._replace(label="Naming")


def asking(project: Project, writer: WriterSettings, step: str) -> Command:
    """Returns the command that asks the writer the question of one step of the history."""
    given = (f"--{name}={value}" for name, value in writer.changed().items())
    return _review(project, f"--answer={step}", *given)


def retraining(project: Project, library: Library) -> BackgroundJob:
    """Returns the job that trains on the corrections, and captions the photos again."""
    if project.is_experiment:
        moved_to = project.photo_folder if project.settings.image_dir else None
        arguments = arguments_to_rerun(project.work, moved_to)
    else:
        arguments = _continue_the_model(project, library)
    seconds = {}
    for path in (project.work.path / "stages").glob("*.json"):
        with parsing.fields_of(path):
            seconds[path.stem] = float(parsing.read_json(path).get("seconds") or 0)
    # A run that had nothing to learn was quick, and says nothing of one that has.
    seconds |= {n: s for n, s in FIRST_SECONDS.items() if not seconds or seconds.get(n, s) < s / 10}
    seconds[CAPTIONS] = SECONDS_TO_START + SECONDS_A_PHOTO * listing.count(library)
    commands = [_command("experiment", *arguments), _review(project, "--refresh_only")]
    return BackgroundJob("Retraining", commands, seconds)


def _review(project: Project, *more: str) -> Command:
    """It does not repeat what a plain folder's library remembers, as that may have changed."""
    given = project.settings.changed()
    names = [name for name in given if project.is_experiment or name not in choices.REMEMBERED]
    values = ((n, each) for n in names for each in (given[n] if n == "exclude" else [given[n]]))
    place = (
        f"--work_dir={project.work.path}" if project.is_experiment else str(project.photo_folder)
    )
    return _command("review", *(f"--{n}={v}" for n, v in values), *more, place)


def _continue_the_model(project: Project, library: Library) -> list[str]:
    """Every correction is trained on, so none is held out to judge by."""
    work = project.work.path
    if opening.is_experiment(work):
        raise InputError(
            f"These photos have an experiment. Retrain in sglstm-review --work_dir={work}."
        )
    settled = read_reviewed(project.photo_folder, work, project.settings.exclude).corrections
    if len(settled) < FEWEST_CORRECTIONS:
        raise InputError(
            f"Retraining needs {FEWEST_CORRECTIONS} approved or edited captions, and there are "
            f"{len(settled)}."
        )
    rows = ({"image": name, "text": correction.text} for name, correction in settled.items())
    atomic.write_json_lines(work / opening.RETRAINING, rows)
    first = _first_model(project, library)
    encoder = ModelManifest.load(first).encoder
    values = {
        "annotations": work / opening.RETRAINING,
        "image_dir": project.photo_folder,
        "work_dir": work,
        "pre_trained_model_path": first,
        "encoder": project.settings.encoder if encoder.name == SAVED_MODEL else encoder.name,
        "encoder_weights": choices.remembered(library).get("encoder_weights", ""),
        "image_size": encoder.image_size,
        "keep_above": 1e-6,
        "val_size": 1,
        "test_size": 1,
    }
    flags = ["--preset=robust", "--nowordnet_filter", "--nobuilt_in"]
    return [*flags, *(f"--{name}={value}" for name, value in values.items())]


def _first_model(project: Project, library: Library) -> Path:
    """Each retraining starts from the model that there was before the first."""
    if not (model := project.model_dir(library)).is_relative_to(project.work.models):
        library.set_setting(
            "retrained from", model != BUILT_IN and encode_path(model, library.root)
        )
    ways = library.setting("retrained from")
    return decode_path(ways, library.root) if ways else BUILT_IN


def _command(name: str, *arguments: str) -> Command:
    """-P keeps Python from importing what lies in the current folder, which may be the photos'."""
    return [sys.executable, "-P", "-m", f"tf_sglstm.bin.{name}", *arguments]
