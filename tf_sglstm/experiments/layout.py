"""Where things are in an experiment's work folder."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class WorkFolder:
    path: Path

    @property
    def data(self) -> Path:
        return self.path / "data"

    @property
    def audit(self) -> Path:
        return self.path / "audit.jsonl"

    @property
    def results(self) -> Path:
        return self.path / "results.json"

    @property
    def record(self) -> Path:
        return self.path / "experiment.json"

    @property
    def report(self) -> Path:
        return self.path / "report.html"

    def model(self, run: str) -> Path:
        return self.path / "models" / run

    def captions(self, run: str) -> Path:
        return self.path / "captions" / f"{run}.json"

    def counts(self, run: str) -> Path:
        return self.path / "scores" / f"{run}.npz"

    def submission(self, run: str) -> Path:
        return self.path / "submission" / f"captions_test2014_{run}_results.json"


def seeded(run: str, repeat: int) -> str:
    """The name of a run's repeat under --seeds. The first keeps the plain name."""
    return f"{run}-seed{repeat}" if repeat else run
