"""Lays a preset's runs out as stages: data, audit, models, scores, results and report."""

import dataclasses
import functools
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tf_sglstm import __version__, files
from tf_sglstm.concepts.tags import read_tags
from tf_sglstm.corpus import wordnet
from tf_sglstm.corpus.collection import photo_root, sources
from tf_sglstm.corpus.locate import find_photos
from tf_sglstm.corpus.readers import SPLIT_LISTS
from tf_sglstm.errors import InputError
from tf_sglstm.evaluation import metrics
from tf_sglstm.experiments import building, demo
from tf_sglstm.experiments.baselines import BASELINES
from tf_sglstm.experiments.layout import WorkFolder, seeded
from tf_sglstm.experiments.recipes import Run, make_plan
from tf_sglstm.experiments.record import Record
from tf_sglstm.experiments.scoring import Judge
from tf_sglstm.experiments.stages import Stage
from tf_sglstm.features.data_folder import DataFolder
from tf_sglstm.features.pairs import training_pairs
from tf_sglstm.features.prepare import Preparation
from tf_sglstm.guidance.word_vectors import vector_width
from tf_sglstm.manifests import FORMAT_VERSION
from tf_sglstm.settings import ConceptSettings, ExperimentSettings
from tf_sglstm.training.job import PATHS, Job

LIMITS = ("num_epoch", "patience", "max_steps")
HOUSEKEEPING = ("checkpoint_secs", "keep_checkpoints", "log_every")
WITHOUT_CLASSIFIER = ("dinov2-small",)


