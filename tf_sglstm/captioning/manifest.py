"""What a model folder says of itself. Reading that needs no TensorFlow."""

import dataclasses
from dataclasses import dataclass
from pathlib import Path

from absl import logging

from tf_sglstm.decoding.settings import DecodeSettings
from tf_sglstm.encoders.identity import EncoderIdentity
from tf_sglstm.matching.fit import Calibration
from tf_sglstm.models.settings import ModelSettings
from tf_sglstm.storage import atomic, parsing
from tf_sglstm.storage.manifests import FORMAT_VERSION, read_as, read_manifest
from tf_sglstm.text.tokenizers import TOKENIZERS, Tokenizer

MANIFEST, WEIGHTS, VERDICT = "model.json", "weights.npz", "verdict.json"
GUIDE, VECTORS, RERANKER = "guide", "word_vectors.npz", "reranker"
REHEARSAL, ADAPTATION = "rehearsal.npz", "adaptation.json"
BUILT_IN = Path(__file__).parent.parent / "builtin"
FLICKR8K_MODEL = BUILT_IN.with_name("pretrained")  # It reads DINOv2's features.


@dataclass(frozen=True)
class ModelManifest:
    format_version: int
    model: ModelSettings
    members: int
    encoder: EncoderIdentity
    decoding: DecodeSettings
    vocabulary_digest: str
    guided: bool = False  # Version 1 lacks it: there, only an sgLSTM has a guide.
    calibration: Calibration | None = None

    @classmethod
    def load(cls, folder: Path) -> "ModelManifest":
        return read_manifest(folder / MANIFEST, "model", cls)

    def save(self, folder: Path) -> None:
        current = dataclasses.replace(self, format_version=FORMAT_VERSION)
        atomic.write_json(folder / MANIFEST, dataclasses.asdict(current))

    @property
    def tokenizer(self) -> type[Tokenizer]:
        return TOKENIZERS[self.model.tokenizer]


@dataclass(frozen=True)
class ModelVerdict:
    """An experiment's judgement of a model."""

    use: bool
    why: str

    @classmethod
    def load(cls, folder: Path) -> "ModelVerdict | None":
        return read_as(folder / VERDICT, cls) if (folder / VERDICT).exists() else None

    def save(self, folder: Path) -> None:
        atomic.write_json(folder / VERDICT, dataclasses.asdict(self))


@dataclass(frozen=True)
class Adaptation:
    """What came of continuing the built-in model."""

    adapted: bool  # If not, the folder holds the starting model.
    why: str

    @classmethod
    def load(cls, folder: Path) -> "Adaptation | None":
        return read_as(folder / ADAPTATION, cls) if (folder / ADAPTATION).exists() else None

    def save(self, folder: Path) -> None:
        atomic.write_json(folder / ADAPTATION, dataclasses.asdict(self))


def is_adaptable(folder: Path) -> bool:
    """Whether it holds the built-in model, or one continued from it."""
    return (folder / REHEARSAL).exists()


def has_reranker(folder: Path) -> bool:
    return (folder / RERANKER / "reranker.json").exists()


def default_model(encoder: str = "", encoder_weights: str = "") -> Path:
    """The built-in model, unless the encoder is DINOv2, which release 0.1's default read."""
    config = Path(encoder_weights, "config.json")
    weights_are_dinov2 = (
        encoder_weights and config.is_file() and "dinov2" in parsing.read_text(config)
    )
    if encoder != "dinov2-small" and not weights_are_dinov2:
        return BUILT_IN
    logging.info("The encoder is DINOv2, so the model is %s, not the built-in one.", FLICKR8K_MODEL)
    return FLICKR8K_MODEL
