"""Runs a command in its own process, forked from one that has already imported TensorFlow."""

import multiprocessing
import os
import subprocess
import sys
import tempfile
from pathlib import Path

CONTEXT = multiprocessing.get_context("forkserver")
CONTEXT.set_forkserver_preload(["tf_sglstm.training.run", "tf_sglstm.experiments.report"])


class Forked:
    """As much of `subprocess.Popen` as the tests use. `start` is a command's name, or a program."""

    def __init__(self, start, *arguments, **environment):
        self._folder = tempfile.TemporaryDirectory()
        self._outputs = [Path(self._folder.name, name) for name in ("out", "err")]
        for path in self._outputs:
            path.touch()
        program = f"from tf_sglstm.bin.{start} import main; main()" if start.isalpha() else start
        given = (program, list(map(str, arguments)), os.environ | environment, self._outputs)
        self._process = CONTEXT.Process(target=_run, args=given)
        self._process.start()

    @property
    def returncode(self):
        return self._process.exitcode

    def poll(self):
        return self.returncode

    def send_signal(self, number):
        os.kill(self._process.pid, number)

    def kill(self):
        self._process.kill()

    def communicate(self, timeout):
        self._process.join(timeout)
        if self.returncode is None:
            raise subprocess.TimeoutExpired("the command", timeout)
        return [path.read_text() for path in self._outputs]


def _run(program, arguments, environment, outputs):
    os.environ.update(environment)
    for descriptor, path in enumerate(outputs, 1):
        os.dup2(os.open(path, os.O_WRONLY), descriptor)
    sys.argv = ["command", *arguments]
    exec(program, {})
