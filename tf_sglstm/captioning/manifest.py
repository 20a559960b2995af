"""What a model folder says of itself. Reading that needs no TensorFlow."""

import dataclasses
from dataclasses import dataclass
from pathlib import Path

from tf_sglstm.decoding.settings import DecodeSettings
from tf_sglstm.encoders.identity import EncoderIdentity
from tf_sglstm.matching.fit import Calibration
from tf_sglstm.models.settings import ModelSettings
from tf_sglstm.storage import atomic
from tf_sglstm.storage.manifests import FORMAT_VERSION, read_as, read_manifest
from tf_sglstm.text.tokenizers import TOKENIZERS, Tokenizer

MANIFEST, WEIGHTS, VERDICT = "model.json", "weights.npz", "verdict.json"
GUIDE, VECTORS, RERANKER = "guide", "word_vectors.npz", "reranker"
BUILT_IN = Path(__file__).parent.parent / "pretrained"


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
