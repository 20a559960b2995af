"""How a library is captioned: the choices that it remembers, each under its flag's name."""

import dataclasses
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from absl import logging

from tf_sglstm.captioning.config import CaptionerConfig
from tf_sglstm.captioning.manifest import BUILT_IN, has_bank, prefers_describer
from tf_sglstm.captioning.writers.settings import WriterSettings
from tf_sglstm.decoding.settings import DecodeSettings
from tf_sglstm.encoders.settings import EncoderSettings
from tf_sglstm.errors import InputError
from tf_sglstm.library.database import Library
from tf_sglstm.photos.library_location import decode_path, encode_path

Choices = Mapping[str, Any]
BUILT_IN_NAME = "builtin"
DECODING = [field.name for field in dataclasses.fields(DecodeSettings)]
# Only the small model searches or samples. The describer takes the other decoding settings too.
SEARCH = [name for name in DECODING if name not in ("n_best", "opening", "banned_words")]
PATHS = ("model_dir", "encoder_weights", "describer_weights", "names", "keyword_list")
# These concern no model's sentences, so they outlast a change of model.
KEYWORDS_AND_WRITING = ("keyword_list", "max_keywords", "read_writing")
WORDING = ("no_gender", "subject", "writer_style", "describer_weights")
# A SavedModel --encoder is code, and --writer sends photos away, so those are named each time.
REMEMBERED = {
    *(*PATHS, *WORDING, "fast"),
    *(name for name in DECODING if name != "n_best"),
    *("use_text", "max_keywords", "read_writing", "ignore_verdict"),
    *("encoder_precision", "precision", "runtime", "rerank"),
}


def remembered(library: Library | None) -> dict[str, Any]:
    """Returns the choices that the library was last exported or reviewed with."""
    if not library:
        return {}
    stored = library.setting("captioner", {})
    paths = {n: str(decode_path(stored[n], library.root)) for n in PATHS if n in stored}
    return stored | paths


def remember(library: Library, choices: Choices) -> None:
    """Stores the choices, so that every other way of captioning these photos follows them."""
    stored = lasting(choices)
    paths = {name: encode_path(stored[name], library.root) for name in PATHS if name in stored}
    library.set_setting("captioner", stored | paths)


def lasting(choices: Choices) -> dict[str, Any]:
    """Returns those of the choices that a library remembers."""
    kept = {name: value for name, value in choices.items() if name in REMEMBERED and value != ""}
    return {
        name: list(value) if isinstance(value, tuple) else value for name, value in kept.items()
    }


def whatever_the_model(library: Library) -> dict[str, Any]:
    """Returns the remembered choices that outlast a change of model which the user did not make."""
    return {name: value for name, value in remembered(library).items() if name == "use_text"}


def in_effect(library: Library, given: Choices) -> dict[str, Any]:
    """Returns the lasting choices that would apply, without those that are off."""
    given = _with_absolute_paths(given)
    stored = remembered(library)
    merged = lasting((_outlasting(stored, given) if "model_dir" in given else stored) | given)
    on_by_default = ("rerank", "read_writing")
    return {n: value for n, value in merged.items() if value is not False or n in on_by_default}


def _outlasting(stored: Choices, given: Choices) -> dict[str, Any]:
    """A model that gives no keywords would refuse a list of them."""
    can_tag = has_bank(_model_dir(given))
    names: tuple[str, ...] = KEYWORDS_AND_WRITING if can_tag else ("read_writing",)
    # A library that is too large for the describer stays so.
    names += WORDING + ("fast",) * bool(stored.get("fast"))
    return {name: stored[name] for name in names if name in stored}


def combined(library: Library | None, given: Choices) -> dict[str, Any]:
    """Returns what is given, over what is remembered. Another model starts afresh."""
    given, stored = _with_absolute_paths(given), remembered(library)
    if "model_dir" in given and given["model_dir"] != stored.get("model_dir", ""):
        stored = _outlasting(stored, given)
    for name in PATHS:
        if library and name in stored.keys() - given.keys() and not os.path.exists(stored[name]):
            other = BUILT_IN_NAME if name == "model_dir" else ""
            raise InputError(
                f"{library.root} is captioned with --{name}={stored[name]}, which is no longer "
                f"there. In an export or in sglstm-review, name its new place or pass "
                f"--{name}={other}."
            )
    return _with_writer_settled(stored, given)


def _with_writer_settled(stored: Choices, given: Choices) -> dict[str, Any]:
    """Settings of the search ask for the small model, and --nofast puts remembered ones aside."""
    search = [name for name in SEARCH if name in given]
    if given.get("fast") is False:
        if search:
            raise InputError(
                f"--{search[0]} is for the small model, so it cannot go with --nofast."
            )
        stored = {name: value for name, value in stored.items() if name not in SEARCH}
    chosen = {**stored, **given}
    if search and not chosen.get("fast", not prefers_describer(_model_dir(chosen))):
        message = "The describer has no --%s, so the small model writes, as under --fast."
        logging.log_first_n(logging.INFO, message, 1, search[0])
        return chosen | {"fast": True}
    return chosen


def _model_dir(choices: Choices) -> Path:
    return Path(choices.get("model_dir") or BUILT_IN)


def _with_absolute_paths(given: Choices) -> dict[str, Any]:
    """The built-in model is "", since it moves with the installation."""
    paths = {name: os.path.abspath(given[name]) for name in PATHS if given.get(name)}
    if paths.get("model_dir") == str(BUILT_IN) or (
        str(given.get("model_dir")) == BUILT_IN_NAME and not os.path.exists(BUILT_IN_NAME)
    ):
        paths["model_dir"] = ""
    if given.get("encoder_weights") and not os.path.exists(paths["encoder_weights"]):
        del paths["encoder_weights"]  # It may be a name, such as "random".
    return {**given, **paths}


def config_of(choices: Choices) -> CaptionerConfig:
    """Returns the captioner that the choices ask for."""
    rest = {name: value for name, value in choices.items() if name not in (*DECODING, "use_text")}

    def taken(group: Any) -> Any:
        names = [field.name for field in dataclasses.fields(group) if field.name in rest]
        return group(**{name: rest.pop(name) for name in names})

    model_dir = Path(rest.pop("model_dir", "") or BUILT_IN)
    return CaptionerConfig(model_dir, taken(EncoderSettings), taken(WriterSettings), **rest)
