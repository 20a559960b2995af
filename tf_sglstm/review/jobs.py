"""Runs long work in other processes, one job at a time, and keeps its latest messages."""

import collections
import subprocess
import threading
from collections.abc import Sequence
from typing import Any, NamedTuple

from tf_sglstm.errors import InputError


class Command(NamedTuple):
    arguments: list[str]
    folder: str  # to run in


class Jobs:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[str] | None = None
        self._label, self._state = "", "idle"
        self._lines: collections.deque[str] = collections.deque(maxlen=6)
        self._cancelled = False

    def status(self) -> dict[str, Any]:
        """The state is idle, running, finished, cancelled or failed."""
        return {"label": self._label, "state": self._state, "lines": list(self._lines)}

    def start(self, label: str, commands: Sequence[Command]) -> None:
        with self._lock:
            if self._state == "running":
                raise InputError(f"{self._label} is still running. Wait for it, or cancel it.")
            self._label, self._state, self._cancelled = label, "running", False
            self._lines.clear()
        threading.Thread(target=self._run, args=[commands], daemon=True).start()

    def cancel(self) -> None:
        """The commands save their work when asked to stop, so a later job carries on."""
        with self._lock:
            self._cancelled = True
            if self._process:
                self._process.terminate()

    def _run(self, commands: Sequence[Command]) -> None:
        try:
            succeeded = all(map(self._succeeds, commands))
        except OSError as error:
            succeeded = False
            self._lines.append(f"Error: {error}")
        self._state = "finished" if succeeded else "cancelled" if self._cancelled else "failed"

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
                self._lines.append(line.rstrip())
        return process.returncode == 0
