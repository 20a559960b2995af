"""Turns text into token ids and back: by whole words, in TF-mRNN's vocabulary, or by subwords."""

import abc
import functools
import heapq
import io
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import ClassVar, NamedTuple

import numpy as np

from tf_sglstm.errors import InputError, first_line
from tf_sglstm.storage import atomic, hashing, parsing
from tf_sglstm.storage.scratch import DiskCounter
from tf_sglstm.text import wordnet
from tf_sglstm.text.settings import TextSettings
from tf_sglstm.text.tokens import cut, tidy_spaces, tokenize

SPECIALS = ("<pad>", "<unk>", "<bos>")
PAD, UNK, BOS = range(3)
EOS = BOS  # As in TF-mRNN, one token both starts and ends a text.
MOST_TEXTS = 100_000  # that subwords are learned from
BYTES = 256


class Vocabulary:
    def __init__(self, words: Iterable[str]) -> None:
        self.words = list(dict.fromkeys([*SPECIALS, *words]))
        self.ids = {word: index for index, word in enumerate(self.words)}

    def __len__(self) -> int:
        return len(self.words)

    def encode(self, tokens: Iterable[str]) -> list[int]:
        return [self.ids.get(token, UNK) for token in tokens]

    def decode(self, ids: Iterable[int]) -> list[str]:
        return [self.words[index] for index in ids if index not in (PAD, EOS)]

    def save(self, path: Path) -> None:
        atomic.write_text(path, "\n".join(self.words) + "\n")

    @classmethod
    def load(cls, path: Path) -> "Vocabulary":
        words = [word for line in parsing.read_text(path).split("\n") if (word := line.strip())]
        if tuple(words[:3]) != SPECIALS:
            raise InputError(f"{path}: a vocabulary must start with {', '.join(SPECIALS)}.")
        if repeated := [word for word, count in Counter(words).items() if count > 1]:
            raise InputError(f"{path}: the word {repeated[0]!r} is listed twice.")
        return cls(words)


def build_vocabulary(
    texts: Iterable[Sequence[str]], settings: TextSettings
) -> tuple[Vocabulary, float]:
    """The vocabulary of training texts, and the share of their tokens that WordNet refuses."""
    counts: Counter[str] = Counter()
    distinct_texts: Counter[str] = Counter()  # An album's blurb does not make a word frequent.
    for spaced, repeats in DiskCounter(map(" ".join, texts)).items():
        tokens = spaced.split(" ")
        counts.update(tokens * repeats)
        distinct_texts.update(set(tokens))
    refused = {
        word
        for word in (counts if settings.filters_by_wordnet else ())
        if word.isalpha()
        and distinct_texts[word] < settings.frequent_count
        and not wordnet.is_english(word)
    }
    words = [w for w, count in counts.items() if count >= settings.min_count and w not in refused]
    share = sum(counts[word] for word in refused) / max(1, counts.total())
    return Vocabulary(sorted(words, key=lambda word: (-counts[word], word))), share


class SpecialIds(NamedTuple):
    pad: int
    unk: int
    bos: int
    eos: int


class Tokenizer(abc.ABC):
    FILE: ClassVar[str]  # in a model folder

    special: SpecialIds
    # What each token writes, in UTF-8. A space opens a word, and a special token writes nothing.
    pieces: list[bytes]

    @abc.abstractmethod
    def encode(self, text: str, tokens: Sequence[str] | None = None) -> list[int]:
        """`tokens` is `tokenize(text)`, where the caller has that at hand."""

    @abc.abstractmethod
    def digest(self) -> str: ...

    @abc.abstractmethod
    def save(self, folder: Path) -> None: ...

    @classmethod
    @abc.abstractmethod
    def load(cls, folder: Path) -> "Tokenizer": ...

    def __len__(self) -> int:
        return len(self.pieces)

    def decode(self, ids: Iterable[int]) -> str:
        return tidy_spaces(b"".join(self.pieces[index] for index in ids).decode(errors="ignore"))

    @functools.cached_property
    def words(self) -> list[str]:
        """Each token in lower case, for looking up its word vector."""
        return [piece.decode(errors="ignore").strip().lower() for piece in self.pieces]

    @functools.cached_property
    def is_word(self) -> np.ndarray:
        """[vocabulary]: whether a token is a word or part of one, rather than punctuation."""
        return np.array([word[:1].isalnum() for word in self.words])

    def padded(self, texts: Sequence[Sequence[int]]) -> np.ndarray:
        """[texts, steps], with at least one step."""
        rows = np.full((len(texts), max([1, *map(len, texts)])), self.special.pad, np.int32)
        for row, ids in zip(rows, texts, strict=True):
            row[: len(ids)] = ids
        return rows

    def cut(self, ids: list[int], limit: int) -> list[int]:
        return ids[: len(cut([self.words[index] for index in ids], limit))]


