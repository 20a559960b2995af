"""The stage that trains each run, or joins it from others."""

import dataclasses
import functools
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tf_sglstm.captioning.manifest import MANIFEST, WEIGHTS
from tf_sglstm.concepts.settings import ConceptSettings
from tf_sglstm.corpus.settings import ReadSettings
from tf_sglstm.data.folder import DataFolder
from tf_sglstm.data.pairs import training_pairs
from tf_sglstm.decoding.settings import DecodeSettings
from tf_sglstm.experiments import building, format_1, guiding_texts
from tf_sglstm.experiments.layout import WorkFolder, seeded
from tf_sglstm.experiments.recipes import Plan, Run
from tf_sglstm.experiments.sources import content_digest
from tf_sglstm.experiments.stages import Stage
from tf_sglstm.options import LIMIT
from tf_sglstm.storage import atomic, hashing
from tf_sglstm.text.tokenizers import WordTokenizer
from tf_sglstm.training.job import Job


@dataclass
class ModelStages:
    work: WorkFolder
    plan: Plan
    open_data: Callable[[], DataFolder]
    sentence_edits: list[dict[str, Any]]
    # For reranking:
    concepts: ConceptSettings
    reading: ReadSettings
    word_vectors: str
    metric: str
    true_captions: str

    def __post_init__(self) -> None:
        # The first subset is checked as it trains.
        _, *self._unchecked = dict.fromkeys(run.job.pairs for run in self.plan.runs if run.job)
        self._unchecked_texts = [run for run in self.plan.runs if self._texts_file(run)]

    def stage(self, run: Run, repeat: int) -> Stage:
        stage = self._train(run, repeat) if run.job else self._join(run, repeat)
        folder = self.work.model(seeded(run.name, repeat))
        finish = functools.partial(building.set_decoding, folder, self.decoding(run, repeat))
        return dataclasses.replace(stage, model_dir=folder, finish=finish)

    def _first_trained(self, run: Run) -> Run:
        while not run.job:
            run = next(other for other in self.plan.runs if other.name == run.members[0])
        return run

    def _job(self, run: Run, repeat: int) -> Job:
        job = self._first_trained(run).job
        assert job
        return job.with_settings(seed=(job.train.seed + repeat) % 2**31)

    def decoding(self, run: Run, repeat: int) -> DecodeSettings:
        return self._job(run, repeat).decode

    def decodes_as_trained(self, run: Run, repeat: int) -> bool:
        folder = self.work.model(seeded(self._first_trained(run).name, repeat))
        return format_1.decodes_as_trained(self.decoding(run, repeat), folder)

    def _train(self, run: Run, repeat: int) -> Stage:
        work, name, job = self.work, seeded(run.name, repeat), self._job(run, repeat)
        if run.texts:
            job = job.with_settings(guiding_texts=str(work.guiding_texts(name)))
        elif run.guide:
            job = job.with_settings(guide_dir=str(work.model(seeded(run.guide, repeat))))
        else:
            job = job.with_settings(vectorizer=Job().guide.vectorizer, word_vectors=())
        inputs: dict[str, Any] = {
            "files": list(map(content_digest, [*job.pairs.verdicts, *job.guide.word_vectors]))
        }
        if texts_file := self._texts_file(run):
            inputs["texts"] = content_digest(texts_file)
        if run.start:
            job = job.with_settings(
                pre_trained_model_path=str(work.model(seeded(run.start, repeat)))
            )
        elif start := job.train.pre_trained_model_path:
            inputs["start"] = content_digest(str(Path(start, WEIGHTS)))
        if self.sentence_edits:
            inputs["edits"] = hashing.digest(self.sentence_edits)
            job = job.with_settings(verdicts=(*job.pairs.verdicts, str(work.sentence_edits)))
        job.check()

        def build(folder: Path) -> None:
            data = self.open_data()
            if self.sentence_edits:
                atomic.write_json_lines(work.sentence_edits, self.sentence_edits)
            self._check_subsets(data)
            if run.texts:
                atomic.write_json(work.guiding_texts(name), self._texts(run, repeat, data))
            own = building.with_audit(job, data, work) if run.audited else job
            building.train_model(own, data, work, folder)

        released = format_1.job_settings(job, work.model(name)) | inputs
        if not run.guide:
            del released["vectorizer"]
        return Stage(
            f"model-{name}",
            job.identity() | inputs,
            ["data", *(["audit"] if run.audited else []), *_stages_needed(run, repeat)],
            [work.model(name) / MANIFEST, work.model(name) / WEIGHTS],
            build,
            job.affecting(LIMIT),
            format_1_settings=released,
        )

    def _texts_file(self, run: Run) -> str:
        return {"tags": self.concepts.tags, "true": self.true_captions}.get(run.texts, "")

    def _texts(self, run: Run, repeat: int, data: DataFolder) -> guiding_texts.Texts:
        if run.texts == "shuffled":
            return guiding_texts.shuffled(data, self.work.model(seeded(run.guide, repeat)), repeat)
        read = guiding_texts.tags if run.texts == "tags" else guiding_texts.true_captions
        return read(data, Path(self._texts_file(run)))

    def _check_subsets(self, data: DataFolder) -> None:
        """Before the first run trains, refuses a later one that would have too little text."""
        while self._unchecked_texts:
            self._texts(self._unchecked_texts.pop(), 0, data)
        while self._unchecked:
            training_pairs(data, self._unchecked.pop(0), WordTokenizer(data.vocabulary))

    def _join(self, run: Run, repeat: int) -> Stage:
        work, name = self.work, seeded(run.name, repeat)
        concepts = dataclasses.replace(self.concepts, method=run.detector or "neivote")
        concepts = dataclasses.replace(concepts, concept_score="sum") if run.summed else concepts
        concepts = dataclasses.replace(concepts, concept_prior=True) if run.prior else concepts

        def build(folder: Path) -> None:
            building.join_models([work.model(seeded(m, repeat)) for m in run.members], folder)
            if run.detector:
                tuning = (concepts, self.reading, self.word_vectors, self.metric)
                building.attach_reranker(self.open_data(), folder, *tuning)

        settings: list[Any] = []
        released = None
        if run.detector:  # A reranker is tuned on decoded lists.
            read = filter(None, (concepts.tags, concepts.concept_list, self.word_vectors))
            inputs = [self.metric, *map(content_digest, read)]
            settings = [concepts.changed(), self.decoding(run, repeat).changed(), *inputs]
            if self.decodes_as_trained(run, repeat):
                released = [format_1.as_dict(concepts), *inputs]
        needs, outputs = _stages_needed(run, repeat), [work.model(name) / MANIFEST]
        return Stage(f"model-{name}", settings, needs, outputs, build, format_1_settings=released)


def _stages_needed(run: Run, repeat: int) -> list[str]:
    return [f"model-{seeded(name, repeat)}" for name in run.needs]
