"""Word vectors, from a GloVe or word2vec file or trained on the corpus."""

import gzip
import itertools
import re
import zlib
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from tf_sglstm.errors import InputError, first_line

WordVectors = dict[str, np.ndarray]
CORPUS_WIDTH = 128


def read_word_vectors(path: Path, wanted: Container[str]) -> WordVectors:
    """The wanted words' vectors. A lower-case entry wins over a capitalised one."""
    vectors: WordVectors = {}
    for word, vector in _entries(path, lambda word: word.lower() in wanted):
        if not np.isfinite(vector).all():
            raise InputError(f"{path}: the vector of {word!r} is not finite.")
        if word.islower() or word.lower() not in vectors:
            vectors[word.lower()] = vector
    if not vectors:
        raise InputError(f"{path} has a vector for none of the words that are needed.")
    return vectors


def vector_width(path: Path) -> int:
    for _, vector in itertools.islice(_entries(path, lambda word: True), 1):
        return len(vector)
    raise InputError(f"{path} holds no word vectors.")


def _entries(path: Path, keep: Callable[[str], bool]) -> Iterator[tuple[str, np.ndarray]]:
    if not path.is_file():
        raise InputError(f"--word_vectors={path}: no such file.")
    try:
        if _is_binary(path):
            from gensim.models import KeyedVectors

            table = KeyedVectors.load_word2vec_format(str(path.absolute()), binary=True)
            yield from ((word, table[word].copy()) for word in table.index_to_key if keep(word))
            return
        with (gzip.open if path.suffix == ".gz" else open)(
            path, "rt", encoding="utf-8-sig"
        ) as file:
            yield from _text_entries(path, file, keep)
    except InputError:
        raise
    except (ValueError, EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise InputError(
            f"{path} is not GloVe or word2vec text in UTF-8, nor a word2vec .bin "
            f"({first_line(error)})."
        ) from error


def _is_binary(path: Path) -> bool:
    """gensim's downloads are binary but named only .gz, so control bytes give them away."""
    with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as file:
        header, _, body = file.read(4096).partition(b"\n")
    has_header = re.fullmatch(rb"\d+ \d+\s*", header)
    return path.name.endswith((".bin", ".bin.gz")) or bool(
        has_header and re.search(rb"[\0-\x08\x0e-\x1f]", body)
    )


def _text_entries(
    path: Path, lines: Iterable[str], keep: Callable[[str], bool]
) -> Iterator[tuple[str, np.ndarray]]:
    width = 0
    for number, line in enumerate(lines, 1):
        # Only a plain space divides: some GloVe tokens hold a no-break space.
        line = line.rstrip(" \t\n").replace("\t", " ")
        spaces = line.count(" ")
        if not line or (number == 1 and spaces == 1 and line.replace(" ", "").isdecimal()):
            continue  # word2vec's header, which GloVe lacks
        width = width or spaces
        if spaces < width or not width:
            raise InputError(
                f"{path}, line {number}: expected a word and {width or 'its'} numbers."
            )
        if spaces > width or keep(line.partition(" ")[0]):
            word, *values = line.rsplit(" ", width)
            try:
                vector = np.array(values, np.float32)
            except ValueError as error:
                raise InputError(f"{path}, line {number}: {first_line(error)}.") from error
            if keep(word):
                yield word, vector


def train_word_vectors(texts: Sequence[Sequence[str]], seed: int = 0) -> WordVectors:
    """Skip-gram word2vec. One thread, so that the same texts give the same vectors."""
    from gensim.models import Word2Vec

    passes = int(np.clip(1_000_000 // max(1, sum(map(len, texts))), 5, 30))
    model = Word2Vec(
        texts, vector_size=CORPUS_WIDTH, sg=1, min_count=1, epochs=passes, workers=1, seed=seed
    )
    return {word: model.wv[word] for word in model.wv.index_to_key}
