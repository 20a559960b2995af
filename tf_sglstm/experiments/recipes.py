"""The runs that each preset makes. Their settings are in the preset's flagfile."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from absl import logging

from tf_sglstm.encoders.identity import FEATURE_FILES, SIGLIP
from tf_sglstm.errors import InputError
from tf_sglstm.experiments.settings import ExperimentSettings
from tf_sglstm.guidance.word_vectors import vector_width
from tf_sglstm.training.job import TrainingJob

GLOVE_WIDTHS = (50, 100, 200, 300)
FUSIONS = ("ave", "tfidf")
CRITICAL = {
    "optimizer": "adam",
    "fine_tune_factor": 0.1,
    "average_decay": 0.98,
    "select_by": "CIDEr",
}


@dataclass(frozen=True)
class Run:
    """Trained if it has a job. Otherwise the ensemble of its members, reranked if it says how."""

    name: str
    job: TrainingJob | None = None
    guide: str = ""  # the run that writes its guiding text
    texts: str = ""  # what guides it in place of that text: shuffled, tags, concepts or true
    start: str = ""  # the run that it continues
    audited: bool = False
    members: tuple[str, ...] = ()
    detector: str = ""
    summed: bool = False  # Its concept score is the sum, which is not the paper's.
    prior: bool = False  # Its HierSE has --concept_prior, which is not the paper's.
    listed: bool = True  # Others are made only when needed, or when --runs names them.
    is_candidate: bool = False  # for the choice of vectorizer

    @property
    def needs(self) -> list[str]:
        return [name for name in (self.guide, self.start, *self.members) if name]


@dataclass
class Plan:
    runs: list[Run]
    not_run: dict[str, str] = field(default_factory=dict)  # with the reason


def _mlstm(name: str, job: TrainingJob, subset: str, listed: bool = True) -> Run:
    return Run(name, job.with_settings(model="mlstm", subset=subset), listed=listed)


def _sglstm(name: str, job: TrainingJob, subset: str = "long", guide: str = "mlstm-short") -> Run:
    from_file = job.guide.vectorizer.startswith("glove")
    vectors = job.guide.word_vectors[: int(from_file)]
    return Run(name, job.with_settings(model="sglstm", subset=subset, word_vectors=vectors), guide)


def _mrnn(job: TrainingJob, settings: ExperimentSettings) -> Run:
    job = job.with_settings(model="mrnn", subset="all", tied_softmax=True, output_tanh=True)
    if settings.original_schedules:
        job = job.with_settings(
            optimizer="ori", learning_rate=1.0, average_decay=0.0, standardize=False
        )
        job = job.with_settings(buckets=(10, 12, 16, 30), max_num_steps=30)
    return Run("mrnn", job)


def _with_vectors(job: TrainingJob) -> TrainingJob:
    source, fusion = job.guide.vectorizer.split("-")
    if source != "glove" or job.guide.word_vectors:
        return job
    logging.info("No --word_vectors, so the sgLSTM uses word2vec trained on the corpus.")
    return job.with_settings(vectorizer=f"corpus-{fusion}")


def self_guiding(job: TrainingJob, settings: ExperimentSettings) -> Plan:
    """The paper's method: an mLSTM of the short text guides an sgLSTM of the long."""
    short, long = _mlstm("mlstm-short", job, "short"), _mlstm("mlstm-long", job, "long")
    full = _mlstm("mlstm-full", job, "all", listed=False)
    return Plan([short, long, full, _sglstm("sglstm", _with_vectors(job))])


def demo(job: TrainingJob, settings: ExperimentSettings) -> Plan:
    """The paper's method with T standardised, and a control that gets another photo's T."""
    guided = _with_vectors(job).with_settings(standardize_guide=True)
    control = _sglstm("sglstm-shuffled", guided.with_settings(use_text=True))
    unguided = [_mlstm(f"mlstm-{subset}", job, subset) for subset in ("short", "long")]
    return Plan(
        [*unguided, dataclasses.replace(control, texts="shuffled"), _sglstm("sglstm", guided)]
    )