@dataclass
class Experiment:
    preset: str
    work: WorkFolder
    preparation: Preparation
    job: Job
    settings: ExperimentSettings
    concepts: ConceptSettings
    keep_above: float

    def __post_init__(self) -> None:
        """Refuses what cannot work, before any long work starts."""
        self.is_demo = self.preset == "demo" and not self.preparation.source.annotations
        if self.is_demo:
            listing = (str(self.work.path / "demo" / demo.LISTING),)
            source = dataclasses.replace(self.preparation.source, annotations=listing, image_dir="")
            self.preparation = dataclasses.replace(self.preparation, source=source)
        if os.environ.get("TF_CONFIG"):
            raise InputError("TF_CONFIG is set, but only sglstm-train runs on several machines.")
        if self.job.guide.guide_dir:
            raise InputError("--guide_dir is for sglstm-train. An experiment trains its own guide.")
        for path in self.job.guide.word_vectors:
            vector_width(Path(path))
        self.plan = make_plan(self.preset, self.job, self.settings)
        # The first subset is checked as it trains.
        _, *self._unchecked = dict.fromkeys(run.job.pairs for run in self.plan.runs if run.job)
        if any(run.detector or run.contends for run in self.plan.runs):
            metrics.require_metric(self.settings.metric, "metric")
        if any(run.detector for run in self.plan.runs):
            wordnet.load()
            if self.concepts.tags:
                read_tags(Path(self.concepts.tags), self.preparation.reading)
            if self.concepts.concept_list:
                files.read_text(Path(self.concepts.concept_list))
        hierse = any(run.detector == "hierse" for run in self.plan.runs)
        if hierse and (encoder := self.preparation.encoder.encoder) in WITHOUT_CLASSIFIER:
            raise InputError(
                f"HierSE needs ImageNet probabilities, and --encoder={encoder} has no classifier. "
                "Choose another, or leave the hierse runs out with --runs."
            )
        if self.settings.spice:
            metrics.require_spice()

    @functools.cached_property
    def _judge(self) -> Judge:
        return Judge(self.work, self.settings)

    def stages(self) -> list[Stage]:
        work, stages = self.work, list(self._data_stages())
        if any(run.audited for run in self.plan.runs):
            audit = functools.partial(building.audit_data, work, self.keep_above)
            stages.append(Stage("audit", self.keep_above, ["data"], [work.audit], audit))
        scored = [self._score_stage(name, None) for name in BASELINES]
        stages += scored  # First, so that a test split that cannot be scored is found early.
        for repeat in range(self.settings.seeds):
            for run in self.plan.runs:
                stages.append((self._train_stage if run.job else self._join_stage)(run, repeat))
                if run.listed:
                    scored.append(self._score_stage(seeded(run.name, repeat), run))
                    stages.append(scored[-1])
        about = [self.preset, self.plan.not_run, dataclasses.asdict(self.settings), __version__]
        needs, outputs = [stage.name for stage in scored], [work.results, work.record, work.report]
        return [*stages, Stage("report", [about, needs], needs, outputs, self._report)]

    def _data_stages(self) -> Iterator[Stage]:
        settings: dict[str, Any] = dataclasses.asdict(self.preparation)
        if self.is_demo:
            listing = Path(self.preparation.source.annotations[0])
            seed = self.preparation.text.split_seed
            yield Stage("demo", seed, [], [listing], lambda: demo.draw(listing.parent, seed))
            settings["source"] = None
        else:
            settings["files"] = files.digest(list(self._source_files()))
        build = functools.partial(building.prepare_data, self.preparation, self.work)
        yield Stage("data", settings, ["demo"], [self.work.data / "manifest.json"], build)

    def _source_files(self) -> Iterator[tuple[str, int, int]]:
        """Sizes and times only. If they change and the content has not, no model is rebuilt."""
        source, encoder = self.preparation.source, self.preparation.encoder
        given = [path for path, _ in sources(source)]
        for path in given:
            if not path.exists():
                raise InputError(f"{path}: no such file or folder.")
        lists = [path.parent / n for path in given for names in SPLIT_LISTS.values() for n in names]
        others = filter(None, (source.vocab_path, encoder.encoder, encoder.encoder_weights))
        root, own = photo_root(source), os.path.abspath(self.work.path) + os.sep
        paths = list(find_photos(root, (".txt",)) if source.vf_dir else find_photos(root))
        for path in [*given, *lists, *map(Path, others)]:
            paths += find_photos(path, ("",)) if path.is_dir() else [path]
        for name in map(os.path.abspath, paths):
            if not name.startswith(own) and os.path.exists(name):
                yield name, os.stat(name).st_size, os.stat(name).st_mtime_ns

    def _train_stage(self, run: Run, repeat: int) -> Stage:
        assert run.job
        work, name = self.work, seeded(run.name, repeat)
        job = run.job.but(seed=(run.job.train.seed + repeat) % 2**31)
        flags = job.flags()
        settings = {k: v for k, v in flags.items() if k not in (*PATHS, *LIMITS, *HOUSEKEEPING)}
        read = [*job.pairs.verdicts, *(job.guide.word_vectors if run.guide else [])]
        settings["files"] = list(map(_digest, read))
        if run.guide:
            job = job.but(guide_dir=str(work.model(seeded(run.guide, repeat))))
        else:
            del settings["vectorizer"]
            job = job.but(vectorizer=Job().guide.vectorizer, word_vectors=())
        if run.start:
            job = job.but(pre_trained_model_path=str(work.model(seeded(run.start, repeat))))
        elif start := job.train.pre_trained_model_path:
            settings["start"] = _digest(str(Path(start, "weights.npz")))
        if run.audited:
            job = job.but(verdicts=(str(work.audit), *job.pairs.verdicts))
        job.check()

        def build() -> None:
            self._check_subsets()
            building.train_model(job, work, name)

        return Stage(
            f"model-{name}",
            settings,
            ["data", *["audit"] * run.audited, *_model_stages(run, repeat)],
            [work.model(name) / "model.json", work.model(name) / "weights.npz"],
            build,
            {limit: flags[limit] for limit in LIMITS},
            scratch=work.model(name),
        )

    def _check_subsets(self) -> None:
        """Before the first run trains, refuses a later one that would have too little text."""
        while self._unchecked:
            data = DataFolder(self.work.data)
            training_pairs(data, self._unchecked.pop(0), data.vocabulary)

    def _join_stage(self, run: Run, repeat: int) -> Stage:
        work, name, reading = self.work, seeded(run.name, repeat), self.preparation.reading
        concepts = dataclasses.replace(self.concepts, method=run.detector or "neivote")
        concepts = dataclasses.replace(concepts, concept_score="sum") if run.summed else concepts
        vectors, metric = next(iter(self.job.guide.word_vectors), ""), self.settings.metric

        def build() -> None:
            members = [work.model(seeded(member, repeat)) for member in run.members]
            building.join_models(members, work.model(name))
            if run.detector:
                building.attach_reranker(work, name, concepts, reading, vectors, metric)

        settings: list[Any] = []
        if run.detector:
            read = filter(None, (concepts.tags, concepts.concept_list, vectors))
            settings = [dataclasses.asdict(concepts), metric, *map(_digest, read)]
        outputs = [work.model(name) / "model.json"]
        return Stage(f"model-{name}", settings, _model_stages(run, repeat), outputs, build)

    def _score_stage(self, name: str, run: Run | None) -> Stage:
        settings = self.settings
        choice = settings.metric if run and run.contends else ""
        return Stage(
            f"score-{name}",
            [settings.test_subset, settings.spice, metrics.available_metrics(), choice],
            ["data", f"model-{name}"],
            [self.work.captions(name), self.work.counts(name)],
            lambda: self._judge.score(name, run),
        )

    def _report(self) -> None:
        from tf_sglstm.experiments.report import write_report

        seeds, runs = range(self.settings.seeds), [run for run in self.plan.runs if run.listed]
        repeats = {run.name: [seeded(run.name, repeat) for repeat in seeds] for run in runs}
        results = self._judge.results(repeats | {name: [name] for name in BASELINES})
        chosen = max(
            (run.name for run in runs if run.contends),
            key=lambda name: results[name]["details"]["validation"][self.settings.metric],
            default=None,
        )
        if chosen:
            results[chosen]["details"]["chosen"] = True
        record = Record(
            format_version=FORMAT_VERSION,
            preset=self.preset,
            chosen=chosen,
            demo=self.is_demo,
            not_run=self.plan.not_run,
            split=self._judge.split,
            photos=len(self._judge.photos),
            data_fingerprint=self._judge.data.fingerprint,
            settings=self.settings,
        )
        files.write_json(self.work.results, results)
        files.write_json(self.work.record, dataclasses.asdict(record))
        write_report(self.work, self.work.report, self.settings.gallery_size)


def _model_stages(run: Run, repeat: int) -> list[str]:
    return [f"model-{seeded(name, repeat)}" for name in run.needs]


def _digest(path: str) -> str:
    below = find_photos(Path(path), ("",)) if Path(path).is_dir() else [Path(path)]
    return files.digest(list(map(files.file_digest, below)))
