"""What TensorBoard shows."""

import contextlib
import re
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from PIL import Image, ImageDraw

from tf_sglstm.corpus.photo import Photo
from tf_sglstm.data.folder import DataFolder
from tf_sglstm.encoders.photos import load_photo
from tf_sglstm.errors import InputError, first_line

TILE = 224


class Summaries:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        with self._errors():
            self._writer = tf.summary.create_file_writer(str(folder))

    @contextlib.contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except tf.errors.OpError as error:
            raise InputError(f"Could not write to {self._folder}: {first_line(error)}") from error

    @contextlib.contextmanager
    def _at(self, step: int) -> Iterator[None]:
        with self._errors(), self._writer.as_default(step):
            yield
            self._writer.flush()

    def scalars(self, group: str, values: Mapping[str, float], step: int) -> None:
        with self._at(step):
            for name, value in values.items():
                tf.summary.scalar(f"{group}/{name}", value)

    def settings(self, flags: Mapping[str, Any]) -> None:
        from tensorboard.plugins.hparams import api as hparams

        with self._at(0):
            hparams.hparams({k: v if np.isscalar(v) else str(v) for k, v in flags.items()})

    def samples(
        self, data: DataFolder, photos: Sequence[Photo], captions: Sequence[str], step: int
    ) -> None:
        """Photos with their captions written under them, and the same as a table of text."""
        pairs = list(zip(photos, captions, strict=False))
        rows = ((photo.name, caption, photo.descriptions[0].text) for photo, caption in pairs)
        table = [list(map(_literal, row)) for row in rows]
        tiles = [_tile(data.path_to_show(photo), caption) for photo, caption in pairs]
        with self._at(step):
            tf.summary.text("samples/captions", [["photo", "caption", "reference"], *table])
            tf.summary.image("samples/photos", np.hstack(tiles)[None])


def _literal(text: str) -> str:
    """TensorBoard reads text as Markdown, which leaves character references alone."""
    return re.sub(r"[^\w ,]|_", lambda match: f"&#{ord(match[0])};", text)


def _tile(path: Path | None, caption: str) -> np.ndarray:
    tile = Image.new("RGB", (TILE + 8, TILE + 64), "white")
    draw = ImageDraw.Draw(tile)
    try:
        tile.paste(Image.fromarray(load_photo(path or b"", TILE)), (4, 0))
    except InputError:  # Training needs only the features, and the photos may be elsewhere.
        draw.text((4, TILE // 2), "photo not shown: see --image_dir", "gray", font_size=13)
    draw.text((4, TILE + 2), textwrap.fill(caption, 35), "black", font_size=13)
    return np.asarray(tile)
