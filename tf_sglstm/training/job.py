"""What a training run is asked to do, and the record that it keeps of that."""

import dataclasses
import importlib.metadata
import platform
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tf_sglstm import __version__, files
from tf_sglstm.errors import InputError
from tf_sglstm.evaluation.metrics import require_metric
from tf_sglstm.settings import (
    DecodeSettings,
    GuideSettings,
    ModelSettings,
    PairSettings,
    TrainSettings,
)

RECORD = "training/run.json"
PATHS = ("guide_dir", "word_vectors", "verdicts", "pre_trained_model_path")
# Besides the model and its pairs, these cannot change under a checkpoint. The others can.
FIXED = """optimizer average_decay batch_size buckets seed select_by max_val_photos self_critical
    vectorizer""".split()


@dataclass(frozen=True)
class Job:
    model: ModelSettings = ModelSettings()
    pairs: PairSettings = PairSettings()
    train: TrainSettings = TrainSettings()
    guide: GuideSettings = GuideSettings()
    decode: DecodeSettings = DecodeSettings()

    @property
    def reads_word_vectors(self) -> bool:
        return bool(self.guide.guide_dir) and self.guide.vectorizer.startswith("glove")

    def flags(self) -> dict[str, Any]:
        groups = (self.decode, self.guide, self.pairs, self.model, self.train)
        return {name: value for g in groups for name, value in dataclasses.asdict(g).items()}

    def but(self, **changes: Any) -> "Job":
        """A copy with settings changed, named as their flags are."""
        groups = {}
        for field in dataclasses.fields(self):
            group = getattr(self, field.name)
            own = {name: value for name, value in changes.items() if name in vars(group)}
            groups[field.name] = dataclasses.replace(group, **own)
        if unknown := changes.keys() - self.flags().keys():
            raise TypeError(f"Not settings: {sorted(unknown)}")
        return Job(**groups)

    def check(self) -> None:
        """Refuses what cannot work, before any long work starts."""
        require_metric(self.train.select_by, "select_by")
        guided, start = self.model.model == "sglstm", self.train.pre_trained_model_path
        if self.train.self_critical and not start:
            raise InputError("--self_critical continues a model: pass --pre_trained_model_path.")
        if self.guide.guide_dir and not guided:
            raise InputError("--guide_dir is only for --model=sglstm.")
        if guided and not (self.guide.guide_dir or start):
            raise InputError("--model=sglstm needs --guide_dir, the folder of a trained mLSTM.")
        if self.reads_word_vectors and len(self.guide.word_vectors) != 1:
            raise InputError(
                f"--vectorizer={self.guide.vectorizer} needs one --word_vectors file. "
                "--vectorizer=corpus-tfidf and embedding-tfidf need none."
            )
        if self.model.model == "mrnn" and not self.model.tied_softmax:
            raise InputError("--model=mrnn always ties its softmax. Remove --notied_softmax.")


def make_record(job: Job, inputs: dict[str, Any]) -> dict[str, Any]:
    """`inputs` holds fingerprints. Paths are cut to their last part, so the folder can move."""
    flags = {k: list(v) if isinstance(v, tuple) else v for k, v in job.flags().items()}
    for name in PATHS:
        value = flags[name]
        flags[name] = [Path(v).name for v in value] if isinstance(value, list) else Path(value).name
    versions = {"tf_sglstm": __version__, "python": platform.python_version()}
    for name in ("keras", "numpy", "nltk", "gensim"):
        versions[name] = importlib.metadata.version(name)
    import tensorflow as tf

    versions["tensorflow"] = tf.__version__
    return {"flags": flags, "inputs": inputs, "versions": versions}


def require_same_run(model_dir: Path, record: dict[str, Any]) -> None:
    path = model_dir / RECORD
    fixed = [f.name for group in (ModelSettings, PairSettings) for f in dataclasses.fields(group)]
    with files.fields_of(path):
        old = files.read_json(path)
        differences = [
            f"--{name} was {old['flags'][name]} and is now {record['flags'][name]}"
            for name in (*fixed, *FIXED)
            if name not in PATHS
            and old["flags"].get(name, record["flags"][name]) != record["flags"][name]
        ]
        differences += [
            f"the {name} differs"
            for name, new in record["inputs"].items()
            if old["inputs"][name] != new
        ]
    if differences:
        raise InputError(
            f"{model_dir} holds another run: {'; '.join(differences)}. To resume it, undo that. "
            "Otherwise name a new --model_dir."
        )
