"""Measures training as it goes, and shows that in the log and in TensorBoard."""

import math
import time
from pathlib import Path
from typing import Any

import numpy as np
from absl import logging

from tf_sglstm.corpus.photo import Photo
from tf_sglstm.data.folder import DataFolder
from tf_sglstm.training.optimizer import learning_rate
from tf_sglstm.training.step import Totals, Trainer
from tf_sglstm.training.summaries import Summaries


def perplexity(nats: float, words: float) -> float:
    return math.exp(min(nats / words, 80))  # TensorBoard holds a float32.


class Monitor:
    def __init__(self, trainer: Trainer, model_dir: Path, flags: dict[str, Any]) -> None:
        self._trainer = trainer
        self._board = Summaries(model_dir / "tensorboard") if trainer.cluster.is_chief else None
        if self._board:
            self._board.settings(flags)
        self.begin_epoch()

    def begin_epoch(self) -> None:
        self._reported_at = time.monotonic()
        self._epoch = np.zeros(3)  # nats, words, seconds

    def add_steps(self, totals: Totals, step: int) -> str:
        """Returns a short line about them."""
        now = time.monotonic()
        seconds, self._reported_at = now - self._reported_at, now
        self._epoch += (totals.nats, totals.words, seconds)
        if not totals.words:
            return ""
        values = {
            "loss": totals.nats / totals.words / self._trainer.unit,
            "perplexity": perplexity(totals.nats, totals.words),
            "learning_rate": float(learning_rate(self._trainer.settings, step)),
            "gradient_norm": totals.norm / totals.steps,
            "words_per_second": totals.words / seconds,
        }
        if self._board:
            self._board.scalars("train", values, step)
        return f"perplexity {values['perplexity']:.1f}, {values['words_per_second']:,.0f} words/s"

    def epoch_figures(self) -> dict[str, Any]:
        nats, words, seconds = self._epoch
        return {
            "train_perplexity": perplexity(nats, words) if words else None,
            "words_per_second": round(words / seconds),
        }

    def show_epoch(
        self,
        entry: dict[str, Any],
        data: DataFolder,
        photos: list[Photo],
        captions: list[str],
        is_best: bool,
    ) -> None:
        """`entry` is the epoch's in the history."""
        assert self._board
        self._board.scalars("validation", entry["validation"], entry["step"])
        self._board.samples(data, photos, captions, entry["step"])
        logging.info(
            "Epoch %d: %s words/s, validation %s%s",
            entry["epoch"],
            f"{entry['words_per_second']:,}",
            ", ".join(f"{name} {value:.3f}" for name, value in entry["validation"].items()),
            f" (best {self._trainer.settings.select_by} so far)" if is_best else "",
        )
