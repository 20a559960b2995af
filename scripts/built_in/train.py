"""Trains the built-in model on real photos and on pseudo-photos together."""

import dataclasses
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf
from absl import logging

from scripts.built_in.embeddings import Embeddings
from scripts.built_in.guides import GuideSimulator
from scripts.built_in.pseudo_photos import PseudoPhotos
from tf_sglstm.captioning.manifest import REHEARSAL
from tf_sglstm.captioning.model_folder import save_model
from tf_sglstm.captioning.trained import TrainedModel, model_shapes
from tf_sglstm.concepts.bank import Bank
from tf_sglstm.concepts.fit import EVERYDAY
from tf_sglstm.concepts.slots import PLURAL_SLOT, SLOT
from tf_sglstm.decoding.settings import DecodeSettings
from tf_sglstm.encoders.identity import EncoderIdentity
from tf_sglstm.evaluation.metrics import Scorer
from tf_sglstm.guidance.own_text import OwnText
from tf_sglstm.models.base import build_model
from tf_sglstm.models.settings import ModelSettings
from tf_sglstm.progress import ProgressBar
from tf_sglstm.text.tokenizers import SubwordTokenizer
from tf_sglstm.training.distribution import find_cluster
from tf_sglstm.training.rehearsal import Examples
from tf_sglstm.training.settings import TrainSettings
from tf_sglstm.training.step import Trainer

MODEL = ModelSettings(
    model="transformer",
    tokenizer="subword",
    use_text=True,
    emb_size=256,
    rnn_size=256,
    mm_size=256,
    num_blocks=3,
    keep_prob_emb=0.9,
    keep_prob_mm=1.0,
)
DECODING = DecodeSettings(beam_size=3, length_penalty=0.7, no_repeat_ngram=3)
BATCH_SIZE, MOST_TOKENS, REHEARSED = 96, 28, 4000
REDUCED_WIDTH = 320
FIRST_CHECK = 0.7  # of the steps. Before the rate has decayed, validation would choose on noise.
REAL_NOISE = 0.5  # of a pseudo-photo's. It keeps the few real photos from being learned by heart.


class Described(NamedTuple):
    """Photos, each with its captions."""

    features: np.ndarray  # [photos, width]
    groups: list[list[str]]


@dataclass(frozen=True)
class Corpus:
    """Groups of captions of one photo each. The real photos come first."""

    groups: list[list[str]]
    centres: np.ndarray  # [groups, width]: a photo's feature, or the one expected of it
    real: int
    pseudo: PseudoPhotos
    reduction: np.ndarray

    @classmethod
    def make(
        cls, real: Described, paired: Described, text_only: list[list[str]], embeddings: Embeddings
    ) -> "Corpus":
        """`paired` shows how texts map to photos. Its captions are not learned."""
        texts = embeddings.of_texts([" ".join(group) for group in paired.groups + text_only])
        pseudo = PseudoPhotos.regressed(texts[: len(paired.groups)], paired.features)
        expected = pseudo.expected(texts[len(paired.groups) :])
        centres = np.concatenate([real.features, expected]).astype(np.float32)
        reduction = pseudo.reduction(texts, REDUCED_WIDTH)
        return cls(real.groups + text_only, centres, len(real.groups), pseudo, reduction)

    @property
    def captions(self) -> list[str]:
        return [caption for group in self.groups for caption in group]


