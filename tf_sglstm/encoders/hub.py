"""Finds a pretrained network's files, on disk or at Hugging Face."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors

from tf_sglstm.errors import InputError

MODEL_FILES = ("config.json", "model.safetensors")


@dataclass(frozen=True)
class Checkpoint:
    """The arrays under one prefix of a safetensors file, and the type to multiply them in."""

    file: Any
    precision: str
    prefix: str = ""

    @classmethod
    def open(cls, folder: Path, precision: str) -> "Checkpoint":
        return cls(safetensors.safe_open(folder / "model.safetensors", "np"), precision)

    def under(self, name: str) -> "Checkpoint":
        return Checkpoint(self.file, self.precision, f"{self.prefix}{name}.")

    def __getitem__(self, name: str) -> np.ndarray:
        return self.file.get_tensor(self.prefix + name)


def weights_folder(repository: str, names: Sequence[str], weights: str) -> Path:
    """The folder that holds `names`: `weights` if it is given, and else the download cache."""
    if weights == "random":
        raise InputError("--encoder_weights=random is for inception_v3 and vgg16.")
    if weights:
        if not Path(weights).is_dir():
            raise FileNotFoundError(f"{weights} is not a folder")
        return Path(os.path.abspath(weights))
    import huggingface_hub

    paths = [huggingface_hub.try_to_load_from_cache(repository, name) for name in names]
    if not all(isinstance(path, str) for path in paths):  # Once cached, no network is needed.
        paths = [huggingface_hub.hf_hub_download(repository, name) for name in names]
    return Path(str(paths[0])).parent
