"""Measures a model on the validation photos after each epoch."""

import dataclasses
import itertools
import math
from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from tf_sglstm.captioning.trained import TrainedModel
from tf_sglstm.dataset.folder import DataFolder
from tf_sglstm.dataset.input_pipeline import Batch, batch_spec
from tf_sglstm.dataset.pairs import Pairs, as_sentences, kept_sentences, training_photos
from tf_sglstm.dataset.photo import Photo, reference_texts
from tf_sglstm.dataset.settings import PairSettings
from tf_sglstm.dataset.splits import draw
from tf_sglstm.encoders.identity import rows_of
from tf_sglstm.errors import InputError
from tf_sglstm.evaluation.metrics import Scorer
from tf_sglstm.layers.dropout import Dropout
from tf_sglstm.parallel import batched
from tf_sglstm.text.tokenizers import Tokenizer
from tf_sglstm.training.guiding import GuidingText, given_texts
from tf_sglstm.training.job import TrainingJob
from tf_sglstm.training.monitor import perplexity

BATCH_SIZE = 128
SAMPLES = 8
ENOUGH_PHOTOS = 30  # to choose an epoch by, or to show that adapting helps


def described_photos(data: DataFolder, verdicts: Sequence[str]) -> list[Photo]:
    """Returns the validation photos that have kept text, in a fixed random order."""
    photos = map(kept_sentences(verdicts).apply, data.photos("val"))
    return sorted((p for p in photos if p.descriptions), key=lambda p: draw(p.key, "val"))


def has_corrections(data: DataFolder) -> bool:
    """True if a person has settled the caption of a training photo."""
    return any(d.is_correction for photo in data.photos("train") for d in photo.descriptions)


def _validation_pairs(
    photos: Sequence[Photo], tokenizer: Tokenizer, settings: PairSettings, short_below: int
) -> Pairs:
    """Returns the texts of the length that the model learns from, or all if none has that length.

    The better a model learns short text, the worse its perplexity on long text gets.
    """
    alike = (
        dataclasses.replace(
            photo,
            descriptions=[d for d in photo.descriptions if d.is_in(settings.subset, short_below)],
        )
        for photo in photos
    )
    pairs = Pairs.encode(alike, tokenizer, settings.max_num_steps)
    return pairs if len(pairs) else Pairs.encode(photos, tokenizer, settings.max_num_steps)


class Validator:
    def __init__(
        self, model: TrainedModel, data: DataFolder, job: TrainingJob, guiding: GuidingText | None
    ) -> None:
        self.model, self.metric = model, job.train.select_by
        self.photos = described_photos(data, job.pairs.verdicts)[: job.train.max_val_photos]
        self.chooses = True  # Otherwise the last epoch is kept.
        if job.train.adapt:  # An early epoch may score best, and not yet follow a correction.
            self.chooses = len(self.photos) >= ENOUGH_PHOTOS and not has_corrections(data)
            trained_on = training_photos(data, job.pairs)  # shown where nothing is held out
            self.photos = self.photos or list(itertools.islice(trained_on, SAMPLES))
            self.photos = list(as_sentences(self.photos))
        self.pairs = _validation_pairs(
            self.photos, model.tokenizer, job.pairs, data.text.short_below
        )
        if not len(self.pairs):
            raise InputError(
                f"{data.path} has no validation text with a known word. Add photos, or prepare it "
                "again with a larger --val_size or a lower --min_count."
            )
        keys = np.array([photo.key for photo in self.photos], "S32")
        network = model.members[0]
        self.inputs = data.arrays(keys, network.input_specs)
        guided = guiding.inputs_of(keys)(np.arange(len(keys))) if guiding else {}
        if path := job.guide.guiding_texts:
            guided = model.with_guidance(self.inputs, given_texts(path, self.photos))[0]
        elif model.own_text:  # A validation photo's text is its reference, so it gets none.
            guided = model.with_guidance(self.inputs)[0]
        self.inputs |= {name: np.asarray(tensor) for name, tensor in guided.items()}
        position = {key: index for index, key in enumerate(keys)}
        self._rows = np.array([position[key] for key in self.pairs.keys])[self.pairs.photo]
        self.references = reference_texts(self.photos)
        self._scorer = Scorer(self.references, java=False, english=data.is_english)
        self._losses = tf.function(
            lambda batch: tf.reduce_sum(network.loss(batch, Dropout())[0]),
            input_signature=[batch_spec(network.input_specs)],
            autograph=False,
        )

    def perplexity(self) -> float:
        """Returns the model's perplexity on the validation text."""
        nats = 0.0
        for indices in map(np.array, batched(range(len(self.pairs)), BATCH_SIZE)):
            rows = self._rows[indices].astype(np.int32)
            tokens, weights = self.pairs.padded(indices), np.ones(len(rows), np.float32)
            nats += float(self._losses(Batch(tokens, rows_of(self.inputs, rows), weights, rows)))
        return perplexity(nats, self.pairs.lengths.sum())

    def __call__(self) -> tuple[dict[str, float], list[str]]:
        """Returns the scores and the captions. Selecting by perplexity needs few captions."""
        scores = {"perplexity": self.perplexity()}
        count = SAMPLES if self.metric == "perplexity" else None
        decoded = self.model.decoder()(rows_of(self.inputs, slice(count)))
        captions = list(map(self.model.tokenizer.decode, decoded.tokens[:, 0]))
        if self.metric != "perplexity":
            metrics = list(dict.fromkeys([self.metric, "Bleu_1", "Bleu_4", "CIDEr"]))
            scores |= self._scorer.tally(captions, metrics).scores()
        return scores, captions

    def measure(self, scores: dict[str, float]) -> float:
        """Returns the number that the best epoch has highest. Perplexity breaks ties."""
        tie_break = -math.log(scores["perplexity"])
        return tie_break if self.metric == "perplexity" else scores[self.metric] + 1e-9 * tie_break
