"""Encodes the photos that a feature store lacks, decoding ahead of the encoder."""

import sys
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

import numpy as np
from absl import logging
from tqdm import tqdm

from tf_sglstm import files
from tf_sglstm.errors import InputError
from tf_sglstm.features.encoders import BATCH_SIZE, Encoded, Encoder
from tf_sglstm.features.identity import FEATURE_FILES, EncoderIdentity
from tf_sglstm.features.photos import ahead, batched, load_photo
from tf_sglstm.features.store import SHARD_SIZE, FeatureStore


class PhotoExtractor:
    def __init__(self, encoder: Encoder) -> None:
        self.identity = encoder.identity
        self.encode = encoder

    def load(self, path: Path) -> np.ndarray:
        return load_photo(path, self.identity.image_size)


class FileExtractor:
    """Stands in for an encoder where TF-mRNN's text files already hold the features."""

    def __init__(self, samples: list[Path]) -> None:
        widths = [len(v) for _, v in ahead(self._read, samples[:9]) if isinstance(v, np.ndarray)]
        if not widths:
            raise InputError(f"{samples[0]} is not a list of numbers.")
        width = max(widths, key=widths.count)
        self.identity = EncoderIdentity(FEATURE_FILES, "unknown", "unknown", 0, width, False, [])

    @staticmethod
    def _read(path: Path) -> np.ndarray:
        try:
            values = np.array(files.read_text(path).split(), np.float32)
        except ValueError as error:
            raise InputError("not a list of numbers") from error
        if not values.size or not np.isfinite(values).all():
            raise InputError("not a list of finite numbers")
        return values

    def load(self, path: Path) -> np.ndarray:
        values = self._read(path)
        if len(values) != self.identity.width:
            raise InputError(f"{len(values)} numbers, where the others have {self.identity.width}")
        return values

    def encode(self, values: np.ndarray) -> Encoded:
        return Encoded(values, values[:, :0].astype(np.int32), values[:, :0])


Extractor = PhotoExtractor | FileExtractor


def extract(
    paths: Mapping[str, Path],
    extractor: Extractor,
    store: FeatureStore,
    refuse: Callable[[str, str], None],
) -> int:
    """Stores the photo of each key, or calls `refuse(key, cause)`. Returns how many it stored."""

    def loaded() -> Iterator[tuple[str, np.ndarray]]:
        results = ahead(lambda key: extractor.load(paths[key]), paths)
        for key, result in tqdm(results, "Encoding", len(paths), False, unit="photo", disable=None):
            if isinstance(result, InputError):
                refuse(key, str(result))
            else:
                yield key, result

    batches = (
        ([key for key, _ in batch], extractor.encode(np.stack([item for _, item in batch])))
        for batch in batched(loaded(), BATCH_SIZE)
    )
    pending: list[tuple[list[str], Encoded]] = []

    def flush() -> int:
        keys = [key for names, _ in pending for key in names]
        if keys:
            columns = zip(*(encoded for _, encoded in pending), strict=True)
            store.add(keys, Encoded(*map(np.concatenate, columns)))
            pending.clear()
        return len(keys)

    stored = 0
    try:
        for batch in batches:
            pending.append(batch)
            if len(pending) * BATCH_SIZE >= SHARD_SIZE:
                stored += flush()
                if not sys.stderr.isatty():  # A log file has no progress bar.
                    logging.log_every_n_seconds(
                        logging.INFO, "Encoded %d of %d photos.", 60, stored, len(paths)
                    )
    finally:  # Also on Ctrl-C, or a refusal under --strict: what is encoded stays encoded.
        stored += flush()
    return stored
