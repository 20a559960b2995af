"""What a finished experiment says of itself, and its scores."""

from dataclasses import dataclass
from typing import Any

from tf_sglstm.errors import InputError
from tf_sglstm.experiments.layout import WorkFolder
from tf_sglstm.manifests import read_as, read_manifest
from tf_sglstm.settings import ExperimentSettings

Results = dict[str, dict[str, Any]]  # from each run to its scores and `details`


@dataclass(frozen=True)
class Record:
    format_version: int
    preset: str
    chosen: str | None  # on validation, where runs contend
    demo: bool
    not_run: dict[str, str]  # with the reason
    split: str
    photos: int
    data_fingerprint: str
    settings: ExperimentSettings


def read_outcome(work: WorkFolder) -> tuple[Record, Results]:
    record = read_manifest(work.record, "experiment", Record)
    if not (results := read_as(work.results, Results)):
        raise InputError(f"{work.results} is damaged: it holds no runs.")
    return record, results
