"""Opens a model folder for sglstm-caption, in LiteRT or in TensorFlow."""

import contextlib
import dataclasses
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tf_sglstm.captioning.captioner import Captioner, open_captioner
from tf_sglstm.captioning.lite_model import LiteModel
from tf_sglstm.captioning.manifest import ModelManifest, has_reranker
from tf_sglstm.encoders.encoder import usable_precision
from tf_sglstm.encoders.settings import EncoderSettings
from tf_sglstm.errors import InputError

RUNTIMES = ("litert", "tensorflow")


@dataclass(frozen=True)
class CaptionJob:
    """All that a process needs to caption photos as another would."""

    model_dir: Path
    encoder: EncoderSettings = EncoderSettings()
    decoding: Mapping[str, Any] = field(default_factory=dict)  # over the model's own
    runtime: str = ""  # By default LiteRT, where the encoder runs in it anyway.
    precision: str = "float32"
    rerank: bool = True
    use_text: bool = False
    with_fit: bool = False
    data_dir: str = ""

    def open(self) -> Captioner:
        manifest = ModelManifest.load(self.model_dir)
        settings = dataclasses.replace(manifest.decoding, **self.decoding)
        needing_tensorflow = {
            "--use_text": self.use_text,
            "--sample": settings.sample,
            f"--precision={self.precision}": self.precision != "float32",
            "a reranker": self.rerank and has_reranker(self.model_dir),
        }
        obstacles = [name for name, is_used in needing_tensorflow.items() if is_used]
        if self.runtime == "litert" and obstacles:
            raise InputError(f"--runtime=litert does not work with {obstacles[0]}.")
        is_int8 = (self.encoder.encoder_precision or usable_precision(manifest.encoder)) == "int8"
        rest = (self.model_dir, self.encoder, self.data_dir, self.with_fit)
        if self.runtime == "litert" or (not self.runtime and is_int8 and not obstacles):
            return open_captioner(LiteModel(self.model_dir, settings), *rest)
        with _hidden("matplotlib", "pandas", "sklearn"):
            from tf_sglstm.captioning.model_folder import load_model

        return open_captioner(load_model(self.model_dir, self.precision, self.rerank), *rest)


@contextlib.contextmanager
def _hidden(*modules: str) -> Iterator[None]:
    """Keras imports these if it finds them, which takes seconds, and captioning uses none."""
    absent = [name for name in modules if name not in sys.modules]
    sys.modules.update(dict.fromkeys(absent))  # type: ignore[arg-type]
    try:
        yield
    finally:
        for name in absent:
            del sys.modules[name]
