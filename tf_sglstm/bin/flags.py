"""Defines every flag, and resolves presets and sizes under the command line.

Every binary knows every flag, so that one flagfile serves them all. Each uses its own.
"""

import dataclasses
import itertools
import os
import re
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar

from absl import flags

from tf_sglstm.audit.settings import AuditSettings
from tf_sglstm.captioning.manifest import BUILT_IN
from tf_sglstm.captioning.writers.settings import WriterSettings
from tf_sglstm.dataset.settings import PairSettings, ReadSettings, SourceSettings
from tf_sglstm.decoding.settings import DecodeSettings
from tf_sglstm.encoders.settings import EncoderSettings
from tf_sglstm.errors import InputError
from tf_sglstm.experiments.presets import presets
from tf_sglstm.experiments.settings import ExperimentSettings
from tf_sglstm.flickr.settings import CrawlSettings
from tf_sglstm.guidance.settings import GuideSettings
from tf_sglstm.models.settings import SIZES, ModelSettings
from tf_sglstm.options import Settings
from tf_sglstm.rerank.settings import ConceptSettings
from tf_sglstm.review.settings import ReviewSettings
from tf_sglstm.storage import atomic
from tf_sglstm.storage.cache import remember_output, writer_of
from tf_sglstm.text.settings import TextSettings
from tf_sglstm.training.settings import TrainSettings

FLAGS: Any = flags.FLAGS
Group = TypeVar("Group", bound=Settings)
GROUPS = (
    ReviewSettings,  # First, so that other groups' help for a shared flag wins.
    *(ReadSettings, SourceSettings, TextSettings, EncoderSettings, ModelSettings, PairSettings),
    *(TrainSettings, GuideSettings, DecodeSettings, ConceptSettings, AuditSettings),
    *(ExperimentSettings, CrawlSettings, WriterSettings),
)
CHOSEN = set[str]()  # the settings that the user gave, as against those of a preset
COMMAND = [""]  # the name of the one that is running
OUTPUTS: dict[Path, os.stat_result | None] = {}  # its result files, as they were at its start
COMMA_SEPARATED = ("buckets", "banned_words", "runs", "licenses")

# Flags that steer a command and are no setting of the library: the default and the help.
COMMAND_FLAGS: dict[str, tuple[Any, str]] = {
    "preset": ("", "A flagfile that comes with the package. Other flags win over it."),
    "size": ("", "small or paper: sets all three widths."),
    "ses_threads": (0, "Threads that TensorFlow computes with. 0: all cores."),
    "data_dir": ("", "The data folder."),
    "model_dir": ("", "The model folder."),
    "work_dir": ("", "The experiment's folder, or where to keep a photo folder's library."),
    "model_root": ("", "TF-mRNN's way to name the model folder, with --model_name."),
    "model_name": ("", "The model folder's name under --model_root."),
    "anno_files_path": ("", "TF-mRNN's --annotations: files joined by ':'."),
    "vf_size": (0, "The feature width to insist on. 0: any."),
    "output": ("", "Where to write the result."),
    "json": (False, "Print one JSON object instead of a table."),
    "dry_run": (False, "Say what would be done, and do none of it."),
    "num_shards": (1, "Processes that share the encoding."),
    "shard_index": (0, "Which of them this is, from 0."),
    "pipeline_options": (
        "",
        "Apache Beam's options, in quotes, to spread the work over its workers.",
    ),
    "split": ("", "train, val or test."),
    "candidates": ("", "Captions or n-best lists, as COCO results."),
    "references": ("", "The true captions, in any annotation format."),
    "compare": ("", "Other captions of the same photos, for a paired test."),
    "watch": (False, "Score each new checkpoint, as TF-mRNN's validator does."),
    "eval_stat": (
        "",
        "With --watch, the steps to score: 'START STOP STEP' or 'FIRST STRIDE LAST'.",
    ),
    "watch_secs": (0.0, "With --watch: give up after this long with nothing new. 0: never."),
    "write_keywords": ("", "Write a line of keywords beside each photo, with this extension."),
    "write_txt": (False, "Write each caption to a .txt file beside its photo."),
    "write_sidecars": ("", "The same under another extension, such as .caption."),
    "write_xmp": (
        False,
        "Write each caption to XMP sidecars, as the description and the alt text.",
    ),
    "write_image_folder": (
        "",
        "Copy the photos and captions there, as a Hugging Face image folder.",
    ),
    "port": (0, "The port to listen on. 0: any that is free."),
    "refresh_only": (False, "Bring the captions up to date and exit, without serving."),
    "overwrite": (False, "Replace the file that --output names, whatever it holds."),
    "replace_descriptions": (False, "Replace a person's text in sidecars too, and keep a copy."),
    "prefix": ("", "Fixed words to put before each caption."),
    "names": ("", "Your own list of things and places to look for, one name a line."),
    "answer": ("", "For the app itself: ask the writer the question of this step, and exit."),
    "fast": (False, "Write with the small model, which is ten times as fast as the describer."),
    "describer_weights": ("", "The describer's files on disk. Default: downloaded."),
    "no_gender": (False, 'Say "person" and "child", not man, woman, boy or girl.'),
    "subject": ("", 'Exact words to put in the subject\'s place, such as "ohwx dog".'),
    "edits": (True, "Apply what a person decided in sglstm-review."),
    "ignore_verdict": (False, "Use a model although its experiment found it bad."),
    "rerank": (True, "Apply the model's saved reranker, if it has one."),
    "concepts": ("", "Each photo's concepts, from sglstm-concepts or any detector."),
    "val_candidates": ("", "Validation n-best lists, to tune on."),
    "val_concepts": ("", "The validation photos' concepts, if not in --concepts."),
    "theta": (-1.0, "The concepts' weight, from 0 to 1. Default: tuned."),
    "prune": (False, "Afterwards, delete the earlier versions of the models."),
    "min_fit": (0.0, "Leave a caption empty if its fit is below this. Sidecars have a default."),
    "show_fit": (False, "Print each caption's fit as a third column."),
    "limit": (0, "Most photos to give. 0: all that match."),
    "paths_only": (False, "Print only the paths, for a pipe."),
    "runtime": ("", "litert or tensorflow. Default: litert where the encoder is in int8."),
    "page": ("", "Where to write the HTML page. Default: beside --output."),
}