class WordTokenizer(Tokenizer):
    """The papers' tokens: lower-case words from a fixed vocabulary."""

    FILE = "vocabulary.txt"
    special = SpecialIds(PAD, UNK, BOS, EOS)

    def __init__(self, known: Vocabulary) -> None:
        self.vocabulary = known
        self.pieces = [b"" if w in SPECIALS else f" {w}".encode() for w in known.words]

    def encode(self, text: str, tokens: Sequence[str] | None = None) -> list[int]:
        return self.vocabulary.encode(tokenize(text) if tokens is None else tokens)

    def digest(self) -> str:
        return hashing.digest(self.vocabulary.words)

    def save(self, folder: Path) -> None:
        self.vocabulary.save(folder / self.FILE)

    @classmethod
    def load(cls, folder: Path) -> "WordTokenizer":
        return cls(Vocabulary.load(folder / cls.FILE))


class SubwordTokenizer(Tokenizer):
    """SentencePiece's byte-pair encoding. It keeps letter case, and spells what it never saw."""

    FILE = "subwords.model"

    def __init__(self, model: bytes) -> None:
        import sentencepiece

        self._model = model
        self._processor = own = sentencepiece.SentencePieceProcessor(model_proto=model)
        self.special = SpecialIds(own.pad_id(), own.unk_id(), own.bos_id(), own.eos_id())
        self.pieces = list(map(self._piece, range(own.get_piece_size())))

    def _piece(self, index: int) -> bytes:
        piece = self._processor.id_to_piece(index)
        if self._processor.is_byte(index):  # such as <0xC3>
            value = int(piece[1:-1], 16)
            return b"" if value < 128 and not chr(value).isprintable() else bytes([value])
        return b"" if index in self.special else piece.replace("▁", " ").encode()

    @classmethod
    def train(cls, texts: Iterable[str], size: int) -> "SubwordTokenizer":
        """`size` is the most pieces to learn. A small collection may give fewer."""
        import sentencepiece

        sample = heapq.nsmallest(MOST_TEXTS, DiskCounter(map(_normal, texts)), hashing.digest)
        distinct, model = sorted(sample), io.BytesIO()
        distinct = distinct or ["a"]  # Too little text is refused later, with the cause.
        characters = len({character for text in distinct for character in text})
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(distinct),
            model_writer=model,
            model_type="bpe",
            vocab_size=max(size, characters + 1) + BYTES + len(SpecialIds._fields),
            hard_vocab_limit=False,
            byte_fallback=True,
            normalization_rule_name="identity",
            max_sentence_length=1_000_000,
            pad_id=2,
            eos_id=3,
            num_threads=1,
            minloglevel=2,
        )
        return cls(model.getvalue())

    def encode(self, text: str, tokens: Sequence[str] | None = None) -> list[int]:
        ids = self._processor.encode(_normal(text))
        return ids[1:] if ids and self.pieces[ids[0]] == b" " else ids

    def digest(self) -> str:
        return hashing.file_digest(self._model)

    def save(self, folder: Path) -> None:
        atomic.write_bytes(folder / self.FILE, self._model)

    @classmethod
    def load(cls, folder: Path) -> "SubwordTokenizer":
        path = folder / cls.FILE
        try:
            return cls(path.read_bytes())
        except (RuntimeError, ValueError) as error:
            raise InputError(f"{path} is damaged: {first_line(error)}") from error


def _normal(text: str) -> str:
    return tidy_spaces(unicodedata.normalize("NFC", text))


TOKENIZERS: dict[str, type[Tokenizer]] = {"word": WordTokenizer, "subword": SubwordTokenizer}
