"""The work of each kind of stage. TensorFlow is imported only when one has to run."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from absl import logging

from tf_sglstm import files, locks
from tf_sglstm.corpus.summary import format_summary
from tf_sglstm.experiments.layout import WorkFolder
from tf_sglstm.features.data_folder import DataFolder
from tf_sglstm.features.prepare import Preparation, prepare
from tf_sglstm.settings import ConceptSettings, ReadSettings
from tf_sglstm.training.job import Job


def prepare_data(preparation: Preparation, work: WorkFolder) -> str:
    summary = prepare(preparation, work.data)
    assert summary is not None  # There is one extraction shard.
    logging.info("%s", format_summary(summary))
    data = DataFolder(work.data)
    return files.digest([data.fingerprint, data.shards[0].parent.name])


def audit_data(work: WorkFolder, keep_above: float) -> None:
    from tf_sglstm.audit import page
    from tf_sglstm.audit.verdicts import audit

    data, html = DataFolder(work.data), work.audit.with_suffix(".html")
    verdicts = audit(data, ("train", "val"), keep_above)
    files.write_json_lines(work.audit, (verdict.to_json() for verdict in verdicts))
    page.write_audit_page(html, verdicts, data, keep_above, work.audit)
    logging.info("%s See %s.", page.summary(verdicts), html)


def train_model(job: Job, work: WorkFolder, name: str) -> None:
    from tf_sglstm.training.run import train

    train(job, DataFolder(work.data), work.model(name), work.path / "cache")


def join_models(members: Sequence[Path], folder: Path) -> None:
    from tf_sglstm.captioning.model_folder import load_model, save_model

    model, *others = (load_model(member, reranker=False) for member in members)
    model.members += [other.members[0] for other in others]
    with locks.claim(folder, "model"):
        shutil.rmtree(folder / "reranker", ignore_errors=True)
        save_model(model, folder)


def attach_reranker(
    work: WorkFolder,
    name: str,
    concepts: ConceptSettings,
    reading: ReadSettings,
    word_vectors: str,
    metric: str,
) -> None:
    from tf_sglstm.captioning.attach import tune_reranker
    from tf_sglstm.captioning.model_folder import RERANKER, load_model
    from tf_sglstm.concepts.reranker import fit_detector

    data, folder = DataFolder(work.data), work.model(name)
    detector = fit_detector(data, concepts, reading, word_vectors)
    model = load_model(folder, reranker=False)
    reranker = tune_reranker(model, name, data, detector, metric, concepts)
    reranker.save(folder / RERANKER)
    logging.info("Tuned to %s.", reranker.tuning)
