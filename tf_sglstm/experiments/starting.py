"""Decides whether `robust` continues the built-in model or trains from scratch."""

import dataclasses
from collections.abc import Container

from absl import logging

from tf_sglstm.captioning.manifest import BUILT_IN, ModelManifest
from tf_sglstm.data.folder import MANIFEST, DataFolder
from tf_sglstm.errors import InputError
from tf_sglstm.experiments.experiment import Experiment
from tf_sglstm.training.inheriting import ARCHITECTURE, continuing
from tf_sglstm.training.job import Job


def with_start(experiment: Experiment, chosen: Container[str]) -> Experiment:
    """`chosen` names the settings that the user gave. It needs the data folder to decide."""
    job, data_dir = experiment.job, experiment.work.data
    is_open = not (experiment.settings.from_scratch or job.train.pre_trained_model_path)
    if not (experiment.preset == "robust" and is_open and (data_dir / MANIFEST).exists()):
        return experiment
    if cause := _obstacle(job, chosen, DataFolder(data_dir)):
        logging.info("Training starts from scratch, not from the built-in model: %s.", cause)
        return experiment
    logging.info("Training continues the built-in model. --from_scratch does not.")
    return dataclasses.replace(experiment, job=continuing(job, BUILT_IN, chosen))


def _obstacle(job: Job, chosen: Container[str], data: DataFolder) -> str:
    built_in = ModelManifest.load(BUILT_IN)
    if not built_in.encoder.matches(data.encoder):
        return "that reads the features of --encoder=siglip with its published weights"
    if not data.is_english:
        return "that writes only English"
    if "model" in chosen and job.model.model != built_in.model.model:
        return f"--model={job.model.model} asks for another model"
    for name in ARCHITECTURE:
        if name in chosen and getattr(job.model, name) != getattr(built_in.model, name):
            raise InputError(
                f"The built-in model has --{name}={getattr(built_in.model, name)}, so it cannot be "
                f"continued with {getattr(job.model, name)}. Remove that flag or --size, or pass "
                "--from_scratch."
            )
    return ""
