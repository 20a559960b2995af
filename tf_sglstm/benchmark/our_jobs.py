"""The encoders as sglstm-prepare runs them, and the built-in model as sglstm-caption does."""

from pathlib import Path

import numpy as np
from PIL import Image

from tf_sglstm.benchmark.timing import Task
from tf_sglstm.benchmark.workload import TEXTS
from tf_sglstm.captioning.captioner import Captioner
from tf_sglstm.encoders.encoder import Encoder
from tf_sglstm.encoders.identity import SIGLIP
from tf_sglstm.encoders.settings import EncoderSettings
from tf_sglstm.encoders.siglip_text import text_encoder


def encode(name: str, precision: str, pixels: np.ndarray) -> dict[str, Task]:
    encoder = Encoder(EncoderSettings(name, encoder_precision=precision))
    tasks = {"photos_per_s": Task(lambda: encoder(pixels)["pooled"], len(pixels))}
    if name == SIGLIP:
        embed = text_encoder("", precision)
        tasks["texts_per_s"] = Task(lambda: embed(TEXTS), len(TEXTS))
    return tasks


def caption(paths: list[Path], precision: str) -> dict[str, Task]:
    """With fit, which chooses among captions. Opened photos are not looked up in the cache."""
    captioner = Captioner.load(encoder_precision=precision)
    return {"photos_per_s": Task(lambda: captioner.caption(map(Image.open, paths)), len(paths))}