def _define(name: str, default: Any, about: str) -> None:
    if name in COMMA_SEPARATED:
        flags.DEFINE_list(name, list(map(str, default)), about)
    elif isinstance(default, tuple):
        flags.DEFINE_multi_string(name, [], about)
    else:
        kinds: dict[type, Any] = {
            bool: flags.DEFINE_bool,
            int: flags.DEFINE_integer,
            float: flags.DEFINE_float,
        }
        kinds.get(type(default), flags.DEFINE_string)(name, default, about)


_FIELDS = {
    field.name: (field.default, field.metadata["about"])
    for group in GROUPS
    for field in dataclasses.fields(group)
}
for _name, (_default, _about) in (_FIELDS | COMMAND_FLAGS).items():
    _define(_name, _default, _about)


def _expand(arguments: list[str]) -> list[str]:
    """Reads flagfiles, and puts the widths of --size before any width that is spelled out."""
    arguments = FLAGS.read_flags_from_files(arguments, force_gnu=True)
    # Notepad's byte order mark hides a first flag or comment from absl.
    arguments = [a.removeprefix("\ufeff") for a in arguments if not re.match("\ufeff(#|//|$)", a)]
    _parse(arguments)
    if FLAGS.size not in ("", *SIZES):
        raise InputError(f"--size must be small or paper, but is {FLAGS.size!r}.")
    return [f"--{k}={v}" for k, v in SIZES.get(FLAGS.size, {}).items()] + arguments


def _parse(arguments: list[str]) -> list[str]:
    FLAGS.unparse_flags()
    return FLAGS(["", *arguments])[1:]


def _preset(name: str) -> list[str]:
    if name not in presets():
        raise InputError(f"--preset must be one of {', '.join(presets())}, but is {name!r}.")
    return _expand([f"--flagfile={presets()[name]}"])


def typed(arguments: list[str]) -> list[str]:
    """The flags that stand on the command line itself, and not in a flagfile or a preset."""
    matches = (re.match(r"--?(\w+)", a) for a in itertools.takewhile("--".__ne__, arguments))
    names = (match[1] for match in matches if match)
    known = (name if name in FLAGS else name.removeprefix("no") for name in names)
    return [name for name in dict.fromkeys(known) if name in _FIELDS or name in COMMAND_FLAGS]