def paper(job: TrainingJob, settings: ExperimentSettings) -> Plan:
    """The paper's method, which insists on the word vectors that it names."""
    if job.guide.vectorizer.startswith("glove") and not job.guide.word_vectors:
        raise InputError(
            "--preset=paper needs --word_vectors=glove.6B.50d.txt, or another --vectorizer."
        )
    return self_guiding(job, settings)


def guidance(job: TrainingJob, settings: ExperimentSettings) -> Plan:
    """One sgLSTM for each guiding text T. All but the paper's have T standardised."""
    job = _with_vectors(job)
    standardized = job.with_settings(standardize_guide=True)
    given = standardized.with_settings(use_text=True)
    runs = [
        _mlstm("mlstm-short", job, "short", listed=False),
        _mlstm("mlstm-long", job, "long"),
        dataclasses.replace(_sglstm("sglstm-shuffled", given), texts="shuffled"),
        dataclasses.replace(_sglstm("sglstm-tags", given, guide=""), texts="tags"),
        dataclasses.replace(_sglstm("sglstm-concepts", given, guide=""), texts="concepts"),
        dataclasses.replace(_sglstm("sglstm-true", given, guide=""), texts="true"),
        _sglstm("sglstm", job),
        _sglstm("sglstm-standardized", standardized),
    ]
    return Plan(runs)


def clean(job: TrainingJob, settings: ExperimentSettings) -> Plan:
    """One mLSTM on all the text."""
    return Plan([_mlstm("mlstm", job, "all")])


def table2(job: TrainingJob, settings: ExperimentSettings) -> Plan:
    """Table II: the baselines, and an sgLSTM for each vectorizer."""
    glove: dict[int, str] = {}
    for path in job.guide.word_vectors:
        if (other := glove.setdefault(vector_width(Path(path)), path)) != path:
            raise InputError(f"--word_vectors: {path} is as wide as {other}. Give one a width.")
    plan = Plan([_mrnn(job, settings)])
    plan.runs += [_mlstm(f"mlstm-{name}", job, name) for name in ("short", "long")]
    plan.runs.append(_mlstm("mlstm-full", job, "all"))
    guided = {}
    for fusion in FUSIONS:
        for width in sorted({*GLOVE_WIDTHS, *glove}):
            name = f"sglstm-glove-{fusion}-{width}"
            if width in glove:
                guided[name] = job.with_settings(
                    vectorizer=f"glove-{fusion}", word_vectors=(glove[width],)
                )
            else:
                plan.not_run[name] = f"no --word_vectors file is {width} wide"
        for source in ("corpus", "embedding"):
            guided[f"sglstm-{source}-{fusion}"] = job.with_settings(vectorizer=f"{source}-{fusion}")
    plan.runs += [dataclasses.replace(_sglstm(*item), is_candidate=True) for item in guided.items()]
    return plan


