"""The settings that a job takes over from the model that it continues."""

import dataclasses
from collections.abc import Container
from pathlib import Path

from tf_sglstm.captioning.manifest import ModelManifest, is_adaptable
from tf_sglstm.training.job import Job

ARCHITECTURE = """model emb_size rnn_size mm_size num_rnn_layers rnn_type multimodal_type
    output_tanh tied_softmax standardize tokenizer num_blocks num_heads use_text""".split()
# For the built-in model and those continued from it.
ADAPTING = {
    "optimizer": "adam",
    "learning_rate": 0.001,
    "fine_tune_factor": 0.4,
    "max_grad_norm": 1.0,
    "average_decay": 0.99,
    "batch_size": 32,
    "buckets": (12, 16, 22, 30, 60),
    "keep_prob_mm": 0.9,
    "num_epoch": 8,
    "patience": 2,
    "select_by": "CIDEr",
    "max_val_photos": 300,
}


def continuing(job: Job, start: Path, chosen: Container[str]) -> Job:
    """The job, from `start`. `chosen` names the settings that the user gave, which stand."""
    manifest = ModelManifest.load(start)
    model, inherited = dataclasses.asdict(manifest.model), dataclasses.asdict(manifest.decoding)
    inherited |= {name: model[name] for name in ARCHITECTURE}
    if is_adaptable(start):
        inherited |= model | ADAPTING
    del inherited["seed"]  # It is also training's.
    kept = {name: value for name, value in inherited.items() if name not in chosen}
    return job.with_settings(**kept, pre_trained_model_path=str(start))
