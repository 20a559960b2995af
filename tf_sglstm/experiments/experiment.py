"""Lays a preset's runs out as stages: data, audit, models, scores, results and report."""

import dataclasses
import functools
from collections.abc import Container, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from absl import logging

from tf_sglstm import __version__
from tf_sglstm.captioning.manifest import BUILT_IN, ModelManifest
from tf_sglstm.dataset.collection import photo_root
from tf_sglstm.dataset.folder import MANIFEST, DataFolder
from tf_sglstm.dataset.prepare import UNPACKED, Preparation
from tf_sglstm.dataset.settings import SourceSettings
from tf_sglstm.decoding.settings import DecodeSettings
from tf_sglstm.encoders.identity import FEATURE_FILES
from tf_sglstm.errors import InputError
from tf_sglstm.evaluation import metrics
from tf_sglstm.experiments import building, checks, demo
from tf_sglstm.experiments.building import ModelStages
from tf_sglstm.experiments.layout import WorkFolder, seeded
from tf_sglstm.experiments.recipes import Run, make_plan
from tf_sglstm.experiments.record import Record
from tf_sglstm.experiments.scoring import BASELINES, RunScorer
from tf_sglstm.experiments.settings import ExperimentSettings
from tf_sglstm.experiments.stages import Stage, content_digest, source_stamps
from tf_sglstm.library.corrections import read_reviewed
from tf_sglstm.rerank.settings import ConceptSettings
from tf_sglstm.storage import atomic, hashing
from tf_sglstm.storage.manifests import FORMAT_VERSION, read_as
from tf_sglstm.training.job import ARCHITECTURE, TrainingJob, continuing