def table3(job: TrainingJob, settings: ExperimentSettings) -> Plan:
    """Table III: the sgLSTM at four widths."""
    job, full = _with_vectors(job), job.model.rnn_size
    half = max(1, full // 2)
    runs = [
        _sglstm(f"sglstm-{rnn}-{mm}", job.with_settings(rnn_size=rnn, mm_size=mm))
        for rnn, mm in dict.fromkeys([(full, 2 * full), (full, full), (half, full), (half, half)])
    ]
    return Plan([_mlstm("mlstm-short", job, "short"), *runs])


def table4(job: TrainingJob, settings: ExperimentSettings) -> Plan:
    """Table IV: random halves. mlstm-half2 is the sgLSTM without its guide."""
    halves = [_mlstm(f"mlstm-{half}", job, half) for half in ("half1", "half2")]
    sglstm = _sglstm("sglstm", _with_vectors(job), "half2", "mlstm-half1")
    return Plan([_mrnn(job, settings), *halves, sglstm])


def rerank(job: TrainingJob, settings: ExperimentSettings) -> Plan:
    """Li and Jin's table: NIC, alone and fine-tuned, under each reranker."""
    nic = job.with_settings(model="nic")
    if settings.original_schedules:
        nic = nic.with_settings(optimizer="ori", learning_rate=1.0)
    alone = Run("nic", nic.with_settings(subset="few"))
    pretrained = Run("nic-pretrained", nic.with_settings(subset="rest"), listed=False)
    tuned = Run("nic-finetuned", nic.with_settings(subset="few"), start=pretrained.name)
    return Plan([alone, *_reranked(alone.name), pretrained, tuned, *_reranked(tuned.name)])


def _reranked(name: str) -> list[Run]:
    return [
        Run(f"{name}-hierse", members=(name,), detector="hierse"),
        Run(f"{name}-hierse-prior", members=(name,), detector="hierse", prior=True, summed=True),
        Run(f"{name}-neivote", members=(name,), detector="neivote"),
        Run(f"{name}-neivote-sum", members=(name,), detector="neivote", summed=True),
        Run(f"{name}-siglip", members=(name,), detector="siglip", summed=True),
        Run(f"{name}-fit", members=(name,), detector="fit"),
    ]


def _ensemble(
    name: str, job: TrainingJob, settings: ExperimentSettings, audited: bool
) -> list[Run]:
    """One model or several, each of which may then learn from CIDEr itself."""
    runs, members = [], []
    if job.takes_vector and not job.model.use_text:
        raise InputError(f"--preset={name} trains no guide, so --model=sglstm needs --use_text.")
    for index in range(settings.members):
        seed = (job.train.seed + 1000 * index) % 2**31
        first = f"{name}-{index + 1}"
        own = job.with_settings(subset="all", seed=seed)
        runs.append(Run(first, own, audited=audited, listed=False))
        if settings.critical_epochs:
            own = own.with_settings(
                self_critical=True, num_epoch=settings.critical_epochs, **CRITICAL
            )
            runs.append(Run(f"{first}-critical", own, start=first, audited=audited, listed=False))
        members.append(runs[-1].name)
    return [*runs, Run(name, members=tuple(members))]


def robust(job: TrainingJob, settings: ExperimentSettings) -> Plan:
    """An ensemble on the text that the audit keeps."""
    return Plan(_ensemble("robust", job, settings, audited=True))


def best(job: TrainingJob, settings: ExperimentSettings) -> Plan:
    """An ensemble on all the text."""
    return Plan(_ensemble("best", job, settings, audited=False))


RECIPES: dict[str, Callable[[TrainingJob, ExperimentSettings], Plan]] = {
    "small": self_guiding,
    "transformer": lambda job, _: Plan([Run("transformer", job)]),
    "mrnn": lambda job, _: Plan([Run("mrnn", job)]),
    "mrnn_init": lambda job, _: Plan([Run("mrnn-init", job)]),
} | {
    make.__name__: make
    for make in (demo, paper, guidance, clean, table2, table3, table4, rerank, robust, best)
}


def make_plan(
    preset: str, job: TrainingJob, settings: ExperimentSettings, encoder: str = "", tags: str = ""
) -> Plan:
    """Returns the preset's runs: those to score, which are `listed`, and those that they need."""
    plan = RECIPES[preset](job, settings)
    unsuited = ("hierse",) if encoder == SIGLIP else ("siglip", "fit")  # SigLIP has no classifier.
    plan.runs = [run for run in plan.runs if run.detector not in unsuited]
    files = {"tags": ("--tags", tags), "true": ("--true_captions", settings.true_captions)}
    for run in plan.runs:
        if run.texts in files and not files[run.texts][1]:
            plan.not_run[run.name] = f"no {files[run.texts][0]} file is given"
        if run.texts == "concepts" and encoder == FEATURE_FILES:
            plan.not_run[run.name] = "the concept bank needs the photos, not --vf_dir"
    plan.runs = [run for run in plan.runs if run.name not in plan.not_run]
    names = [run.name for run in plan.runs]
    for name in settings.runs:
        if name not in names:
            reason = plan.not_run.get(name, f"--preset={preset} has {', '.join(names)}")
            raise InputError(f"--runs names {name}, but {reason}.")
    listed = set(settings.runs) or {run.name for run in plan.runs if run.listed}
    needed = set(listed)
    for run in reversed(plan.runs):
        needed.update(run.needs if run.name in needed else [])
    runs = [dataclasses.replace(r, listed=r.name in listed) for r in plan.runs if r.name in needed]
    return Plan(runs, plan.not_run)
