"""Finds a pretrained network's files, on disk or at Hugging Face."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors

from tf_sglstm.errors import InputError, first_line
from tf_sglstm.storage.cache import content_keys

MODEL_FILES = ("config.json", "model.safetensors")
# The built-in model's encoder and the describer: the revision, and how each file's SHA-256 begins.
PINNED = {
    "google/siglip-base-patch16-224": {
        "revision": "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed",
        "config.json": "cd85b3d28829722820bcb89a2cfbb416",
        "model.safetensors": "2c63cb7d1f2e95ba501893cbb8faeb4e",
        "spiece.model": "1e5036bed065526c3c212dfbe2887523",
    },
    "HuggingFaceTB/SmolVLM-500M-Instruct": {
        "revision": "753c1752602b5e739af7a7fa6947a635051897a3",
        "config.json": "daacbbca6af3c34e50466c72aed2df45",
        "model.safetensors": "d05b567eeaf534e83d375551f068ed57",
        "tokenizer.json": "5ece781dc8d2b2f3e2f289ca0ae50b17",
    },
}


@dataclass(frozen=True)
class Checkpoint:
    """The arrays under one prefix of a safetensors file, and the type to multiply them in."""

    file: Any
    precision: str
    prefix: str = ""

    @classmethod
    def open(cls, folder: Path, precision: str) -> "Checkpoint":
        import ml_dtypes  # noqa: F401 (It teaches NumPy bfloat16.)

        return cls(safetensors.safe_open(folder / "model.safetensors", "np"), precision)

    def under(self, name: str) -> "Checkpoint":
        return Checkpoint(self.file, self.precision, f"{self.prefix}{name}.")

    def has(self, name: str) -> bool:
        """True if there is an array of this name."""
        return self.prefix + name in set(self.file.keys())

    def __getitem__(self, name: str) -> np.ndarray:
        return _widened(self.file.get_tensor(self.prefix + name))

    def rows(self, name: str, numbers: Sequence[int]) -> np.ndarray:
        """Returns some rows of a matrix, without reading the rest."""
        matrix = self.file.get_slice(self.prefix + name)
        return _widened(np.concatenate([matrix[number : number + 1] for number in numbers]))


def _widened(array: np.ndarray) -> np.ndarray:
    return array.astype(np.float32) if array.dtype.name == "bfloat16" else array


@contextlib.contextmanager
def loading(what: str, repository: str, advice: str) -> Iterator[None]:
    """Turns whatever goes wrong in the block into one message."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # Downloaders and loaders share no error type.
        raise InputError(
            f"Could not load {what}: {first_line(error).rstrip('.')}. It needs hf://{repository}. "
            + advice
        ) from error


def weights_folder(repository: str, names: Sequence[str], weights: str) -> Path:
    """The folder that holds `names`: `weights` if it is given, and else the download cache."""
    if weights == "random":
        raise InputError("--encoder_weights=random is for inception_v3 and vgg16.")
    if weights:
        if not Path(weights).is_dir():
            raise FileNotFoundError(f"{weights} is not a folder")
        return Path(os.path.abspath(weights))
    import huggingface_hub

    revision = PINNED.get(repository, {}).get("revision")
    paths = [
        huggingface_hub.try_to_load_from_cache(repository, n, revision=revision) for n in names
    ]
    if not all(isinstance(path, str) for path in paths):  # Once cached, no network is needed.
        paths = [huggingface_hub.hf_hub_download(repository, n, revision=revision) for n in names]
    files = [Path(str(path)) for path in paths]
    for file, digest in zip(files, content_keys(files), strict=True) if revision else ():
        if digest != PINNED[repository][file.name]:
            raise InputError(
                f"{file.resolve()} is not {file.name} as {repository} published it. Delete it, "
                "and it is downloaded again."
            )
    return files[0].parent
