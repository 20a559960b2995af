"""Sets a training run up from its job, new or resumed, and hands it to the loop."""

import contextlib
import dataclasses
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from absl import logging

from tf_sglstm import files, locks
from tf_sglstm.captioning import model_folder
from tf_sglstm.captioning.trained import TrainedModel
from tf_sglstm.corpus.vocabulary import Vocabulary
from tf_sglstm.errors import InputError
from tf_sglstm.features.data_folder import DataFolder
from tf_sglstm.features.pairs import training_pairs
from tf_sglstm.features.pipeline import Pipeline
from tf_sglstm.models.architectures import build_model
from tf_sglstm.training import start
from tf_sglstm.training.checkpoints import Progress, list_checkpoints, restore_checkpoint
from tf_sglstm.training.distribution import Cluster, find_cluster
from tf_sglstm.training.guiding import GuidingText, make_guide
from tf_sglstm.training.job import RECORD, Job, make_record, require_same_run
from tf_sglstm.training.loop import Loop
from tf_sglstm.training.self_critical import Critic
from tf_sglstm.training.step import Trainer
from tf_sglstm.training.validation import Validator


def train(job: Job, data: DataFolder, model_dir: Path, cache_dir: Path | None = None) -> Progress:
    """Trains, or resumes what is in `model_dir`. Runs with one `cache_dir` share guiding text."""
    job.check()
    cluster = find_cluster()
    with locks.claim(model_dir, "model") if cluster.is_chief else contextlib.nullcontext():
        try:
            return _set_up(job, data, model_dir, cache_dir or model_dir / "training", cluster).run()
        except (
            tf.errors.UnavailableError,
            tf.errors.AbortedError,
            tf.errors.CancelledError,
        ) as error:
            raise InputError("Lost touch with a worker. Start them all again to resume.") from error
        except tf.errors.ResourceExhaustedError as error:
            raise InputError("Out of memory. Lower --batch_size, or the model's widths.") from error


def _set_up(job: Job, data: DataFolder, model_dir: Path, cache_dir: Path, cluster: Cluster) -> Loop:
    source = _pretrained(job, data)
    record = make_record(job, _inputs(job, data))
    checkpoints = list_checkpoints(model_dir)
    if checkpoints:
        require_same_run(model_dir, record)
    elif (model_dir / model_folder.MANIFEST).exists():
        if not (model_dir / RECORD).exists() or (model_dir / "training/history.json").exists():
            raise InputError(
                f"{model_dir} holds a model but no checkpoint to resume from. Name a new "
                "--model_dir, and this one as --pre_trained_model_path."
            )
        require_same_run(model_dir, record)

    vocabulary = Vocabulary([*(source.vocabulary.words if source else []), *data.vocabulary.words])
    pairs = training_pairs(data, job.pairs, vocabulary)
    logging.info(
        "Training %s on %d descriptions of %d photos. %d are cut at --max_num_steps=%d.",
        *(job.model.model, len(pairs), len(pairs.keys), pairs.cuts, job.pairs.max_num_steps),
    )
    record["pairs"] = {"descriptions": len(pairs), "photos": len(pairs.keys), "cut": pairs.cuts}
    guide = make_guide(job.guide, data) if job.guide.guide_dir else source and source.guide
    guide_of = _no_guide
    if guide:
        name = files.digest(
            [record["inputs"][key] for key in ("data", "guide", "pretrained model")]
        )
        cache = cache_dir / f"guiding-{name[:12]}.npz" if cluster.is_chief else None
        guide_of = GuidingText(guide, data, cache).features

    shape = (len(vocabulary), data.encoder.width, guide.vectorizer.width if guide else 0)
    keras.utils.set_random_seed(job.train.seed)
    with cluster.strategy.scope():
        network = build_model(job.model, *shape)
    if source:
        start.warm_start(network, source.members[0])
    elif job.model.standardize:
        start.standardize(network, data, pairs.keys)
    with cluster.strategy.scope():
        trainer = Trainer(network, job.train, cluster)
    progress = Progress()
    if checkpoints:
        progress = restore_checkpoint(checkpoints[max(checkpoints)], trainer)
        if progress.history and cluster.is_chief:
            _require_kept_model(model_dir)
        logging.info("Resuming %s at step %d.", model_dir, progress.step)
    if cluster.total(progress.step) != cluster.workers * cluster.from_chief(progress.step):
        raise InputError(f"The workers see different checkpoints. All must share {model_dir}.")

    # The kept model is the one that validation sees. Captioning always multiplies in float32.
    judged = build_model(dataclasses.replace(job.model, precision="float32"), *shape)
    kept = TrainedModel([judged], vocabulary, data.encoder, job.decode, guide or None)
    kept.decoder()  # Refuses bad decoding settings now, not after the first epoch.
    validator = Validator(kept, data, job, guide_of)
    critic = Critic(network, vocabulary, pairs, job.decode) if job.train.self_critical else None
    pipeline = Pipeline(
        data,
        critic.one_pair_a_photo() if critic else pairs,
        lambda rows: guide_of(pairs.keys[rows]),
        job.train.batch_size,
        job.train.buckets,
    )
    if cluster.is_chief:
        files.write_json(model_dir / RECORD, record)
    return Loop(trainer, pipeline, validator, critic, progress, model_dir, record["flags"])


def _require_kept_model(model_dir: Path) -> None:
    """No checkpoint holds the best epoch's weights, so resuming cannot write them again."""
    try:
        model_folder.load_model(model_dir, reranker=False)
    except (InputError, FileNotFoundError) as error:
        cause = f"{error.filename} is missing." if isinstance(error, OSError) else error
        raise InputError(f"{cause} Restore it, or delete {model_dir} to train again.") from error


def _no_guide(keys: np.ndarray) -> np.ndarray:
    return np.zeros((len(keys), 0), np.float32)


def _pretrained(job: Job, data: DataFolder) -> TrainedModel | None:
    if not job.train.pre_trained_model_path:
        return None
    folder = Path(job.train.pre_trained_model_path)
    source = model_folder.load_model(folder, reranker=False)
    source.encoder.require(data.encoder, folder, data.path)
    start.require_same_architecture(job.model, source, folder)
    if len(source.members) > 1:
        logging.info("%s is an ensemble. Training continues its first member.", folder)
    if job.guide.guide_dir:
        raise InputError(f"{folder} brings its own guide. Remove --guide_dir.")
    return source


def _inputs(job: Job, data: DataFolder) -> dict[str, Any]:
    """Fingerprints of all that a run reads, under the names that a refusal gives them."""

    def model(folder: str) -> str:
        if folder:
            model_folder.Manifest.load(Path(folder))
        return folder and model_folder.model_digest(Path(folder))

    vectors = job.guide.word_vectors[0] if job.reads_word_vectors else ""
    return {
        "data": data.fingerprint,
        "encoder's weights": data.encoder.weights,
        "guide": model(job.guide.guide_dir),
        "pretrained model": model(job.train.pre_trained_model_path),
        "word vectors file": vectors and files.file_digest(Path(vectors)),
        "verdicts file": [files.file_digest(Path(path)) for path in job.pairs.verdicts],
    }
