"""From annotations and photos to a data folder."""

import contextlib
import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from absl import logging

from tf_sglstm import locks
from tf_sglstm.corpus import wordnet
from tf_sglstm.corpus.collection import Collection, read_collection
from tf_sglstm.corpus.splits import assign_splits
from tf_sglstm.corpus.summary import summarize
from tf_sglstm.corpus.vocabulary import SPECIALS, Vocabulary, build_vocabulary
from tf_sglstm.errors import InputError
from tf_sglstm.features.copies import key_photos
from tf_sglstm.features.data_folder import write_data_folder
from tf_sglstm.features.earlier import Earlier
from tf_sglstm.features.photos import ahead
from tf_sglstm.settings import EncoderSettings, ReadSettings, SourceSettings, TextSettings

if TYPE_CHECKING:
    from tf_sglstm.features.extraction import Extractor


@dataclass(frozen=True)
class Preparation:
    source: SourceSettings
    reading: ReadSettings = ReadSettings()
    text: TextSettings = TextSettings()
    encoder: EncoderSettings = EncoderSettings()


def dry_run(job: Preparation, data_dir: Path | None) -> dict[str, Any]:
    """The summary, without opening a photo or writing a file."""
    collection = _read(job, Earlier.find(data_dir, job.text).splits, need_photos=False)
    return _vocabulary_and_summary(job, collection)[1]


def prepare(
    job: Preparation, data_dir: Path, num_shards: int = 1, shard_index: int = 0
) -> dict[str, Any] | None:
    """Returns the summary, or None while other extraction shards have photos left to encode."""
    earlier = Earlier.find(data_dir, job.text)
    collection = _read(job, earlier.splits, need_photos=True)
    with _claim(data_dir, num_shards, shard_index):
        from tf_sglstm.features.extraction import extract
        from tf_sglstm.features.store import FeatureStore

        names = key_photos(collection, look_for_placeholders=not job.source.vf_dir)
        paths = {key: collection.root / group[0] for key, group in names.items()}
        extractor = _extractor(job, data_dir, earlier.encoder, list(paths.values()))
        store = FeatureStore(data_dir, extractor.identity)
        if job.source.features_from:
            store.borrow(Path(job.source.features_from), set(paths))

        def refuse(key: str, cause: str) -> None:
            for name in names.pop(key):
                collection.drop_photo(name, "broken photo", cause)

        stored = store.keys()
        mine = [k for k in names if k not in stored and int(k, 16) % num_shards == shard_index]
        encoded = extract({key: paths[key] for key in mine}, extractor, store, refuse)
        # What is still absent is broken, or is another shard's work in progress.
        stored = store.keys()
        absent = [key for key in names if key not in stored]
        for key, result in ahead(lambda key: extractor.load(paths[key]), absent):
            if not isinstance(result, InputError):
                return None
            refuse(key, str(result))
        vocabulary, summary = _vocabulary_and_summary(job, collection)
        shards = [s for s, keys in store.shards().items() if not names.keys().isdisjoint(keys)]
        write_data_folder(
            data_dir, collection, vocabulary, job.text, extractor.identity, shards, summary
        )
    return {**summary, "encoded": encoded}


@contextlib.contextmanager
def _claim(data_dir: Path, num_shards: int, index: int) -> Iterator[None]:
    """Extraction shards share the folder, but each index has one writer."""
    own = locks.locked(data_dir / f".shard-{index}.lock", f"{data_dir} as --shard_index={index}")
    sharded = num_shards > 1
    with locks.claim(data_dir, "data", sharded), own if sharded else contextlib.nullcontext():
        yield


def _read(job: Preparation, splits: dict[str, str], need_photos: bool) -> Collection:
    if job.source.vocab_path:
        Vocabulary.load(Path(job.source.vocab_path))
    collection = read_collection(job.source, job.reading, job.text, need_photos)
    if job.text.wordnet_filter and not job.source.vocab_path:
        wordnet.load()  # Better to fail now than after hours of encoding.
    _require_text(job, collection)
    given = any(photo.split for photo in collection.photos.values())
    if (drawn := assign_splits(list(collection.photos.values()), job.text, splits)) and given:
        logging.info("No %s photos are given, so some are drawn.", " or ".join(drawn))
    return collection


def _require_text(job: Preparation, collection: Collection) -> None:
    if not any(photo.descriptions for photo in collection.photos.values()):
        causes = ", ".join(f"{cause}: {n:,}" for cause, n in collection.dropped.items())
        example = collection.skipped[-1]
        raise InputError(
            f"{job.source.annotations[0]}: no photo with usable text is left ({causes}). "
            f"For one, {example['place']}: {example['detail'] or example['cause']}."
        )


def _extractor(job: Preparation, data_dir: Path, earlier: str, paths: list[Path]) -> "Extractor":
    from tf_sglstm.features.encoders import Encoder
    from tf_sglstm.features.extraction import FileExtractor, PhotoExtractor
    from tf_sglstm.features.networks import ENCODERS

    if job.source.vf_dir:
        return FileExtractor(paths)
    settings = job.encoder
    if not settings.encoder and earlier:
        if earlier not in ENCODERS:
            raise InputError(f"{data_dir} was not made with a built-in encoder. Pass --encoder.")
        settings = dataclasses.replace(settings, encoder=earlier)
    return PhotoExtractor(Encoder(settings))


def _vocabulary_and_summary(
    job: Preparation, collection: Collection
) -> tuple[Vocabulary, dict[str, Any]]:
    _require_text(job, collection)
    if job.source.vocab_path:
        vocabulary, refused = Vocabulary.load(Path(job.source.vocab_path)), 0.0
    else:
        training = (photo for photo in collection.photos.values() if photo.split == "train")
        texts = (description.tokens for photo in training for description in photo.descriptions)
        vocabulary, refused = build_vocabulary(texts, job.text)
    if refused > 0.2:
        logging.warning(
            "The WordNet filter refuses %.0f%% of the training text. If it is not English, pass "
            "--nowordnet_filter.",
            100 * refused,
        )
    if len(vocabulary) == len(SPECIALS):
        logging.warning("No word occurs --min_count=%d times in training.", job.text.min_count)
    return vocabulary, summarize(collection, vocabulary, refused, job.text)
