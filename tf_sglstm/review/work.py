"""The app's jobs: which commands each runs, and how long it is expected to take."""

import os
import sys
from pathlib import Path

from tf_sglstm.captioning.manifest import ModelManifest
from tf_sglstm.collection import database
from tf_sglstm.collection.edits import Edits, corrections
from tf_sglstm.encoders.identity import SAVED_MODEL
from tf_sglstm.errors import InputError
from tf_sglstm.review.jobs import CAPTIONS, Command, Job
from tf_sglstm.review.project import Project
from tf_sglstm.storage import atomic, parsing

FEWEST_CORRECTIONS = 20  # to retrain on, where there is no other text
# Until a folder has recorded its own times.
FIRST_SECONDS = {"data": 30.0, "model-robust-1": 240.0, "score-robust": 20.0, "report": 20.0}
SECONDS_TO_START, SECONDS_A_PHOTO = 10.0, 0.1


def captioning(project: Project) -> Job:
    return Job("Captioning", [_refresh(project)], {CAPTIONS: SECONDS_TO_START})


def naming(project: Project) -> Job:
    return Job("Naming", [_refresh(project, "--names_only")], {CAPTIONS: SECONDS_TO_START})


def retraining(project: Project) -> Job:
    flags = _experiment_again(project) if project.is_experiment else _continue_the_model(project)
    seconds = {}
    for path in (project.work.path / "stages").glob("*.json"):
        with parsing.fields_of(path):
            seconds[path.stem] = float(parsing.read_json(path).get("seconds") or 0)
    # A run that had nothing to learn was quick, and says nothing of one that has.
    seconds |= {n: s for n, s in FIRST_SECONDS.items() if not seconds or seconds.get(n, s) < s / 10}
    with database.reading(project.database) as tables:
        [photos] = tables.execute("select count(*) from photos where present").fetchone()
    seconds[CAPTIONS] = SECONDS_TO_START + SECONDS_A_PHOTO * photos
    return Job("Retraining", [flags, _refresh(project)], seconds)


def _refresh(project: Project, *more: str) -> Command:
    flags = [f"--{name}={value}" for name, value in project.settings.changed().items()]
    photos = [] if project.is_experiment else [str(project.photo_folder)]
    return _command(
        "review", "--refresh_only", f"--work_dir={project.work.path}", *flags, *more, *photos
    )


def _experiment_again(project: Project) -> Command:
    work = project.work
    if not work.command.exists():
        raise InputError(
            "This folder does not record its experiment's flags. Run sglstm-experiment again "
            "with the same flags: it learns from your edits too."
        )
    with parsing.fields_of(work.command):
        last = parsing.read_json(work.command)
        flags = [flag for flag in last["flags"] if flag.lstrip("-") not in ("prune", "json")]
        places = [Path(last["folder"]), *work.path.parents, Path.cwd()]
    flags += [f"--image_dir={project.photo_folder}"] * bool(project.settings.image_dir)
    words = [word for flag in flags for word in flag.split("=", 1)]
    pairs = zip(words, words[1:], strict=False)
    inputs = [value for name, value in pairs if name.lstrip("-") in ("annotations", "flagfile")]
    for place in filter(Path.is_dir, places):  # The project may have moved as a whole.
        if all((place / name).exists() for name in inputs):
            return _command("experiment", *flags, f"--work_dir={work.path}")._replace(
                folder=str(place)
            )
    raise InputError(
        f"The experiment was run in {places[0]} on {', '.join(inputs)}, which is no longer there. "
        f"Run sglstm-experiment once with the new paths and --work_dir={work.path}."
    )


def _continue_the_model(project: Project) -> Command:
    """Every correction is trained on, so none is held out to judge by."""
    settled = corrections(Edits(project.work.path).by_name(project.photo_folder))
    if len(settled) < FEWEST_CORRECTIONS:
        raise InputError(
            f"Retraining needs {FEWEST_CORRECTIONS} approved or edited captions, and there are "
            f"{len(settled)}."
        )
    rows = ({"image": name, "text": correction.text} for name, correction in settled.items())
    atomic.write_json_lines(project.corrections, rows)
    encoder, given = ModelManifest.load(project.first_model).encoder, project.settings
    values = {
        "annotations": project.corrections,
        "image_dir": project.photo_folder,
        "work_dir": project.work.path,
        "pre_trained_model_path": project.first_model,
        "encoder": given.encoder if encoder.name == SAVED_MODEL else encoder.name,
        "encoder_weights": given.encoder_weights,
        "image_size": encoder.image_size,
        "keep_above": 1e-6,
        "val_size": 1,
        "test_size": 1,
    }
    flags = ["--preset=robust", "--nowordnet_filter", "--nobuilt_in"]
    return _command("experiment", *flags, *(f"--{name}={value}" for name, value in values.items()))


def _command(name: str, *arguments: str) -> Command:
    return Command([sys.executable, "-m", f"tf_sglstm.bin.{name}", *arguments], os.getcwd())
