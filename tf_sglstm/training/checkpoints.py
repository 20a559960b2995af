"""Checkpoints: the weights, the optimizer and the run's progress, in one file each."""

import dataclasses
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from tf_sglstm.errors import InputError
from tf_sglstm.storage import atomic, parsing
from tf_sglstm.training.step import Trainer


@dataclass
class Progress:
    step: int = 0
    epoch: int = 0  # whole epochs done
    batch: int = 0  # batches done of the next
    best: float | None = None  # the validation measure of the kept weights; higher is better
    stale: int = 0  # validations since then
    history: list[dict[str, Any]] = field(default_factory=list)


def list_checkpoints(model_dir: Path) -> dict[int, Path]:
    """By step, oldest first."""
    paths = model_dir.glob("training/checkpoint-*.npz")
    steps = {path.stem.removeprefix("checkpoint-"): path for path in paths}
    return dict(sorted((int(step), path) for step, path in steps.items() if step.isdecimal()))


def save_checkpoint(model_dir: Path, trainer: Trainer, progress: Progress) -> None:
    arrays = {f"model/{name}": array for name, array in trainer.model.arrays().items()}
    arrays |= {f"optimizer/{name}": v.numpy() for name, v in trainer.optimizer_state().items()}
    arrays["progress"] = np.array(json.dumps(dataclasses.asdict(progress)))
    atomic.write_arrays(model_dir / f"training/checkpoint-{progress.step}.npz", arrays)
    for old in list(list_checkpoints(model_dir).values())[: -trainer.settings.keep_checkpoints]:
        old.unlink()


def restore_checkpoint(path: Path, trainer: Trainer) -> Progress:
    try:
        arrays = parsing.read_arrays(path)
    except InputError as error:
        raise InputError(f"{error} Delete it to resume from the checkpoint before.") from error
    with parsing.fields_of(path):
        trainer.model.assign(parsing.under("model/", arrays), path)
        for name, variable in trainer.optimizer_state().items():
            variable.assign(arrays[f"optimizer/{name}"])
        return Progress(**json.loads(str(arrays["progress"])))


def checkpoint_weights(path: Path) -> dict[str, np.ndarray]:
    """The weights that validation would see."""
    arrays = parsing.read_arrays(path)
    return parsing.under("model/", arrays) | parsing.under("optimizer/average/", arrays)
