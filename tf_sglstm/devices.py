"""Says which device TensorFlow computes on, and when a GPU is there but cannot be used."""

import os
import shutil

from absl import logging


def expects_gpu() -> bool:
    """Whether NVIDIA's driver is installed, and the user has not hidden its GPUs."""
    hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    return not hidden and bool(shutil.which("nvidia-smi"))


def has_gpu() -> bool:
    """It imports TensorFlow only where there may be one."""
    if not expects_gpu():
        return False
    import tensorflow as tf

    return bool(tf.config.get_visible_devices("GPU"))


def device_name() -> str:
    import tensorflow as tf

    if gpus := tf.config.get_visible_devices("GPU"):
        details = map(tf.config.experimental.get_device_details, gpus)
        return "GPU " + ", ".join(each.get("device_name", "of unknown make") for each in details)
    if expects_gpu():
        logging.log_first_n(
            logging.WARNING,
            "NVIDIA's driver is installed, but TensorFlow can use no GPU. Any CUDA message above "
            "gives the cause. `pip install 'tensorflow[and-cuda]'` adds CUDA's libraries, and "
            "CUDA_VISIBLE_DEVICES=-1 chooses the CPU without this warning.",
            1,
        )
    return "the CPU"


def names_a_cluster() -> bool:
    """Schedulers set TF_CONFIG to {} for a job on one machine."""
    return "".join(os.environ.get("TF_CONFIG", "").split()) not in ("", "{}")
