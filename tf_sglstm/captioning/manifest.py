"""What a model folder says of itself. Reading that needs no TensorFlow."""

import dataclasses
from dataclasses import dataclass
from pathlib import Path

from tf_sglstm.concepts import bank, names
from tf_sglstm.concepts.bank import Bank
from tf_sglstm.concepts.fit import Calibration
from tf_sglstm.concepts.names import Names
from tf_sglstm.decoding.settings import DecodeSettings
from tf_sglstm.encoders.identity import EncoderIdentity
from tf_sglstm.models.settings import ModelSettings
from tf_sglstm.storage import atomic, hashing
from tf_sglstm.storage.cache import content_keys
from tf_sglstm.storage.manifests import FORMAT_VERSION, read_as, read_manifest
from tf_sglstm.text.tokenizers import TOKENIZERS, Tokenizer

MANIFEST, WEIGHTS, VERDICT = "model.json", "weights.npz", "verdict.json"
GUIDE, VECTORS, RERANKER = "guide", "word_vectors.npz", "reranker"
REHEARSAL, ADAPTATION, CARD = "rehearsal.npz", "adaptation.json", "MODEL_CARD.md"
TOO_FEW = "held-out photos are too few to show that it works"
BUILT_IN = Path(__file__).parent.parent / "builtin"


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
    concept_weight: float = 1.0  # how far its bank overrules it. One with a style of its own: less.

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

    @property
    def is_unjudged(self) -> bool:
        return TOO_FEW in self.why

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


def has_bank(folder: Path) -> bool:
    return (folder / bank.NAMES).exists()


def load_concepts(folder: Path) -> tuple[Bank | None, Names | None]:
    return (Bank.load(folder), Names.load(folder)) if has_bank(folder) else (None, None)


def reads_grid(folder: Path) -> bool:
    """Whether it or its guide attends to the patches."""
    own = ModelManifest.load(folder)
    if own.encoder.grid_width and own.model.model not in ("mlstm", "sglstm", "mrnn", "nic"):
        return True
    return (folder / GUIDE).is_dir() and reads_grid(folder / GUIDE)


def is_found_bad(folder: Path) -> bool:
    """A folder whose training was undone holds the model that it started from, which is not."""
    verdict, adaptation = ModelVerdict.load(folder), Adaptation.load(folder)
    is_unchanged = adaptation and not adaptation.adapted
    return bool(verdict and not (verdict.use or verdict.is_unjudged or is_unchanged))


def weights_digest(folder: Path) -> str:
    """Of the files that decide what its beam search finds."""
    return _digest(
        folder, (VERDICT, ADAPTATION, REHEARSAL, bank.NAMES, bank.ARRAYS, names.FILE, CARD)
    )


def folder_digest(folder: Path) -> str:
    """Of the files that decide its captions."""
    return _digest(folder, (VERDICT, ADAPTATION, REHEARSAL, CARD))


def _digest(folder: Path, left_out: tuple[str, ...]) -> str:
    paths = sorted(path for part in ("", GUIDE, RERANKER) for path in (folder / part).glob("*"))
    return hashing.digest(
        content_keys([p for p in paths if p.is_file() and p.name not in left_out])
    )