def parse(arguments: list[str]) -> list[str]:
    """Sets the flags from the preset and then the arguments. Returns the positional arguments."""
    on_command_line = typed(arguments)
    try:
        _parse(arguments := _expand(arguments))
        given = {name: FLAGS[name].value for name in _FIELDS if FLAGS[name].present}
        _parse(preset := _preset(FLAGS.preset) if FLAGS.preset else [])
        # A flagfile that repeats its preset, or is that preset, chooses nothing by that.
        repeated = {n for n in given if FLAGS[n].present and FLAGS[n].value == given[n]}
        CHOSEN.clear()
        CHOSEN.update(given.keys() - (repeated - set(on_command_line)))
        positional = _parse([*preset, *arguments])
    except (flags.Error, UnicodeDecodeError) as error:
        raise InputError(f"{str(error).rstrip('.')}. See --help.") from error
    if FLAGS.anno_files_path:
        FLAGS["annotations"].parse(FLAGS.anno_files_path.split(":"))
        CHOSEN.add("annotations")
    if FLAGS.model_name and not FLAGS.model_dir:
        FLAGS.model_dir = str(Path(FLAGS.model_root, FLAGS.model_name))
    for name in ("pre_trained_model_path", "guide_dir"):
        if FLAGS[name].value == "builtin" and not Path("builtin").exists():
            FLAGS[name].value = str(BUILT_IN)
    for name in ("data_dir", "model_dir", "work_dir", "guide_dir", "encoder"):
        require_utf8(name)
    return positional


def require_utf8(name: str) -> None:
    """Refuses a path flag that is not UTF-8."""
    if re.search("[\udc80-\udcff]", value := FLAGS[name].value):
        raise InputError(f"--{name}={value} is not UTF-8, and TensorFlow opens no such path.")


def given(group: type[Settings]) -> dict[str, Any]:
    """The group's settings that a flag or a flagfile sets."""
    values = {
        f.name: FLAGS[f.name].value for f in dataclasses.fields(group) if FLAGS[f.name].present
    }
    if "buckets" in values:
        if not all(item.isdecimal() for item in values["buckets"]):
            raise InputError(f"--buckets must be whole numbers, but is {','.join(FLAGS.buckets)}.")
        values["buckets"] = list(map(int, values["buckets"]))
    return values


def chosen() -> dict[str, Any]:
    """Returns the value of each setting that the user gave. A repeatable one's is a list."""
    values = {name: FLAGS[name].value for name in sorted(CHOSEN)}
    for name in values.keys() & COMMA_SEPARATED:
        values[name] = FLAGS[name].serializer.serialize(values[name])
    return values


def read(group: type[Group]) -> Group:
    """Returns the group's settings, as the flags give them."""
    return group(**given(group))


def remember_outputs() -> None:
    for target, before in OUTPUTS.items():
        if target.is_file() and not (before and os.path.samestat(before, target.stat())):
            remember_output(target, COMMAND[0])


def path(name: str) -> Path:
    """Returns a required flag's path."""
    if not FLAGS[name].value:
        raise InputError(f"--{name} is required. See --help.")
    return Path(FLAGS[name].value)


def output(name: str | Path, extensions: Sequence[str]) -> Path:
    """A file to write after long work. Only this command's own earlier result may be replaced."""
    target = Path(name)
    if target.suffix.lower() not in ("", *extensions):
        raise InputError(f"{target} cannot be written: the extensions are {', '.join(extensions)}.")
    atomic.require_writable(target)
    is_taken = target.is_file() and target.stat().st_size and not FLAGS.overwrite
    if is_taken and writer_of(target) != COMMAND[0]:
        raise InputError(
            f"{target} is already there, and is not as this command left it. Name another, or "
            "pass --overwrite."
        )
    OUTPUTS[target] = target.stat() if target.exists() else None
    return target


def choice(name: str, options: Sequence[str], default: str = "") -> str:
    """Returns a flag's value, which must be among `options`."""
    value = FLAGS[name].value or default
    if value not in options:
        raise InputError(f"--{name} must be one of {', '.join(options)}, but is {value!r}.")
    return str(value)


def usage(doc: str, names: Sequence[str], groups: Sequence[type[Settings]]) -> str:
    """Returns the text of --help."""

    def entry(name: str, choices: Sequence[str] = ()) -> str:
        flag = FLAGS[name]
        value = ",".join(flag.default) if isinstance(flag.default, list) else flag.default
        head = f"--[no]{name}" if flag.boolean else f"--{name}={value}"
        notes = [f"(default: {'on' if value else 'off'})"] if flag.boolean else []
        notes += [f"({', '.join(choices)})"] if choices else []
        about = flag.help.split(";\n")[0]
        return textwrap.fill(
            " ".join([f"{head:<29}", about, *notes]),
            100,
            initial_indent="  ",
            subsequent_indent=" " * 32,
        )

    lines = [doc.strip(), "", *map(entry, names), entry("preset", list(presets()))]
    lines.append(f"  {'--flagfile=':<29} A file of flags, one a line.")
    lines.append(f"  {'--version':<29} Prints the version.")
    for group in groups:
        lines += ["", f"{group.__doc__}:"]
        lines += [entry(f.name, f.metadata["choices"]) for f in dataclasses.fields(group)]
    return "\n".join(lines)
