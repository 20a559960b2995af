"""Measures a model on the validation photos after each epoch."""

import math
from collections.abc import Callable

import numpy as np
import tensorflow as tf

from tf_sglstm.captioning.trained import TrainedModel
from tf_sglstm.corpus.photo import reference_texts
from tf_sglstm.corpus.splits import draw
from tf_sglstm.errors import InputError
from tf_sglstm.evaluation.metrics import Scorer
from tf_sglstm.features.data_folder import DataFolder
from tf_sglstm.features.pairs import Pairs
from tf_sglstm.features.pipeline import batch_spec
from tf_sglstm.features.verdicts import Verdicts
from tf_sglstm.layers.dropout import Dropout
from tf_sglstm.training.job import Job

BATCH_SIZE = 128
SAMPLES = 8


class Validator:
    def __init__(
        self,
        model: TrainedModel,
        data: DataFolder,
        job: Job,
        guide: Callable[[np.ndarray], np.ndarray],
    ) -> None:
        """`guide` gives T for photos' keys."""
        self.model, self.metric = model, job.train.select_by
        photos = map(Verdicts(job.pairs.verdicts).apply, data.photos("val"))
        described = sorted((p for p in photos if p.descriptions), key=lambda p: draw(p.key, "val"))
        self.photos = described[: job.train.max_val_photos]
        self.pairs = Pairs.encode(self.photos, model.vocabulary, job.pairs.max_num_steps)
        if not len(self.pairs):
            raise InputError(
                f"{data.path} has no validation text with a known word. Add photos, or prepare it "
                "again with a larger --val_size or a lower --min_count."
            )
        keys = np.array([photo.key for photo in self.photos], "S32")
        self.features, self.guides = data.features(self.photos), guide(keys)
        position = {key: index for index, key in enumerate(keys)}
        self._rows = np.array([position[key] for key in self.pairs.keys])[self.pairs.photo]
        self.references = reference_texts(self.photos)
        self._scorer = Scorer(self.references, java=False)
        network = model.members[0]
        self._losses = tf.function(
            lambda w, photo, t: tf.reduce_sum(network.word_losses(w, photo, t, Dropout())[0]),
            input_signature=batch_spec(network.photo_width, network.guide_width)[:3],
            autograph=False,
        )

    def __call__(self) -> tuple[dict[str, float], list[str]]:
        """The scores, and the captions. Selecting by perplexity needs only a few captions."""
        nats = 0.0
        for batch in np.array_split(np.arange(len(self.pairs)), -(-len(self.pairs) // BATCH_SIZE)):
            rows = self._rows[batch]
            nats += float(
                self._losses(self.pairs.padded(batch), self.features[rows], self.guides[rows])
            )
        scores = {"perplexity": math.exp(min(nats / self.pairs.lengths.sum(), 100))}
        count = SAMPLES if self.metric == "perplexity" else None
        decoded = self.model.decoder()(self.features[:count], self.guides[:count])
        captions = [self.model.text(words) for words in decoded.words[:, 0]]
        if self.metric != "perplexity":
            metrics = list(dict.fromkeys([self.metric, "Bleu_1", "Bleu_4", "CIDEr"]))
            scores |= self._scorer.tally(captions, metrics).scores()
        return scores, captions

    def measure(self, scores: dict[str, float]) -> float:
        """Higher is better. Perplexity breaks ties, as when CIDEr is 0 for every epoch."""
        tie_break = -math.log(scores["perplexity"])
        return tie_break if self.metric == "perplexity" else scores[self.metric] + 1e-9 * tie_break
