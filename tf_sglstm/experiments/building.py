"""The work of each kind of stage. TensorFlow is imported only when one has to run."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from absl import logging

from tf_sglstm.captioning.manifest import Adaptation, ModelManifest, is_adaptable
from tf_sglstm.concepts.settings import ConceptSettings
from tf_sglstm.corpus.settings import ReadSettings
from tf_sglstm.corpus.summary import format_summary
from tf_sglstm.data.folder import DataFolder
from tf_sglstm.data.pairs import FEWEST_PAIRS
from tf_sglstm.data.prepare import Preparation, prepare
from tf_sglstm.data.verdicts import KeptSentences
from tf_sglstm.decoding.settings import DecodeSettings
from tf_sglstm.errors import InputError
from tf_sglstm.experiments.layout import WorkFolder
from tf_sglstm.storage import hashing, locks
from tf_sglstm.training.job import Job

FEWEST_VALIDATION = 3


def prepare_data(preparation: Preparation, work: WorkFolder) -> str:
    summary = prepare(preparation, work.data)
    assert summary is not None  # There is one extraction shard.
    logging.info("%s", format_summary(summary))
    data = DataFolder(work.data)
    return hashing.digest([data.fingerprint, data.shards[0].parent.name])


def audit_data(data: DataFolder, work: WorkFolder, keep_above: float, outside_too: bool) -> str:
    from tf_sglstm.audit import page
    from tf_sglstm.audit.verdicts import audit_blocks

    blocks, html = audit_blocks(data, ("train", "val"), keep_above), work.audit.with_suffix(".html")
    summary = page.write_audit(blocks, work.audit, html, data, keep_above, outside_too)
    logging.info("%s See %s.", summary, html)
    return hashing.file_digest(work.audit)


def with_audit(job: Job, data: DataFolder, work: WorkFolder) -> Job:
    """The job on the text that the audit keeps, which must be enough to train and validate on."""
    if not work.audit.stat().st_size:  # All the text is a person's.
        return job
    audited = job.with_settings(verdicts=(str(work.audit), *job.pairs.verdicts))
    if (start := job.train.pre_trained_model_path) and is_adaptable(Path(start)):
        return audited  # With too little, adapting keeps the model that it starts from.
    kept = KeptSentences(audited.pairs.verdicts)
    train, val = (
        sum(len(kept.apply(photo).descriptions) for photo in data.photos(split))
        for split in ("train", "val")
    )
    if train >= FEWEST_PAIRS and val >= FEWEST_VALIDATION:
        return audited
    raise InputError(
        f"The audit keeps {train} training and {val} validation sentences, too few to train on. "
        f"See {work.audit.with_suffix('.html')}. Check that text and photos are joined rightly, or "
        "lower --keep_above. sglstm-caption captions the photos with no training."
    )


def train_model(job: Job, data: DataFolder, work: WorkFolder, folder: Path) -> None:
    from tf_sglstm.training.run import train

    train(job, data, folder, work.cache)


def join_models(members: Sequence[Path], folder: Path) -> None:
    from tf_sglstm.captioning.model_folder import load_model, save_model

    model, *others = (load_model(member, reranker=False) for member in members)
    model.members += [other.members[0] for other in others]
    with locks.claim(folder, "model"):
        save_model(model, folder)
        if outcomes := list(filter(None, map(Adaptation.load, members))):
            max(outcomes, key=lambda outcome: outcome.adapted).save(folder)


def set_decoding(folder: Path, decoding: DecodeSettings) -> None:
    """Makes a model remember other decoding settings, once they are known to work."""
    manifest = ModelManifest.load(folder)
    if manifest.decoding != decoding:
        from tf_sglstm.decoding.rules import Rules

        Rules.make(decoding, manifest.tokenizer.load(folder))
        dataclasses.replace(manifest, decoding=decoding).save(folder)


def attach_reranker(
    data: DataFolder,
    folder: Path,
    concepts: ConceptSettings,
    reading: ReadSettings,
    word_vectors: str,
    metric: str,
) -> None:
    from tf_sglstm.captioning.attach import tune_reranker
    from tf_sglstm.captioning.manifest import RERANKER
    from tf_sglstm.captioning.model_folder import load_model
    from tf_sglstm.concepts.reranker import fit_detector

    detector = fit_detector(data, concepts, reading, word_vectors)
    model = load_model(folder, reranker=False)
    reranker = tune_reranker(model, folder.name, data, detector, metric, concepts)
    reranker.save(folder / RERANKER)
    logging.info("Tuned to %s.", reranker.tuning)
