"""What every binary does around its work: help, logging, quiet start-up and exit codes."""

import atexit
import contextlib
import dataclasses
import faulthandler
import gc
import io
import logging
import os
import signal
import sqlite3
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from absl import app
from absl import logging as absl_logging

from tf_sglstm import __version__
from tf_sglstm.bin import flags
from tf_sglstm.devices import expects_gpu
from tf_sglstm.errors import InputError
from tf_sglstm.options import Settings
from tf_sglstm.progress import ALSO_IN_BAR

EVERY_COMMAND = ("preset", "ses_threads")
SHORTHANDS = {"model_dir": ("model_root", "model_name"), "annotations": ("anno_files_path",)}


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return ("Warning: " if record.levelno >= logging.WARNING else "") + record.getMessage()


def run(
    work: Callable[..., int | None],
    doc: str | None,
    names: Sequence[str],
    groups: Sequence[type[Settings]] = (),
    positional: bool = False,
    preset: Callable[[], str] | None = None,
) -> None:
    """Parses the flags, calls `work`, and exits with the code that it returns, or with an error.

    `names` and `groups` are the flags that the command uses. `preset` gives the preset to use
    where the flags name none.
    """

    def parse(argv: list[str]) -> list[str]:
        if {"-h", "-help", "--help", "--helpshort", "--helpfull"} & set(argv[1:]):
            print(flags.usage(doc or "", names, groups))
            sys.exit(0)
        if "--version" in argv[1:]:
            print(f"tf_sglstm {__version__}")
            sys.exit(0)
        rest = flags.parse(argv[1:])
        if preset and not flags.FLAGS.preset:
            rest = flags.parse([f"--preset={preset()}", *argv[1:]])
        if rest and not positional:
            raise InputError(f"Unexpected argument {rest[0]!r}. See --help.")
        for group in groups:
            flags.read(group)
        if flags.FLAGS.ses_threads > 0:
            os.environ["TF_NUM_INTRAOP_THREADS"] = str(min(flags.FLAGS.ses_threads, 1024))
        return rest

    def main(rest: list[str]) -> int | None:
        with _native_noise_hidden():
            _set_up_logging()
            _refuse_unused_flags(names, groups)
            flags.COMMAND[0] = Path(work.__code__.co_filename).stem
            flags.OUTPUTS.clear()
            try:
                return work(rest) if positional else work()
            finally:
                flags.remember_outputs()

    # Python's collector would spend two seconds on TensorFlow's modules, at import and at exit.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    signal.signal(signal.SIGTERM, _interrupt)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for a terminal that is not UTF-8
    try:
        app.run(main, flags_parser=parse)
    except InputError as error:
        sys.exit(f"Error: {error}")
    except BrokenPipeError:  # as in `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(128 + signal.SIGPIPE)
    except OSError as error:
        sys.exit(
            f"Error: {error.filename}: {error.strerror}." if error.filename else f"Error: {error}"
        )
    except sqlite3.Error as error:  # A database that has a name gives an InputError.
        sys.exit(f"Error: a temporary file: {error}. TMPDIR names the folder for those.")
    except MemoryError:
        sys.exit("Error: out of memory.")
    except KeyboardInterrupt as stop:
        print("Stopped.", file=sys.stderr)
        sys.exit(128 + (stop.args[0] if stop.args else signal.SIGINT))


def _refuse_unused_flags(names: Sequence[str], groups: Sequence[type[Settings]]) -> None:
    """A flagfile may serve several commands, so only the command line counts."""
    used = {*names, *EVERY_COMMAND, *(f.name for g in groups for f in dataclasses.fields(g))}
    for name, others in SHORTHANDS.items():
        if name in used:
            used.update(others)
    if unused := [f"--{name}" for name in flags.typed(sys.argv[1:]) if name not in used]:
        raise InputError(f"This command does not use {', '.join(unused)}. See --help.")


def _interrupt(number: int, _: object) -> None:
    raise KeyboardInterrupt(number)


def _set_up_logging() -> None:
    """Shows this package's messages, and other libraries' only under SGLSTM_DEBUG."""
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter())
    if sys.stderr.isatty():
        handler.addFilter(lambda record: not hasattr(record, ALSO_IN_BAR))
    logging.root.handlers = [handler]
    logging.raiseExceptions = False
    absl_logging.set_verbosity(absl_logging.INFO)
    if not os.environ.get("SGLSTM_DEBUG"):
        handler.addFilter(_is_ours)
        os.environ.setdefault("HF_HUB_VERBOSITY", "error")
        logging.getLogger("tensorflow").disabled = True
        warnings.simplefilter("ignore")


def _is_ours(record: logging.LogRecord) -> bool:
    return record.pathname.startswith(os.path.dirname(os.path.dirname(__file__)))


@contextlib.contextmanager
def logging_to(path: Path) -> Iterator[None]:
    """Also appends the messages to a file, each with its time."""
    handler = logging.FileHandler(path, encoding="utf-8", errors="backslashreplace")
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    handler.addFilter(_is_ours)
    logging.root.addHandler(handler)
    try:
        yield
    finally:
        logging.root.removeHandler(handler)
        with contextlib.suppress(OSError):  # A full disk has its own message.
            handler.close()


@contextlib.contextmanager
def _native_noise_hidden() -> Iterator[None]:
    """TensorFlow's C++ writes notices to descriptor 2 whatever is set. Python keeps a copy.

    Where there is a GPU nothing is hidden, because CUDA's failures come the same way.
    """
    if os.environ.get("SGLSTM_DEBUG") or expects_gpu() or sys.stderr is not sys.__stderr__:
        yield
        return
    with open(os.dup(2), "w", 1, errors="backslashreplace") as copy, open(os.devnull, "w") as null:
        faulthandler.enable(copy)
        os.dup2(null.fileno(), 2)
        try:
            with contextlib.redirect_stderr(copy):
                yield
        finally:
            os.dup2(copy.fileno(), 2)
            faulthandler.enable()


def printable(path: object) -> str:
    """A path that cannot break a line of tab-separated output, or steer the terminal."""
    return "".join(
        c if c.isprintable() or c.isspace() and c > "~" else ascii(c)[1:-1] for c in str(path)
    )
