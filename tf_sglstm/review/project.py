"""What is under review: an experiment's work folder, or a plain folder of photos."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path

from tf_sglstm.captioning.manifest import Adaptation, ModelManifest, ModelVerdict, default_model
from tf_sglstm.corpus.locate import find_photos, is_outside
from tf_sglstm.data import edits
from tf_sglstm.data.folder import DataManifest
from tf_sglstm.encoders.identity import SAVED_MODEL
from tf_sglstm.errors import InputError
from tf_sglstm.experiments.layout import WorkFolder
from tf_sglstm.experiments.record import final_run, read_outcome
from tf_sglstm.review.jobs import Command
from tf_sglstm.review.settings import ReviewSettings
from tf_sglstm.storage import atomic, locks, parsing

FEWEST_CORRECTIONS = 20  # to retrain on, where there is no other text
ENOUGH_TO_HOLD_OUT = 150  # A tenth of fewer would judge nothing, and be missed in training.
RETRAINED = (
    "These captions are from the retrained model. It may give a correction's words to other "
    "photos too, so read those changed by retraining."
)


@dataclass(frozen=True)
class Project:
    work: WorkFolder
    photo_folder: Path
    is_experiment: bool
    settings: ReviewSettings

    @classmethod
    def of_experiment(cls, work_dir: Path, settings: ReviewSettings) -> "Project":
        work = WorkFolder(work_dir.absolute())
        read_outcome(work)  # Refuses a folder that is not a finished experiment.
        folder = settings.image_dir or DataManifest.load(work.data).image_dir
        if not Path(folder).is_dir():
            raise InputError(
                f"The photos are no longer in {folder}. Name their folder with --image_dir."
            )
        return cls(work, Path(folder).absolute(), True, settings)

    @classmethod
    def of_photos(cls, folder: Path, work_dir: Path | None, settings: ReviewSettings) -> "Project":
        if not folder.is_dir() or next(find_photos(folder), None) is None:
            raise InputError(f"{folder} is not a folder of photos.")
        if not work_dir and not os.access(folder, os.W_OK):
            raise InputError(f"Edits cannot be kept in {folder}. Name a place with --work_dir.")
        work = WorkFolder((work_dir or folder / edits.OWN_FOLDER).absolute())
        if not (work.path / "experiment.lock").exists():
            with locks.claim(work.path, "experiment"):  # Retraining is an experiment in it.
                pass
        elif not (work.path / edits.FILE).exists() and work.data.exists():
            raise InputError(
                f"{work.path} is an experiment's. Review it without naming the photos."
            )
        return cls(work, folder.absolute(), False, settings)

    @property
    def database(self) -> Path:
        return self.work.path / edits.FILE

    def path_to_show(self, name: str) -> Path | None:
        hidden = is_outside(name) and not self.settings.show_outside_photos
        return None if hidden else self.photo_folder / name

    def trained_model(self) -> Path | None:
        has_results = self.work.record.exists() and self.work.results.exists()
        return self.work.model(final_run(*read_outcome(self.work))) if has_results else None

    def verdict(self) -> ModelVerdict | None:
        if not (folder := self.trained_model()):
            return None
        # Corrections alone leave few photos to hold out, but adapting makes its own check.
        if not self.is_experiment and (adaptation := Adaptation.load(folder)):
            return ModelVerdict(adaptation.adapted, adaptation.why or RETRAINED)
        return ModelVerdict.load(folder)

    def model_dir(self) -> Path:
        """With no experiment, a retrained model takes over only if it passed its checks."""
        trained, verdict = self.trained_model(), self.verdict()
        if self.is_experiment:
            return Path(self.settings.model_dir or trained or self._first_model)
        return trained if trained and verdict and verdict.use else self._first_model

    @property
    def _first_model(self) -> Path:
        given = self.settings
        return Path(
            given.model_dir or default_model(given.encoder, given.encoder_weights)
        ).absolute()

    def refresh_command(self) -> Command:
        flags = [f"--{name}={value}" for name, value in self.settings.changed().items()]
        photos = [] if self.is_experiment else [str(self.photo_folder)]
        return _command("review", "--refresh_only", f"--work_dir={self.work.path}", *flags, *photos)

    def retrain_command(self) -> Command:
        if not self.is_experiment:
            return _command("experiment", *self._flags_to_continue_the_model())
        if not self.work.command.exists():
            raise InputError(
                "This folder does not record its experiment's flags. Run sglstm-experiment again "
                "with the same flags: it learns from your edits too."
            )
        with parsing.fields_of(self.work.command):
            last = parsing.read_json(self.work.command)
            flags = [flag for flag in last["flags"] if flag.lstrip("-") not in ("prune", "json")]
            command = _command("experiment", *flags, f"--work_dir={self.work.path}")
            return command._replace(folder=last["folder"])

    def _flags_to_continue_the_model(self) -> list[str]:
        corrections = edits.Edits.load(self.work.path).corrections
        if len(corrections) < FEWEST_CORRECTIONS:
            raise InputError(
                f"Retraining needs {FEWEST_CORRECTIONS} approved or edited captions, and there are "
                f"{len(corrections)}."
            )
        listing, manifest = (
            self.work.cache / "corrections.jsonl",
            ModelManifest.load(self._first_model),
        )
        atomic.write_json_lines(listing, ({"image": n, "text": t} for n, t in corrections.items()))
        encoder = manifest.encoder
        values = {
            "annotations": listing,
            "image_dir": self.photo_folder,
            "work_dir": self.work.path,
            "pre_trained_model_path": self._first_model,
            "encoder": self.settings.encoder if encoder.name == SAVED_MODEL else encoder.name,
            "encoder_weights": self.settings.encoder_weights,
            "image_size": encoder.image_size,
            "keep_above": 1e-6,
        }
        if len(corrections) < ENOUGH_TO_HOLD_OUT:
            values |= {"val_size": 1, "test_size": 1}
        return ["--preset=robust", "--nowordnet_filter", *(f"--{k}={v}" for k, v in values.items())]


def _command(name: str, *arguments: str) -> Command:
    return Command([sys.executable, "-m", f"tf_sglstm.bin.{name}", *arguments], os.getcwd())
