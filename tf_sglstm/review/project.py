"""What is under review: an experiment's photos, or a plain folder of them."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tf_sglstm.captioning.manifest import (
    BUILT_IN,
    Adaptation,
    ModelManifest,
    ModelVerdict,
    is_found_bad,
)
from tf_sglstm.dataset.folder import DataManifest
from tf_sglstm.errors import InputError
from tf_sglstm.experiments.layout import WorkFolder
from tf_sglstm.experiments.record import final_run, read_outcome
from tf_sglstm.library import choices, indexing, opening
from tf_sglstm.library.database import Entry, Library
from tf_sglstm.library.index import attach_index
from tf_sglstm.library.run import Run
from tf_sglstm.photos.finding import find_photos
from tf_sglstm.photos.library_location import Location, with_links_followed
from tf_sglstm.review.settings import ReviewSettings
from tf_sglstm.storage import hashing

BUILT_IN_INSTEAD = "So these captions are the built-in model's. --ignore_verdict shows this one's."
RETRAINED = (
    "These captions are from the retrained model. It may give a correction's words to other "
    "photos too, so read those changed by retraining."
)
STILL_DESCRIBED = (
    "Retraining taught your corrections to the small model, and the describer still writes. Start "
    "the app with --fast for the retrained model's captions."
)
CHOICES = (
    *("model_dir", "encoder_weights", "names", "use_text", "ignore_verdict"),
    *("keyword_list", "max_keywords", "read_writing"),
    *("fast", "no_gender", "subject", "describer_weights"),
)
# What the flags gave, even if as a default: some of the settings, and perhaps `writer_style`.
Chosen = Mapping[str, Any] | None


@dataclass(frozen=True)
class Project:
    """Opening one makes its library if need be, and tells that library how it is captioned."""

    location: Location  # of the library
    photo_folder: Path  # which is the library's root, or lies in it
    work: WorkFolder  # for a plain folder, the one that holds the library
    is_experiment: bool
    settings: ReviewSettings

    @classmethod
    def of_experiment(
        cls, work_dir: Path, settings: ReviewSettings, chosen: Chosen = None
    ) -> "Project":
        """`work_dir` is the experiment's."""
        work = WorkFolder(Path(os.path.abspath(work_dir)))
        read_outcome(work)  # Refuses a folder that is not a finished experiment.
        named = settings.image_dir or DataManifest.load(work.data).image_dir
        if not Path(named).is_dir():
            raise InputError(
                f"The photos are no longer in {named}. Name their folder with --image_dir."
            )
        library = opening.open_library(folder := with_links_followed(Path(named)), work.path)
        project = cls(library.location, folder, work, True, settings)
        given = project._given(chosen)
        if not settings.model_dir:
            trained = project.trained_model()
            is_usable = trained and (settings.ignore_verdict or not is_found_bad(trained))
            given["model_dir"] = str(trained if is_usable else BUILT_IN)
            if not (is_usable or project._has_built_in_features()):  # These name another encoder.
                given["encoder_weights"] = ""
            if ModelManifest.load(Path(given["model_dir"])).model.use_text:
                given = choices.whatever_the_model(library) | given
        project._remember(library, given)
        return project

    @classmethod
    def of_photos(
        cls,
        folder: Path,
        work_dir: Path | None,
        settings: ReviewSettings,
        chosen: Chosen = None,
    ) -> "Project":
        """`work_dir` is where to keep the library."""
        if not folder.is_dir() or next(find_photos(folder, videos=True), None) is None:
            raise InputError(f"{folder} is not a folder of photos.")
        if work_dir and opening.is_experiment(work_dir):
            raise InputError(f"{work_dir} is an experiment's. Review it without naming the photos.")
        folder, work_dir = with_links_followed(folder), work_dir and Path(os.path.abspath(work_dir))
        library = opening.open_library(folder, work_dir)
        project = cls(
            library.location, folder, WorkFolder(library.location.folder), False, settings
        )
        project._take_up_retrained_model(library)
        project._remember(library, project._given(chosen))
        return project

    def _given(self, chosen: Chosen) -> dict[str, Any]:
        given = {**self.settings.changed(), **(chosen or {})}
        return {name: given[name] for name in (*CHOICES, "writer_style") if name in given}

    def _remember(self, library: Library, given: dict[str, Any]) -> None:
        """A choice that cannot work is refused first, so that it is not remembered."""
        opening.gather(library, self.photo_folder, given)
        choices.remember(library, Run(library, given).choices)

    def _take_up_retrained_model(self, library: Library) -> None:
        """Once after each retraining, unless the new model was found bad."""
        trained = None if opening.is_experiment(self.work.path) else self.trained_model()
        if trained and library.setting("retrained") != (
            digest := hashing.file_digest(self.work.results)
        ):
            library.set_setting("retrained", digest)
            if self.settings.ignore_verdict or not is_found_bad(trained):
                # A few corrections are no reason to give up the describer's captions.
                writer = {"fast": False} if library.setting("describes") else {}
                chosen = choices.remembered(library) | writer | {"model_dir": str(trained)}
                choices.remember(library, chosen)

    def library(self) -> Library:
        """Opens the library with its index, for one thread."""
        library = Library(self.location, self.location.file)
        attach_index(library, self.photo_folder)
        return library

    def model_dir(self, library: Library) -> Path:
        """Returns the model that the photos are captioned with."""
        return Path(choices.remembered(library).get("model_dir") or BUILT_IN)

    def unremembered_choices(self, library: Library) -> dict[str, Any]:
        """Returns what a run needs besides the choices that the library remembers."""
        if self.is_experiment and self.model_dir(library) == BUILT_IN:
            return {"data_dir": str(self.work.data)} if self._has_built_in_features() else {}
        return {"encoder": self.settings.encoder}

    def _has_built_in_features(self) -> bool:
        return ModelManifest.load(BUILT_IN).encoder.matches(
            DataManifest.load(self.work.data).encoder
        )

    def photos(self, passed_over: Counter[str] | None = None) -> Iterator[Path]:
        """Yields the folder's photos."""
        return indexing.photos_below(
            self.photo_folder, self.settings.exclude, passed_over, self.work.path
        )

    def name_of(self, library: Library, entry: Entry) -> str:
        """Returns a file's path from the photo folder."""
        if self.photo_folder == library.root:
            return entry.name
        return os.path.relpath(library.path_of(entry.name), self.photo_folder)

    def trained_model(self) -> Path | None:
        """Returns the model that the work folder's experiment ended with, if it has."""
        has_results = self.work.record.exists() and self.work.results.exists()
        return self.work.model(final_run(*read_outcome(self.work))) if has_results else None

    def verdict(self, library: Library) -> ModelVerdict | None:
        """Returns what to tell the person of the trained model."""
        if not (folder := self.trained_model()):
            return None
        model_dir = self.model_dir(library)
        # Corrections alone leave no photos to hold out, so only what adapting found counts.
        if not self.is_experiment and (adaptation := Adaptation.load(folder)):
            if model_dir != folder:
                return None
            if adaptation.adapted and choices.remembered(library).get("fast") is False:
                return ModelVerdict(True, STILL_DESCRIBED)
            return ModelVerdict(adaptation.adapted, adaptation.why or RETRAINED)
        verdict = ModelVerdict.load(folder)
        if verdict and self.is_experiment and model_dir == BUILT_IN:
            return ModelVerdict(False, f"{verdict.why} {BUILT_IN_INSTEAD}")
        return verdict
