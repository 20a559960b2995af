"""The one way from a photo to a model's caption. It knows nothing of edits, sidecars or reviews."""

import dataclasses
import functools
import os
import time
from collections import deque
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from absl import logging

from tf_sglstm.captioning.config import CaptionerConfig
from tf_sglstm.captioning.loading import LoadedModel
from tf_sglstm.captioning.result import Caption
from tf_sglstm.captioning.scenes import Hint
from tf_sglstm.captioning.wording import reworded
from tf_sglstm.captioning.writers.styles import STYLES
from tf_sglstm.concepts import writing
from tf_sglstm.concepts.bank import Concept
from tf_sglstm.concepts.names import Names
from tf_sglstm.decoding.settings import DecodeSettings
from tf_sglstm.encoders.identity import Features, joined
from tf_sglstm.errors import InputError
from tf_sglstm.guidance.photo_text import PhotoText
from tf_sglstm.parallel import batched
from tf_sglstm.photos.pixels import PhotoSource
from tf_sglstm.storage import hashing
from tf_sglstm.storage.cache import Cache, content_keys
from tf_sglstm.text.cleaning import clean

DESCRIBED_AT_ONCE = 4  # photos. More would save little time, and take more memory.


class Request(NamedTuple):
    """One photo to caption."""

    photo: PhotoSource
    text: PhotoText | None = None  # that guides its caption
    may_ask_writer: bool = True

    @property
    def path(self) -> Path | None:
        """Its file, if it is one."""
        if isinstance(self.photo, Path):
            return self.photo
        return Path(self.photo) if isinstance(self.photo, str | os.PathLike) else None


class Task(NamedTuple):
    """A batch of photos, with all that decides their captions. Any process can carry it out."""

    config: CaptionerConfig
    decoding: DecodeSettings
    names: Names | None  # the collection's, in place of those that the model has learned
    requests: Sequence[Request]


class PureCaptioner:
    """A photo, its text and the collection's names go in, and ranked captions come out."""

    def __init__(self, config: CaptionerConfig) -> None:
        self.model, self._config, self._writer_settings = LoadedModel(config), config, config.writer
        if config.writer.writer and not self.model.has_bank:
            raise InputError("--writer needs the built-in model, or one adapted from it.")
        self._reads_writing = config.read_writing and self.model.has_bank
        reader = self._reads_writing and writing.fingerprint()
        self.describing_times = deque[float](maxlen=3)  # seconds a photo, in the latest batches
        wording = [config.no_gender, config.subject]
        self.fingerprint = hashing.digest([self.model.fingerprint, reader, wording])

    def caption(self, task: Task) -> list[Caption | InputError]:
        """Returns each photo's caption, or why it has none. The cache lets a stopped run resume."""
        if not (requests := task.requests):
            return []
        keys = _content_keys(requests)
        features = self.model.features([request.photo for request in requests], keys)
        readable = {i: found for i, found in enumerate(features) if isinstance(found, dict)}
        hints = {
            i: Hint(_cleaned(requests[i].text), _name_in(found, task.names or self.model.names))
            for i, found in readable.items()
        }
        cache = Cache(f"captions {self.model.fingerprint} {hashing.digest(vars(task.decoding))}")
        entries = {i: hashing.digest([keys[i], hint]) for i, hint in hints.items() if keys[i]}
        known = cache.find(list(entries.values()))
        captions = {i: Caption.from_bytes(known[key]) for i, key in entries.items() if key in known}
        new = [i for i in hints if i not in captions]
        settings = self._writer_settings
        is_all_sent = settings.writer and settings.writer_below == 1
        if is_all_sent and self.model.describes:
            # For these the small model gives the keywords, and is not remembered.
            entries = {i: key for i, key in entries.items() if not requests[i].may_ask_writer}
            new = [i for i in new if not requests[i].may_ask_writer]
        # Further sentences are written for one photo at a time, and would fill a shared tree.
        size = DESCRIBED_AT_ONCE if STYLES[settings.writer_style].most_sentences == 1 else 1
        for rows in batched(new if self.model.describes else [], size):
            given = [(requests[i], keys[i], readable[i], hints[i]) for i in rows]
            for i, made in zip(rows, self._described(given, task.decoding), strict=True):
                if isinstance(made, InputError):
                    features[i] = made
                    del hints[i]
                else:
                    captions[i] = made
                    cache.add({entries[i]: made.to_bytes()} if i in entries else {})
        if new := [i for i in hints if i not in captions]:
            written = self.model.caption(
                joined([readable[i] for i in new]),
                task.decoding,
                [keys[i] for i in new],
                [hints[i] for i in new],
            )
            captions |= dict(zip(new, written, strict=True))
            cache.add({entries[i]: captions[i].to_bytes() for i in new if i in entries})
        return [
            found
            if isinstance(found, InputError)
            else self._finished(requests[i], keys[i], found, hints[i], captions[i])
            for i, found in enumerate(features)
        ]

    def _described(
        self, given: Sequence[tuple[Request, str, Features, Hint]], decoding: DecodeSettings
    ) -> list[Caption | InputError]:
        requests, keys, features, hints = zip(*given, strict=True)
        readers = [
            functools.cache(functools.partial(self._writing_in, request, key))
            for request, key in zip(requests, keys, strict=True)
        ]
        photos, began = [request.photo for request in requests], time.monotonic()
        found = self.model.describe(photos, joined(features), decoding, hints, readers)
        self.describing_times.append((time.monotonic() - began) / len(photos))
        return found

    def _writing_in(self, request: Request, key: str) -> str:
        try:
            return writing.read(request.photo, key) if self._reads_writing else ""
        except InputError as error:
            name = request.path or "A photo"
            logging.warning("%s: its writing cannot be read (%s).", name, error)
            return ""

    def _finished(
        self, request: Request, key: str, features: Features, hint: Hint, found: Caption
    ) -> Caption:
        """Adds what the cache does not hold: a server's caption, the wording and the writing."""
        config = self._config
        if self._writer_settings.writer and request.may_ask_writer:
            public = hint._replace(own=hint.own and hint.own.without_private_names())
            found = self._writer(request.photo, features, found, public)
        if config.no_gender or config.subject:
            names = [*(hint.own.people if hint.own else ()), hint.name.name if hint.name else ""]
            found = reworded(found, config.no_gender, config.subject, self.model.bank, names)
        # Last, so that no server is told of it.
        if self._reads_writing and writing.suggests_writing(features["pooled"])[0]:
            found = dataclasses.replace(found, writing=self._writing_in(request, key))
        return found

    @functools.cached_property
    def _writer(self) -> Any:
        from tf_sglstm.captioning.writers.server_writer import ServerWriter

        model = self.model
        assert model.bank
        return ServerWriter(self._writer_settings, model.bank, model.matcher, model.names)


def _cleaned(text: PhotoText | None) -> PhotoText | None:
    if text is None or not text.text:
        return text
    return text._replace(text="\n".join(filter(None, map(clean, text.text.split("\n")))))


def _name_in(features: Features, names: Names | None) -> Concept:
    """It is empty for no name, so that teaching one leaves other photos' captions in the cache."""
    return (names and names.detect(features["pooled"])[0]) or Concept("")


def _content_keys(requests: Sequence[Request]) -> list[str]:
    """The digest of each photo that is a file or its bytes."""
    paths = [request.path for request in requests if request.path]
    of_path: dict[Path | None, str] = dict(zip(paths, content_keys(paths), strict=True))
    return [
        hashing.file_digest(r.photo) if isinstance(r.photo, bytes) else of_path.get(r.path, "")
        for r in requests
    ]
