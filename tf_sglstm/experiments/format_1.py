"""Recognises what release 0.1 built, so that its work folders stay up to date.

That release named a stage by all its settings, decoding ones and defaults included.
"""

import dataclasses
from pathlib import Path
from typing import Any

from tf_sglstm.decoding.settings import DecodeSettings
from tf_sglstm.options import DECODING, SCHEDULE, WEIGHTS, Settings
from tf_sglstm.storage import atomic, hashing, parsing
from tf_sglstm.training.job import RECORD, Job

VERSION = "0.1.0"
SETTINGS = frozenset(
    """
    format encoding image_column text_column allow_pickle annotations val_annotations
    test_annotations image_dir vf_dir vocab_path features_from strict clean wordnet_filter
    min_count frequent_count short_below split_seed val_size test_size split_by_owner
    encoder encoder_weights image_size model emb_size rnn_size mm_size num_rnn_layers
    rnn_type multimodal_type output_tanh tied_softmax standardize keep_prob_emb
    keep_prob_rnn keep_prob_mm init_scale precision subset small_set max_num_steps verdicts
    optimizer learning_rate lr_decay_keep lr_decay_iter lr_decay max_grad_norm l2
    average_decay batch_size buckets num_epoch max_steps patience select_by max_val_photos
    seed self_critical pre_trained_model_path fine_tune_factor checkpoint_secs
    keep_checkpoints log_every guide_dir vectorizer word_vectors beam_size n_best min_length
    max_length length_penalty no_repeat_ngram banned_words opening diversity sample
    temperature top_k top_p seed method tags neighbours vote concept_list concept_score
    num_concepts seeds runs test_subset metric spice members critical_epochs
    original_schedules gallery_size
    """.split()
)
# Where a preset has changed since, what it was.
PRESETS = {
    "robust": ["--encoder=resnet50", "--members=3", "--critical_epochs=2"],
    "paper": ["--learning_rate=0.0002"],
}
KEPT_FLAGS = "preset.flags"


def as_dict(settings: Settings) -> dict[str, Any]:
    """A later setting shows only if it is not at its default, and then nothing old matches."""
    changed = settings.changed()
    return {k: v for k, v in dataclasses.asdict(settings).items() if k in SETTINGS or k in changed}


def _trained_decoding(model_dir: Path) -> dict[str, Any]:
    if not (path := model_dir / RECORD).exists():
        return {}
    with parsing.fields_of(path):
        flags = parsing.read_json(path)["flags"]
        return {name: flags.get(name) for name in DecodeSettings().affecting(DECODING)}


def job_settings(job: Job, model_dir: Path) -> dict[str, Any]:
    """With the decoding that the model was trained under, since another needs no training."""
    known = {name: value for group in job.groups for name, value in as_dict(group).items()}
    own = {name: known[name] for name in job.affecting(WEIGHTS, SCHEDULE) if name in known}
    return _trained_decoding(model_dir) | own


def decodes_as_trained(decoding: DecodeSettings, model_dir: Path) -> bool:
    return hashing.digest(_trained_decoding(model_dir)) == hashing.digest(as_dict(decoding))


def preset_flags(work_dir: Path, preset: str) -> list[str]:
    """The flags with which a folder of that release goes on as it began."""
    if preset not in PRESETS:
        return []
    if (kept := work_dir / KEPT_FLAGS).exists():
        return parsing.read_text(kept).split()
    path = work_dir / "data" / "manifest.json"
    with parsing.fields_of(path):
        is_old = path.exists() and parsing.read_json(path)["format_version"] == 1
    return PRESETS[preset] if is_old else []


def keep_preset_flags(work_dir: Path, preset: str) -> None:
    """Call it before the data folder is migrated, after which nothing shows its age."""
    if flags := preset_flags(work_dir, preset):
        atomic.write_lines(work_dir / KEPT_FLAGS, (f"{flag}\n" for flag in flags))
