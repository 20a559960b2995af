"""Chooses the text that guides each training pair under --use_text. It is never the target."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np
import tensorflow as tf

from tf_sglstm.corpus.photo import Description, Photo
from tf_sglstm.corpus.splits import draw
from tf_sglstm.data.folder import DataFolder
from tf_sglstm.data.pipeline import Inputs
from tf_sglstm.guidance.own_text import OwnText
from tf_sglstm.storage.manifests import read_as
from tf_sglstm.text.tokens import worded_sentences, words_of
from tf_sglstm.training.job import Job

GUIDED_SHARE = 0.5  # The other pairs teach it to caption a photo that has no text.
NEAR_COPY = 0.7  # the share of the target's words from which a text gives the target away


def of_pairs(job: Job, pairs: Iterable[tuple[Photo, Description]], data: DataFolder) -> list[str]:
    if job.train.self_critical:  # A photo's other texts are the reward's references.
        return ["" for _ in pairs]
    if job.guide.guiding_texts:
        return given_texts(job.guide.guiding_texts, (photo for photo, _ in pairs))
    return list(guiding_texts(pairs, data.photos("train")))


def guiding_texts(
    pairs: Iterable[tuple[Photo, Description]], unaudited: Iterable[Photo]
) -> Iterator[str]:
    """Both come in the data folder's order. What the audit dropped is still the photo's text."""
    photos, whole = iter(unaudited), None
    for photo, target in pairs:
        while not whole or whole.name != photo.name:
            whole = next(photos)
        guided = draw(photo.key, f"guide {target.text}") < GUIDED_SHARE
        yield text_beside(whole, target.text) if guided else ""


def given_texts(path: str, photos: Iterable[Photo]) -> list[str]:
    """From the --guiding_texts file. A photo that it leaves out has no text."""
    texts = read_as(Path(path), dict[str, str])
    return [texts.get(photo.name, "") for photo in photos]


def inputs_of(own_text: OwnText, tokens: np.ndarray) -> Callable[[tf.Tensor], Inputs]:
    """The function from indices into `tokens` to the model's input."""
    table = tf.constant(tokens)
    return lambda rows: own_text.inputs(tf.gather(table, rows))


def text_beside(photo: Photo, target: str) -> str:
    """The photo's tags and sentences, without the target and without its near copies."""
    wanted = set(words_of(target))
    sentences = [each for d in photo.descriptions for each in worded_sentences(d.text)]
    texts = dict.fromkeys([", ".join(photo.tags), *sentences])
    others = (text for text in texts if not _gives_away(set(words_of(text)), wanted))
    return " ".join(others).strip()


def _gives_away(words: set[str], target: set[str]) -> bool:
    is_part = len(words) > 3 and words <= target  # one sentence of a longer target
    return is_part or len(words & target) >= NEAR_COPY * len(target)
