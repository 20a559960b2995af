"""What a model folder says of itself. Reading that needs no TensorFlow."""

import dataclasses
import functools
from dataclasses import dataclass
from pathlib import Path

from tf_sglstm.concepts import bank, names, tagger
from tf_sglstm.concepts.bank import Bank
from tf_sglstm.concepts.fit import Calibration
from tf_sglstm.concepts.names import Names
from tf_sglstm.concepts.tagger import Tagger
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
CHECKER = "checker.npz"
TOO_FEW = "held-out photos are too few to show that it works"
# UNCHANGED: the folder holds the model that training started from.
GOOD, UNJUDGED, UNCHANGED, BAD = "good", "unjudged", "unchanged", "bad"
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
    status: str = ""  # GOOD, UNJUDGED, UNCHANGED or BAD. `load` always gives one.
    describer: bool = False  # The describer should write, with the folder's names.

    @property
    def is_unjudged(self) -> bool:
        """True if too few photos were held out to judge the model by."""
        return self.status == UNJUDGED

    @classmethod
    def load(cls, folder: Path) -> "ModelVerdict | None":
        """Returns the folder's verdict, or None if no experiment has judged its model."""
        if not (folder / VERDICT).exists():
            return None
        verdict = read_as(folder / VERDICT, cls)
        return dataclasses.replace(verdict, status=verdict.status or _old_status(verdict, folder))

    def save(self, folder: Path) -> None:
        atomic.write_json(folder / VERDICT, dataclasses.asdict(self))


@dataclass(frozen=True)
class Adaptation:
    """What came of continuing the built-in model."""

    adapted: bool  # If not, the folder holds the starting model.
    why: str  # why not, or else a warning that the model went unjudged, or ""

    @classmethod
    def load(cls, folder: Path) -> "Adaptation | None":
        return read_as(folder / ADAPTATION, cls) if (folder / ADAPTATION).exists() else None

    def save(self, folder: Path) -> None:
        atomic.write_json(folder / ADAPTATION, dataclasses.asdict(self))


def _old_status(verdict: ModelVerdict, folder: Path) -> str:
    """The status of a verdict from a release up to 0.3, which stored none."""
    if (adaptation := Adaptation.load(folder)) and not adaptation.adapted:
        return UNCHANGED
    return UNJUDGED if TOO_FEW in verdict.why else GOOD if verdict.use else BAD


def is_adaptable(folder: Path) -> bool:
    """True if the model brings the examples that --adapt rehearses, as the built-in one does."""
    return (folder / REHEARSAL).exists()


def prefers_describer(folder: Path) -> bool:
    """True if the describer writes for this folder, unless the user says otherwise."""
    verdict = ModelVerdict.load(folder)
    return folder.resolve() == BUILT_IN.resolve() or bool(verdict and verdict.describer)


def has_reranker(folder: Path) -> bool:
    """True if a reranker was tuned for the model."""
    return (folder / RERANKER / "reranker.json").exists()


def has_bank(folder: Path) -> bool:
    """True for the built-in model and those adapted from it."""
    return (folder / bank.NAMES).exists()


def load_concepts(folder: Path) -> tuple[Bank | None, Names | None]:
    """Returns the folder's bank and learned names, where it has them."""
    return (Bank.load(folder), Names.load(folder)) if has_bank(folder) else (None, None)


def tagger_for(own: Bank) -> Tagger | None:
    """Returns the built-in model's tagger, which also serves every model adapted from it.

    A bank that was built on another encoder has none.
    """
    found = _built_in_tagger()
    return found if found.text_bias.shape == own.usual.shape else None


@functools.cache
def _built_in_tagger() -> Tagger:
    return Tagger.load(BUILT_IN)


def reads_grid(folder: Path) -> bool:
    """True if the model or its guide attends to the patches."""
    own = ModelManifest.load(folder)
    if own.encoder.grid_width and own.model.model not in ("mlstm", "sglstm", "mrnn", "nic"):
        return True
    return (folder / GUIDE).is_dir() and reads_grid(folder / GUIDE)


def is_found_bad(folder: Path) -> bool:
    """True if an experiment found the folder's model unfit for use."""
    verdict = ModelVerdict.load(folder)
    return bool(verdict and verdict.status == BAD)


def weights_digest(folder: Path) -> str:
    """Returns a digest of the files that decide what the model's beam search finds."""
    concepts = (bank.NAMES, bank.ARRAYS, names.FILE, tagger.FILE, CHECKER)
    return _digest(folder, (VERDICT, ADAPTATION, REHEARSAL, CARD, *concepts))


def folder_digest(folder: Path) -> str:
    """Returns a digest of the files that decide the model's captions."""
    own = _digest(folder, (VERDICT, ADAPTATION, REHEARSAL, CARD, tagger.FILE, CHECKER))
    borrowed = [BUILT_IN / tagger.FILE, BUILT_IN / CHECKER]
    return hashing.digest([own, content_keys(borrowed)]) if has_bank(folder) else own


def _digest(folder: Path, left_out: tuple[str, ...]) -> str:
    paths = sorted(path for part in ("", GUIDE, RERANKER) for path in (folder / part).glob("*"))
    return hashing.digest(
        content_keys([p for p in paths if p.is_file() and p.name not in left_out])
    )