def pretrain(
    corpus: Corpus,
    bank: Bank,
    validation: Described,
    encoder: EncoderIdentity,
    folder: Path,
    steps: int,
    settings: ModelSettings = MODEL,
) -> float:
    """Writes the model that is best on the validation photos, and returns its CIDEr there."""
    keras.utils.set_random_seed(0)
    slots = [f"{SLOT} : {PLURAL_SLOT} {text}" for text in corpus.captions[::20]]
    tokenizer = SubwordTokenizer.train(corpus.captions + slots, settings.num_subwords)
    own_text = OwnText(tokenizer)
    encoder = dataclasses.replace(encoder, grid_width=0)  # A pseudo-photo has no patches.
    shapes = model_shapes(tokenizer, encoder, None, own_text)
    kept = build_model(dataclasses.replace(settings, precision="float32"), shapes)
    model = TrainedModel([kept], tokenizer, encoder, DECODING, None, EVERYDAY, own_text=own_text)
    reduced = {**shapes.inputs, "pooled": tf.TensorSpec([None, corpus.reduction.shape[1]])}
    network = build_model(settings, dataclasses.replace(shapes, inputs=reduced))
    trainer = Trainer(network, _schedule(steps), find_cluster())
    simulate = GuideSimulator(corpus.captions, bank, tokenizer)

    scorer = Scorer(validation.groups, java=False)
    best, step, epoch = -math.inf, 0, 0
    with ProgressBar("Pretraining", steps, "steps") as bar:
        while step < steps:
            examples = _examples(corpus, own_text, simulate, epoch := epoch + 1)
            pooled = (examples.pooled - corpus.pseudo.photo_mean) @ corpus.reduction
            inputs = dataclasses.replace(examples, pooled=pooled)
            for rows in list(_batches(examples, shapes.special.pad, epoch))[: steps - step]:
                trainer.step(inputs.take(rows).batch(shapes.special.pad), np.int64(step))
                step += 1
                bar.advance()
            kept.assign(_for_whole_features(trainer.weights_to_keep(), corpus))
            captions = [each.caption for each in model.caption({"pooled": validation.features})]
            cider = scorer.tally(captions, ["CIDEr"]).scores()["CIDEr"]
            logging.info("Step %d: CIDEr %.3f on the validation photos.", step, cider)
            if cider > best or step < steps * FIRST_CHECK:
                best = cider if step >= steps * FIRST_CHECK else best
                chosen = np.random.default_rng(0).permutation(len(examples))[:REHEARSED]
                examples.take(chosen).save(folder / REHEARSAL)
                save_model(model, folder, "float16")
    bank.save(folder)
    return best


def _schedule(steps: int) -> TrainSettings:
    return TrainSettings(
        optimizer="adam",
        learning_rate=0.001,
        max_grad_norm=1.0,
        lr_decay_keep=steps // 2,
        lr_decay_iter=max(1, steps // 20),
        lr_decay=0.8,
    )


def _examples(corpus: Corpus, own_text: OwnText, simulate: GuideSimulator, epoch: int) -> Examples:
    """Every caption once, with fresh noise and a fresh guide."""
    tokenizer = own_text.tokenizer
    targets, texts = zip(
        *(
            simulate(caption, [other for other in group if other != caption], centre)
            for group, centre in zip(corpus.groups, corpus.centres, strict=True)
            for caption in group
        ),
        strict=True,
    )
    ids = [[*tokenizer.encode(text)[:MOST_TOKENS], tokenizer.special.eos] for text in targets]
    owners = np.repeat(np.arange(len(corpus.groups)), list(map(len, corpus.groups)))
    noise = corpus.pseudo.noise(len(owners), np.random.default_rng(epoch))
    noise[owners < corpus.real] *= REAL_NOISE
    return Examples(corpus.centres[owners] + noise, tokenizer.padded(ids), own_text.encode(texts))


def _batches(examples: Examples, pad: int, epoch: int) -> Iterator[np.ndarray]:
    """Of captions about as long as each other, which saves padding."""
    random = np.random.default_rng(epoch)
    lengths = (examples.tokens != pad).sum(1) + random.uniform(0, 3, len(examples))
    batches = np.array_split(np.argsort(lengths), math.ceil(len(examples) / BATCH_SIZE))
    return (batches[index] for index in random.permutation(len(batches)))


def _for_whole_features(weights: dict[str, np.ndarray], corpus: Corpus) -> dict[str, np.ndarray]:
    """Folds the reduction into the first layer, which later training can then widen again."""
    mean, kernel = corpus.pseudo.photo_mean, corpus.reduction @ weights["pooled/projection/kernel"]
    deviation = (corpus.centres[: corpus.real] - mean).std()
    return weights | {
        "pooled/mean": mean,
        "pooled/scale": np.full_like(mean, 1 / deviation),
        "pooled/projection/kernel": kernel * deviation,
    }
