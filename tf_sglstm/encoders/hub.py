"""Finds a pretrained network's files, on disk or at Hugging Face."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tf_sglstm.errors import InputError


def weights_folder(repository: str, names: Sequence[str], weights: str) -> Path:
    """The folder that holds `names`: `weights` if it is given, and else the download cache."""
    import huggingface_hub

    if weights == "random":
        raise InputError("--encoder_weights=random is for inception_v3 and vgg16.")
    if weights:
        if not Path(weights).is_dir():
            raise FileNotFoundError(f"{weights} is not a folder")
        return Path(os.path.abspath(weights))
    paths = [huggingface_hub.try_to_load_from_cache(repository, name) for name in names]
    if not all(isinstance(path, str) for path in paths):  # Once cached, no network is needed.
        paths = [huggingface_hub.hf_hub_download(repository, name) for name in names]
    return Path(str(paths[0])).parent


def keras_hub_model(kind: str, repository: str, weights: str, **options: Any) -> Any:
    import keras_hub

    folder = weights_folder(repository, ("config.json", "model.safetensors"), weights)
    return getattr(keras_hub.models, kind).from_preset(str(folder), **options)
