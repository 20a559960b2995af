"""The model folder: JSON, text and plain arrays, with no code, pickle or absolute path."""

import dataclasses
import hashlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tf_sglstm import files
from tf_sglstm.captioning.trained import Guide, TrainedModel
from tf_sglstm.corpus.vocabulary import Vocabulary
from tf_sglstm.errors import InputError
from tf_sglstm.features.identity import EncoderIdentity
from tf_sglstm.guidance.vectorizer import Vectorizer
from tf_sglstm.manifests import FORMAT_VERSION, read_manifest
from tf_sglstm.models.architectures import build_model
from tf_sglstm.settings import DecodeSettings, ModelSettings

MANIFEST, WEIGHTS, VOCABULARY = "model.json", "weights.npz", "vocabulary.txt"
GUIDE, VECTORS, RERANKER = "guide", "word_vectors.npz", "reranker"
BUILT_IN = Path(__file__).parent.parent / "pretrained"


@dataclass(frozen=True)
class Manifest:
    format_version: int
    model: ModelSettings
    members: int
    encoder: EncoderIdentity
    decoding: DecodeSettings
    vocabulary_digest: str

    @classmethod
    def load(cls, folder: Path) -> "Manifest":
        return read_manifest(folder / MANIFEST, "model", cls)


def save_model(model: TrainedModel, folder: Path, dtype: str = "float32") -> None:
    """The manifest goes last, so a folder that has one is whole."""
    if model.guide:
        save_model(model.guide.model, folder / GUIDE, dtype)
        files.write_arrays(folder / VECTORS, dataclasses.asdict(model.guide.vectorizer))
    model.vocabulary.save(folder / VOCABULARY)
    save_weights(model, folder, dtype)
    manifest = Manifest(
        format_version=FORMAT_VERSION,
        model=model.members[0].settings,
        members=len(model.members),
        encoder=model.encoder,
        decoding=model.decoding,
        vocabulary_digest=files.digest(model.vocabulary.words),
    )
    files.write_json(folder / MANIFEST, dataclasses.asdict(manifest))


def save_weights(model: TrainedModel, folder: Path, dtype: str = "float32") -> None:
    arrays = {
        f"{index}/{name}": array.astype(dtype, copy=False)
        for index, member in enumerate(model.members)
        for name, array in member.arrays().items()
    }
    files.write_arrays(folder / WEIGHTS, arrays)


def load_model(folder: Path, precision: str = "float32", reranker: bool = True) -> TrainedModel:
    manifest, vocabulary = Manifest.load(folder), Vocabulary.load(folder / VOCABULARY)
    arrays = files.read_arrays(folder / WEIGHTS)
    if files.digest(vocabulary.words) != manifest.vocabulary_digest:
        raise InputError(f"{folder / VOCABULARY} is not the one this model was trained with.")
    _require_finite(arrays, folder / WEIGHTS)
    settings = dataclasses.replace(manifest.model, precision=precision)
    guide = _load_guide(folder, precision) if settings.model == "sglstm" else None
    shape = (len(vocabulary), manifest.encoder.width, guide.vectorizer.width if guide else 0)
    members = []
    for index in range(max(1, manifest.members)):
        members.append(build_model(settings, *shape))
        members[-1].assign(files.under(f"{index}/", arrays), folder / WEIGHTS)
    model = TrainedModel(members, vocabulary, manifest.encoder, manifest.decoding, guide)
    if reranker and has_reranker(folder):
        from tf_sglstm.concepts.reranker import Reranker

        model.reranker = Reranker.load(folder / RERANKER)
    return model


def has_reranker(folder: Path) -> bool:
    return (folder / RERANKER / "reranker.json").exists()


def _load_guide(folder: Path, precision: str) -> Guide:
    model = load_model(folder / GUIDE, precision, reranker=False)
    _require_finite(arrays := files.read_arrays(folder / VECTORS), folder / VECTORS)
    with files.fields_of(folder / VECTORS):
        vectors, weights = (arrays[name].astype(np.float32) for name in ("vectors", "weights"))
        if not vectors.shape[:-1] == weights.shape == (len(model.vocabulary),):
            raise ValueError("it needs one row for each of the guide's words")
    return Guide(model, Vectorizer(vectors, weights))


def _require_finite(arrays: dict[str, np.ndarray], path: Path) -> None:
    for name, array in arrays.items():
        if array.dtype.kind != "f" or not np.isfinite(array).all():
            raise InputError(f"{path} is damaged: {name} is not all finite numbers.")


def model_digest(folder: Path) -> str:
    """Changes with the model's weights or words, but not with when or where it was saved."""
    hashed = hashlib.sha256((folder / VOCABULARY).read_bytes())
    for _, array in sorted(files.read_arrays(folder / WEIGHTS).items()):
        hashed.update(array.tobytes())
    return hashed.hexdigest()[:32]
