"""Encodes the photos that no data folder holds, once, so that a new model need not wait."""

import io
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from tf_sglstm.corpus.photo import Photo
from tf_sglstm.encoders.identity import EncoderIdentity, Features, joined, rows_of
from tf_sglstm.encoders.photos import load_photo
from tf_sglstm.errors import InputError
from tf_sglstm.parallel import batched, prefetch
from tf_sglstm.review import tables
from tf_sglstm.review.project import Project
from tf_sglstm.storage import database, hashing

if TYPE_CHECKING:
    from tf_sglstm.encoders.encoder import Encoder

BATCH_SIZE = 16


def encoded(
    project: Project,
    photos: Sequence[Photo],
    identity: EncoderIdentity,
    encoder: Callable[[], "Encoder"],
) -> Iterator[tuple[list[Photo], Features]]:
    """A photo that cannot be read is left out, and the app shows the cause."""
    name = hashing.digest([identity.name, np.round(identity.fingerprint, 1).tolist()])
    for batch in batched(photos, BATCH_SIZE):
        known = _stored(project, batch, name)
        new = [photo for photo in batch if photo.id not in known]
        loaded = prefetch(
            lambda p: load_photo(project.photo_folder / p.name, identity.image_size), new
        )
        good = []
        for photo, pixels in loaded:
            if isinstance(pixels, InputError):
                _note_error(project, photo, str(pixels))
            else:
                good.append((photo, pixels))
        if good:
            features, rows = encoder()(np.stack([pixels for _, pixels in good])), []
            for index, (photo, _) in enumerate(good):
                known[photo.id] = rows_of(features, slice(index, index + 1))
                np.savez(file := io.BytesIO(), allow_pickle=False, **known[photo.id])
                rows.append((photo.id, name, photo.key, file.getvalue()))
            with tables.writing(project.database) as own:
                own.executemany("replace into features values (?, ?, ?, ?)", rows)
        if readable := [photo for photo in batch if photo.id in known]:
            yield readable, joined([known[photo.id] for photo in readable])


def _stored(project: Project, photos: Sequence[Photo], encoder: str) -> dict[str, Features]:
    query = "select arrays from features where (photo_id, encoder, content) = (?, ?, ?)"
    with database.connect(project.database) as own:
        rows = {p.id: own.execute(query, (p.id, encoder, p.key)).fetchone() for p in photos}
    return {key: dict(np.load(io.BytesIO(row[0]))) for key, row in rows.items() if row}


def _note_error(project: Project, photo: Photo, cause: str) -> None:
    with tables.writing(project.database) as own:
        own.execute(
            "insert into model_captions (photo_id, caption, error) values (?, '', ?) "
            "on conflict (photo_id) do update set error = excluded.error",
            (photo.id, cause),
        )
