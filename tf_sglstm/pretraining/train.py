"""Trains the built-in model on real photos and on pseudo-photos together."""

import dataclasses
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from absl import logging

from tf_sglstm.captioning.manifest import REHEARSAL
from tf_sglstm.captioning.model_folder import save_model
from tf_sglstm.captioning.trained import TrainedModel, model_shapes
from tf_sglstm.corpus.photo import reference_texts
from tf_sglstm.data.folder import DataFolder
from tf_sglstm.decoding.settings import DecodeSettings
from tf_sglstm.evaluation.metrics import Scorer
from tf_sglstm.guidance.own_text import OwnText
from tf_sglstm.matching.fit import calibrate_on_validation
from tf_sglstm.matching.siglip import SiglipMatcher
from tf_sglstm.models.base import build_model
from tf_sglstm.models.settings import ModelSettings
from tf_sglstm.pretraining.pseudo_photos import PseudoPhotos
from tf_sglstm.pretraining.simulated_text import TextSimulator
from tf_sglstm.progress import ProgressBar
from tf_sglstm.text.tokenizers import SubwordTokenizer
from tf_sglstm.text.tokens import as_sentence
from tf_sglstm.training.distribution import find_cluster
from tf_sglstm.training.rehearsal import Examples
from tf_sglstm.training.settings import TrainSettings
from tf_sglstm.training.step import Trainer

METHODS = ("regressed", "shifted", "photos")  # The last leaves the captions without photos out.
MODEL = ModelSettings(
    model="transformer",
    tokenizer="subword",
    use_text=True,
    emb_size=256,
    rnn_size=256,
    mm_size=256,
    num_blocks=2,
    keep_prob_emb=0.9,
    keep_prob_mm=1.0,
)
DECODING = DecodeSettings(beam_size=3, length_penalty=0.7, no_repeat_ngram=3)
BATCH_SIZE, MOST_TOKENS, REHEARSED = 64, 30, 6000
FULLY_DESCRIBED = 5  # captions. The photos with as many show how texts map to photos.
REDUCED_WIDTH = 256
FIRST_CHECK = 0.7  # of the steps. Before the rate has decayed, validation would choose on noise.
REAL_NOISE = 0.5  # of a pseudo-photo's. It keeps the few real photos from being learned by heart.


@dataclass(frozen=True)
class Corpus:
    """Groups of captions of one photo each. The real photos come first."""

    groups: list[list[str]]
    centres: np.ndarray  # [groups, width]: a photo's feature, or the one expected of it
    real: int
    pseudo: PseudoPhotos
    reduction: np.ndarray

    @classmethod
    def read(cls, data: DataFolder, text_only: list[list[str]], method: str) -> "Corpus":
        photos = [photo for photo in data.photos("train") if photo.descriptions]
        groups = [[d.original for d in photo.descriptions] for photo in photos]
        features = data.features(photos)
        full = [index for index, group in enumerate(groups) if len(group) >= FULLY_DESCRIBED]
        joined = [" ".join(group) for group in [*(groups[index] for index in full), *text_only]]
        texts = SiglipMatcher(data.encoder_weights, data).embed_texts(joined)
        fit = PseudoPhotos.shifted if method == "shifted" else PseudoPhotos.regressed
        pseudo = fit(texts[: len(full)], features[full])
        if method != "photos":
            groups += text_only
            features = np.concatenate([features, pseudo.expected(texts[len(full) :])])
        groups = [[_tidy(caption) for caption in group] for group in groups]
        reduction = pseudo.reduction(texts, REDUCED_WIDTH)
        return cls(groups, features.astype(np.float32), len(photos), pseudo, reduction)

    @property
    def captions(self) -> list[str]:
        return [caption for group in self.groups for caption in group]


def pretrain(
    data: DataFolder,
    corpus: Corpus,
    names: Sequence[str],
    folder: Path,
    steps: int,
    settings: ModelSettings = MODEL,
) -> float:
    """Writes the model that is best on the validation photos, and returns its CIDEr there."""
    keras.utils.set_random_seed(0)
    tokenizer = SubwordTokenizer.train(corpus.captions, settings.num_subwords)
    own_text = OwnText(tokenizer)
    encoder = dataclasses.replace(data.encoder, grid_width=0)  # A pseudo-photo has no patches.
    shapes = model_shapes(tokenizer, encoder, None, own_text)
    model = TrainedModel([build_model(settings, shapes)], tokenizer, encoder, DECODING)
    model.own_text = own_text
    model.calibration = calibrate_on_validation(SiglipMatcher(data.encoder_weights, data), data)
    reduced = {**shapes.inputs, "pooled": tf.TensorSpec([None, corpus.reduction.shape[1]])}
    network = build_model(settings, dataclasses.replace(shapes, inputs=reduced))
    trainer = Trainer(network, _schedule(steps), find_cluster())

    photos = data.held_out("val")
    scorer, features = Scorer(reference_texts(photos), java=False), data.features(photos)
    best, step, epoch = -math.inf, 0, 0
    with ProgressBar("Pretraining", steps, "steps") as bar:
        while step < steps:
            examples = _examples(corpus, own_text, names, epoch := epoch + 1)
            pooled = (examples.pooled - corpus.pseudo.photo_mean) @ corpus.reduction
            inputs = dataclasses.replace(examples, pooled=pooled)
            for rows in list(_batches(examples, shapes.special.pad, epoch))[: steps - step]:
                trainer.step(inputs.take(rows).batch(shapes.special.pad), np.int64(step))
                step += 1
                bar.advance()
            if step < steps * FIRST_CHECK:
                continue
            model.members[0].assign(_for_whole_features(trainer.weights_to_keep(), corpus))
            captions = [each.caption for each in model.caption({"pooled": features})]
            cider = scorer.tally(captions, ["CIDEr"]).scores()["CIDEr"]
            logging.info("Step %d: CIDEr %.3f on the validation photos.", step, cider)
            if cider > best:
                best = cider
                chosen = np.random.default_rng(0).permutation(len(examples))[:REHEARSED]
                examples.take(chosen).save(folder / REHEARSAL)
                save_model(model, folder, "float16")
    return best


def _tidy(caption: str) -> str:
    """Some of COCO's captions are all in capitals, or in title case."""
    words = caption.split()
    shouts = sum(word[0].isupper() for word in words) > len(words) / 2
    return as_sentence(caption.lower() if shouts else caption)


def _schedule(steps: int) -> TrainSettings:
    return TrainSettings(
        optimizer="adam",
        learning_rate=0.001,
        max_grad_norm=1.0,
        lr_decay_keep=steps // 2,
        lr_decay_iter=max(1, steps // 20),
        lr_decay=0.8,
    )


def _examples(corpus: Corpus, own_text: OwnText, names: Sequence[str], epoch: int) -> Examples:
    """Every caption once, with fresh noise and a fresh simulated text."""
    simulate, tokenizer = TextSimulator(corpus.captions, names, epoch), own_text.tokenizer
    targets, texts = zip(
        *(
            simulate(caption, [other for other in group if other != caption])
            for group in corpus.groups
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