@dataclass
class Experiment:
    preset: str
    work: WorkFolder
    preparation: Preparation
    job: TrainingJob
    settings: ExperimentSettings
    concepts: ConceptSettings
    keep_above: float

    def __post_init__(self) -> None:
        source = self.preparation.source
        self.is_demo = self.settings.demo and not source.annotations
        if self.is_demo:
            listing = (str(self.work.path / "demo" / demo.LISTING),)
            source = dataclasses.replace(source, annotations=listing, image_dir="")
        exclude = self.preparation.reading.exclude
        reviewed = read_reviewed(self._photo_folder(source), self.work.path, exclude)
        self.preparation = dataclasses.replace(
            self.preparation, source=source, corrections=reviewed.corrections
        )
        checks.check_job(self.job)
        self.plan = make_plan(
            self.preset,
            self.job,
            self.settings,
            FEATURE_FILES if source.vf_dir else self.preparation.encoder.encoder,
            self.concepts.tags,
        )
        checks.check_plan(self.plan, self.preparation, self.settings, self.concepts)
        self._models = ModelStages(
            self.work,
            self.plan,
            self._open_data,
            reviewed.verdicts,
            self.concepts,
            self.preparation.reading,
            next(iter(self.job.guide.word_vectors), ""),
            self.settings.metric,
            self.settings.true_captions,
        )

    def _photo_folder(self, source: SourceSettings) -> Path:
        unpacked = self.work.data / UNPACKED
        return unpacked if unpacked.is_dir() and not source.image_dir else photo_root(source)

    def _open_data(self) -> DataFolder:
        return DataFolder(self.work.data, encoder_weights=self.preparation.encoder.encoder_weights)

    @functools.cached_property
    def _scorer(self) -> RunScorer:
        return RunScorer(self.work, self.settings, self._open_data())

    def stages(self) -> list[Stage]:
        """Returns the stages in the order in which they run."""
        work, stages = self.work, list(self._data_stages())
        if any(run.audited for run in self.plan.runs):
            stages.append(Stage("audit", self.keep_above, ["data"], [work.audit], self._audit))
        scored = [self._score_stage(name, None, 0) for name in BASELINES]
        stages += scored  # First, so that a test split that cannot be scored is found early.
        for repeat in range(self.settings.seeds):
            last: list[Stage] = []  # Tuning waits, so that it changes no guide or reranker.
            for run in self.plan.runs:
                stages.append(self._models.stage(run, repeat))
                if run.listed:
                    scored.append(self._score_stage(seeded(run.name, repeat), run, repeat))
                    if self._is_tuned(run):
                        last += [self._tune_stage(run, repeat), scored[-1]]
                    else:
                        stages.append(scored[-1])
            stages += last
        return [*stages, self._report_stage([stage.name for stage in scored])]

    def _data_stages(self) -> Iterator[Stage]:
        groups = {
            name: getattr(self.preparation, name)
            for name in ("source", "reading", "text", "encoder")
        }
        settings: dict[str, Any] = {name: group.changed() for name, group in groups.items()}
        inputs: dict[str, Any] = {"source": None}
        if self.is_demo:
            listing = Path(self.preparation.source.annotations[0])
            seed = self.preparation.text.split_seed
            drawing = [seed, demo.SPLITS]
            yield Stage("demo", drawing, [], [listing], lambda: demo.draw(listing.parent, seed))
        else:
            inputs = {
                "files": hashing.digest(list(source_stamps(self.preparation, self.work.path)))
            }
        if self.preparation.corrections:
            inputs["corrections"] = self.preparation.corrections
        build = functools.partial(building.prepare_data, self.preparation, self.work)
        outputs = [self.work.data / MANIFEST]
        yield Stage("data", settings | inputs, ["demo"], outputs, build)

    def _audit(self) -> str:
        return building.audit_data(
            self._open_data(), self.work, self.keep_above, self.settings.show_outside_photos
        )

    def _is_tuned(self, run: Run | None) -> bool:
        """A reranker chooses its own search."""
        return bool(self.settings.tune_decoding and run and not run.detector)

    def _tune_stage(self, run: Run, repeat: int) -> Stage:
        name = seeded(run.name, repeat)
        path, folder = self.work.decoding(name), self.work.model(name)
        return Stage(
            f"tune-{name}",
            [self.settings.test_subset, self._models.decoding(run, repeat).changed()],
            ["data", f"model-{name}"],
            [path],
            lambda: self._scorer.tune_decoding(name, run),
            finish=lambda: building.set_decoding(folder, read_as(path, DecodeSettings)),
        )

    def _score_stage(self, name: str, run: Run | None, repeat: int) -> Stage:
        choice = self.settings.metric if run and run.is_candidate else ""
        names = [metric for metric in metrics.available_metrics() if metric != "chrF"]
        settings = [self.settings.test_subset, self.settings.spice, names, choice]
        if self.settings.true_captions:
            settings.append(content_digest(self.settings.true_captions))
        decoding = self._models.decoding(run, repeat).changed() if run else {}
        return Stage(
            f"score-{name}",
            [*settings, decoding],
            ["data", f"model-{name}", *([f"tune-{name}"] if self._is_tuned(run) else [])],
            [self.work.captions(name), self.work.counts(name)],
            lambda: self._scorer.score(name, run),
        )

    def _report_stage(self, needs: list[str]) -> Stage:
        return Stage(
            "report",
            [[self.preset, self.plan.not_run, self.settings.changed(), __version__], needs],
            needs,
            [self.work.results, self.work.record, self.work.report],
            self._report,
        )

    def _report(self) -> None:
        from tf_sglstm.experiments.report import write_report
        from tf_sglstm.experiments.verdict import add_verdicts

        seeds, runs = range(self.settings.seeds), [run for run in self.plan.runs if run.listed]
        repeats = {run.name: [seeded(run.name, repeat) for repeat in seeds] for run in runs}
        results = self._scorer.results(repeats | {name: [name] for name in BASELINES})
        chosen = max(
            (run.name for run in runs if run.is_candidate),
            key=lambda name: results[name]["details"]["validation"][self.settings.metric],
            default=None,
        )
        if chosen:
            results[chosen]["details"]["chosen"] = True
        if not self.is_demo:
            add_verdicts(results, self._scorer)
        record = Record(
            format_version=FORMAT_VERSION,
            preset=self.preset,
            chosen=chosen,
            demo=self.is_demo,
            not_run=self.plan.not_run,
            split=self._scorer.split,
            photos=len(self._scorer.photos),
            data_fingerprint=self._scorer.data.fingerprint,
            settings=self.settings,
        )
        atomic.write_json(self.work.results, results)
        atomic.write_json(self.work.record, dataclasses.asdict(record))
        write_report(
            self.work,
            self.work.report,
            self.settings.gallery_size,
            outside_too=self.settings.show_outside_photos,
        )


def with_start(experiment: Experiment, chosen: Container[str]) -> Experiment:
    """Returns the experiment, set to continue the built-in model if it may and the data suits.

    `chosen` names the settings that the user gave.
    """
    job, data_dir = experiment.job, experiment.work.data
    is_open = not (experiment.settings.from_scratch or job.train.pre_trained_model_path)
    if not (is_open and (data_dir / MANIFEST).exists()):
        return experiment
    if cause := _obstacle(job, chosen, DataFolder(data_dir)):
        logging.info("Training starts from scratch, not from the built-in model: %s.", cause)
        return experiment
    logging.info("Training continues the built-in model. --from_scratch does not.")
    return dataclasses.replace(experiment, job=continuing(job, BUILT_IN, chosen))


def _obstacle(job: TrainingJob, chosen: Container[str], data: DataFolder) -> str:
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
