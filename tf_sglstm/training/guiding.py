"""Sets an sgLSTM up with its guide: the vectorizer, and the guiding text of every photo."""

from pathlib import Path

import numpy as np
from absl import logging

from tf_sglstm import files
from tf_sglstm.captioning.model_folder import load_model
from tf_sglstm.captioning.trained import Guide, TrainedModel
from tf_sglstm.errors import InputError
from tf_sglstm.features.data_folder import DataFolder
from tf_sglstm.guidance.vectorizer import Vectorizer
from tf_sglstm.guidance.word_vectors import WordVectors, read_word_vectors, train_word_vectors
from tf_sglstm.settings import GuideSettings


def make_guide(settings: GuideSettings, data: DataFolder) -> Guide:
    folder = Path(settings.guide_dir)
    model = load_model(folder, reranker=False)
    if model.guide:
        raise InputError(f"--guide_dir={folder} is itself an sgLSTM. Name an mLSTM.")
    model.encoder.require(data.encoder, folder, data.path)
    source, fusion = settings.vectorizer.split("-")
    texts = (d.tokens for photo in data.photos("train") for d in photo.descriptions)
    vectors = _word_vectors(source, settings, model, data)
    return Guide(model, Vectorizer.fit(model.vocabulary, vectors, fusion, texts))


def _word_vectors(
    source: str, settings: GuideSettings, model: TrainedModel, data: DataFolder
) -> WordVectors:
    words = model.vocabulary.words
    if source == "embedding":
        return dict(zip(words, model.members[0].softmax.W_e.numpy(), strict=True))
    if source == "corpus":
        logging.info("Training word2vec on the corpus.")
        texts = dict.fromkeys(d.spaced for p in data.photos("train") for d in p.descriptions)
        return train_word_vectors([text.split(" ") for text in texts])
    vectors = read_word_vectors(Path(settings.word_vectors[0]), model.vocabulary.ids)
    logging.info("%s has %d of the %d words.", settings.word_vectors[0], len(vectors), len(words))
    return vectors


class GuidingText:
    """The guide's caption of every photo in a data folder. It is computed once and cached."""

    def __init__(self, guide: Guide, data: DataFolder, cache: Path | None) -> None:
        self.guide = guide
        self._keys = np.unique(np.array([photo.key for photo in data.photos()], "S32"))
        if cache and cache.exists():
            try:
                self._words = _read_words(cache, len(self._keys))
                return
            except InputError as error:
                logging.warning("%s It is made again.", error)
        logging.info("Writing the guiding text of %d photos.", len(self._keys))
        words = np.zeros((len(self._keys), guide.model.decoding.max_length + 1), np.int32)
        for positions, encoded in data.stream(self._keys):
            words[positions] = guide.words(encoded.features)
        self._words = words[:, words.any(0)]
        if cache:
            files.write_arrays(cache, {"words": self._words})

    def words(self, keys: np.ndarray) -> np.ndarray:
        return self._words[np.searchsorted(self._keys, np.asarray(keys, "S32"))]

    def features(self, keys: np.ndarray) -> np.ndarray:
        return self.guide.vectorizer(self.words(keys)).numpy()


def _read_words(cache: Path, photos: int) -> np.ndarray:
    words = files.read_arrays(cache).get("words", np.zeros(0))
    if words.dtype != np.int32 or words.shape[:-1] != (photos,):
        raise InputError(f"{cache} is damaged: it needs one text for each photo.")
    return words
