"""The model folder: JSON, text and plain arrays, with no code, pickle or absolute path."""

import dataclasses
import hashlib
from pathlib import Path

from tf_sglstm import files
from tf_sglstm.captioning.trained import Guide, TrainedModel
from tf_sglstm.corpus.vocabulary import Vocabulary
from tf_sglstm.errors import InputError
from tf_sglstm.features.identity import EncoderIdentity
from tf_sglstm.guidance.vectorizer import Vectorizer
from tf_sglstm.models.architectures import build_model
from tf_sglstm.settings import DecodeSettings, ModelSettings

MANIFEST, WEIGHTS, VOCABULARY = "model.json", "weights.npz", "vocabulary.txt"
GUIDE, VECTORS, RERANKER = "guide", "word_vectors.npz", "reranker"
BUILT_IN = Path(__file__).parent.parent / "pretrained"


def save_model(model: TrainedModel, folder: Path, dtype: str = "float32") -> None:
    """The manifest goes last, so a folder that has one is whole."""
    if model.guide:
        save_model(model.guide.model, folder / GUIDE, dtype)
        files.write_arrays(folder / VECTORS, dataclasses.asdict(model.guide.vectorizer))
    model.vocabulary.save(folder / VOCABULARY)
    save_weights(model, folder, dtype)
    manifest = {
        "format_version": files.FORMAT_VERSION,
        "model": dataclasses.asdict(model.members[0].settings),
        "members": len(model.members),
        "encoder": dataclasses.asdict(model.encoder),
        "decoding": dataclasses.asdict(model.decoding),
        "vocabulary_digest": files.digest(model.vocabulary.words),
    }
    files.write_json(folder / MANIFEST, manifest)


def save_weights(model: TrainedModel, folder: Path, dtype: str = "float32") -> None:
    arrays = {
        f"{index}/{name}": array.astype(dtype, copy=False)
        for index, member in enumerate(model.members)
        for name, array in member.arrays().items()
    }
    files.write_arrays(folder / WEIGHTS, arrays)


def load_model(folder: Path, precision: str = "float32", reranker: bool = True) -> TrainedModel:
    manifest = files.read_manifest(folder / MANIFEST, "model")
    vocabulary = Vocabulary.load(folder / VOCABULARY)
    arrays = files.read_arrays(folder / WEIGHTS)
    with files.fields_of(folder / MANIFEST):
        if files.digest(vocabulary.words) != manifest["vocabulary_digest"]:
            raise InputError(f"{folder / VOCABULARY} is not the one this model was trained with.")
        try:
            settings = ModelSettings(**{**manifest["model"], "precision": precision})
            decoding = DecodeSettings(**manifest["decoding"])
        except InputError as error:
            raise InputError(f"{folder / MANIFEST} is damaged: {error}") from error
        encoder = EncoderIdentity(**manifest["encoder"])
        guide = _load_guide(folder, precision) if settings.model == "sglstm" else None
        members = []
        for index in range(max(1, manifest["members"])):
            width = guide.vectorizer.width if guide else 0
            members.append(build_model(settings, len(vocabulary), encoder.width, width))
            members[-1].assign(files.under(f"{index}/", arrays), folder / WEIGHTS)
    model = TrainedModel(members, vocabulary, encoder, decoding, guide)
    if reranker and has_reranker(folder):
        from tf_sglstm.concepts.reranker import Reranker

        model.reranker = Reranker.load(folder / RERANKER)
    return model


def has_reranker(folder: Path) -> bool:
    return (folder / RERANKER / "reranker.json").exists()


def _load_guide(folder: Path, precision: str) -> Guide:
    model = load_model(folder / GUIDE, precision, reranker=False)
    with files.fields_of(folder / VECTORS):
        vectorizer = Vectorizer(**files.read_arrays(folder / VECTORS))
        if not len(vectorizer.vectors) == len(vectorizer.weights) == len(model.vocabulary):
            raise ValueError("it needs one row for each of the guide's words")
    return Guide(model, vectorizer)


def model_digest(folder: Path) -> str:
    """Changes with the model's weights or words, but not with when or where it was saved."""
    hashed = hashlib.sha256((folder / VOCABULARY).read_bytes())
    for _, array in sorted(files.read_arrays(folder / WEIGHTS).items()):
        hashed.update(array.tobytes())
    return hashed.hexdigest()[:32]
