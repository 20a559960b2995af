"""Asks the writer about single photos. A server may hang, so each question has its own process."""

import subprocess
import threading
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

from tf_sglstm.captioning.pure_captioner import Request
from tf_sglstm.captioning.writers.settings import WriterSettings
from tf_sglstm.errors import InputError
from tf_sglstm.library import decisions, files, history, index
from tf_sglstm.library.run import Run
from tf_sglstm.review.project import Project


@dataclass
class Question:
    """One that is waiting for its answer, or that has failed."""

    photo: str
    began: float = field(default_factory=time.monotonic)
    process: "subprocess.Popen[str] | None" = None
    error: str = ""


class Questions:
    """They are put one after another, and each is known by its step in the history."""

    def __init__(self) -> None:
        self._lock, self._turns = threading.Lock(), ThreadPoolExecutor(1)
        self._open: dict[str, Question] = {}

    def status(self) -> list[dict[str, Any]]:
        """Returns the questions that have no answer."""
        with self._lock:
            return [
                {"step": step, "photo": each.photo, "error": each.error}
                | {"seconds": time.monotonic() - each.began}
                for step, each in self._open.items()
            ]

    def is_waiting(self, photo: str) -> bool:
        """True if the answer about this photo may yet come."""
        return any(each["photo"] == photo and not each["error"] for each in self.status())

    def ask(self, step: str, photo: str, command: Sequence[str]) -> None:
        """Runs the command in its turn. It takes the place of a failed question about the photo."""
        with self._lock:
            self._open = {key: each for key, each in self._open.items() if each.photo != photo}
            self._open[step] = Question(photo)
        self._turns.submit(self._run, step, command)

    def cancel(self, step: str) -> None:
        """Withdraws a question, or forgets that it failed."""
        with self._lock:
            if (question := self._open.pop(step, None)) and question.process:
                question.process.kill()

    def cancel_all(self) -> None:
        """Leaves no process behind."""
        for each in reversed(self.status()):
            self.cancel(each["step"])

    def _run(self, step: str, command: Sequence[str]) -> None:
        with self._lock:
            if not (question := self._open.get(step)):
                return
            try:
                question.process = process = subprocess.Popen(
                    command,
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.PIPE,
                    text=True,
                    errors="replace",
                )
            except OSError as error:
                question.error = f"The writer cannot be asked: {error.strerror}."
                return
        last_line = process.communicate()[1].strip().rpartition("\n")[2]
        with self._lock:
            if process.returncode:
                question.error = last_line.removeprefix("Error: ") or "It stopped with no answer."
            else:
                self._open.pop(step, None)


def answer(project: Project, writer: WriterSettings, step: str) -> None:
    """Asks about the photo of a step that `decisions.ask_writer` made, and stores the answer."""
    library = project.library()
    photo = next(iter(history.photos_of(library, step, ["answers"])), "")
    known = index.entry_showing(library, photo)
    [entry] = files.Scan(library).sync([library.path_of(known.name)]) if known else [None]
    if not entry or entry.photo != photo:
        raise InputError("The photo is no longer there.")
    # A person has asked, so it goes to the writer whatever its fit, and waits for no describer.
    given = writer.changed() | {"writer_below": 1.0, "fast": True}
    run = Run(library, project.unremembered_choices(library) | given)
    request = Request(library.path_of(entry.name), run.text_of(entry) if run.uses_text else None)
    [found] = run.captioner.caption(run.task([request]))
    if isinstance(found, InputError) or not (found.caption and found.writer):
        raise InputError(f"{writer.writer_model} gave no caption of {entry.name}.")
    decisions.store_answer(library, step, photo, found)
