"""Keeps a run's other versions beside it, as models/RUN.VERSION, until the user prunes them."""

import itertools
import re
import shutil
from pathlib import Path

from absl import logging

from tf_sglstm.storage import locks

VERSION = re.compile(r".+\.[0-9a-f]{8}(-\d+)?")


def beside(folder: Path, stamp: str) -> Path:
    """The same settings give the same place, so going back to them finds their model again."""
    return folder.with_name(f"{folder.name}.{stamp[:8]}")


def remove_if_empty(folder: Path) -> None:
    """As it is after a run that was refused before its first step."""
    if folder.is_dir() and all(path.name == "model.lock" for path in folder.iterdir()):
        shutil.rmtree(folder)


def promote(new: Path, folder: Path, old_stamp: str) -> None:
    """Gives `new` the name `folder`. After a kill between the two renames, a rerun finds `new`."""
    remove_if_empty(folder)
    if folder.exists():
        first = beside(folder, old_stamp)
        names = itertools.chain([first], (Path(f"{first}-{n}") for n in itertools.count(2)))
        old = next(path for path in names if not path.exists())
        with locks.claim(folder, "model"):
            folder.rename(old)
        logging.info("The earlier %s is kept as %s. --prune deletes it.", folder.name, old)
    new.rename(folder)


def other_versions(models: Path) -> list[Path]:
    """Only of runs that have a finished model under their own name."""
    versions = (path for path in sorted(models.glob("*.*")) if VERSION.fullmatch(path.name))
    return [path for path in versions if (path.with_suffix("") / "model.json").exists()]


def prune(models: Path) -> None:
    for path in other_versions(models):
        shutil.rmtree(path)
        logging.info("Deleted %s.", path)
