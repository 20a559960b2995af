"""Training pairs, chosen from a data folder and held as flat arrays of ids."""

import array
import dataclasses
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from tf_sglstm.corpus.photo import Photo
from tf_sglstm.corpus.splits import draw
from tf_sglstm.corpus.tokens import cut, is_word
from tf_sglstm.corpus.vocabulary import END, PAD, UNK, Vocabulary
from tf_sglstm.errors import InputError
from tf_sglstm.features.data_folder import DataFolder
from tf_sglstm.features.verdicts import Verdicts
from tf_sglstm.settings import PairSettings

FEWEST_PAIRS = 10


@dataclass(frozen=True)
class Pairs:
    keys: np.ndarray  # [photos], the key of each photo's feature
    photo: np.ndarray  # [pairs], an index into `keys`
    starts: np.ndarray  # [pairs], an index into `words`
    lengths: np.ndarray  # [pairs], counting the end sign
    words: np.ndarray  # every text's ids and end sign, in a row
    cuts: int  # texts that were too long

    def __len__(self) -> int:
        return len(self.photo)

    def padded(self, indices: np.ndarray) -> np.ndarray:
        """The chosen texts as [texts, steps]."""
        steps = np.arange(self.lengths[indices].max(initial=1))
        words = self.words.take(self.starts[indices, None] + steps, mode="clip")
        return np.where(steps < self.lengths[indices, None], words, PAD)

    def take(self, indices: np.ndarray) -> "Pairs":
        columns = {name: getattr(self, name)[indices] for name in ("photo", "starts", "lengths")}
        return dataclasses.replace(self, **columns)

    @classmethod
    def encode(cls, photos: Iterable[Photo], vocabulary: Vocabulary, limit: int) -> "Pairs":
        """Leaves out texts with no known word. `limit` is the most steps, end sign included."""
        keys, cuts = bytearray(), 0
        photo, lengths, words = (array.array("i") for _ in range(3))
        for each in photos:
            before = len(photo)
            for description in each.descriptions:
                tokens = description.tokens
                ids = vocabulary.encode(kept := cut(tokens, limit - 1))
                if any(i != UNK and is_word(token) for i, token in zip(ids, kept, strict=True)):
                    cuts += len(kept) < len(tokens)
                    photo.append(len(keys) // 32)
                    lengths.append(len(ids) + 1)
                    words.extend([*ids, END])
            if len(photo) > before:
                keys += each.key.encode()
        starts = np.cumsum(lengths, dtype=np.int64) - np.array(lengths, np.int64)
        owners, steps, flat = (np.array(each, np.int32) for each in (photo, lengths, words))
        return cls(np.frombuffer(keys, "S32"), owners, starts, steps, flat, cuts)


def training_photos(data: DataFolder, settings: PairSettings) -> Iterator[Photo]:
    """Streams the training photos of a subset, each with the descriptions that belong to it."""

    def place(photo: Photo) -> float:
        return draw(photo.key, f"subset {data.text.split_seed}")

    edge = 0.5
    if settings.subset in ("few", "rest"):
        edge = [*sorted(map(place, data.photos("train")))[settings.small_set :], 1.0][0]
    low, high = {"half1": (0, edge), "few": (0, edge), "half2": (edge, 1), "rest": (edge, 1)}.get(
        settings.subset, (0, 1)
    )
    for photo in map(Verdicts(settings.verdicts).apply, data.photos("train")):
        texts = [d for d in photo.descriptions if d.is_in(settings.subset, data.text.short_below)]
        if texts and low <= place(photo) < high:
            yield dataclasses.replace(photo, descriptions=texts)


def training_pairs(data: DataFolder, settings: PairSettings, vocabulary: Vocabulary) -> Pairs:
    Verdicts(settings.verdicts).require_match(data)
    pairs = Pairs.encode(training_photos(data, settings), vocabulary, settings.max_num_steps)
    if len(pairs) < (FEWEST_PAIRS if settings.subset in ("short", "long") else 1):
        threshold = f"Prepare it again with another --short_below (now {data.text.short_below})."
        advice = {"short": threshold, "long": threshold, "rest": "Lower --small_set."}.get(
            settings.subset, "Add photos, or prepare it again with a lower --min_count."
        )
        raise InputError(
            f"{data.path} has {len(pairs)} usable training descriptions in the subset "
            f"'{settings.subset}', too few to train on. {advice}"
        )
    return pairs
