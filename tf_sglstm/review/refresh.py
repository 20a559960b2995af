"""Brings the app's captions up to date with the photos and the model. It resumes after a kill."""

import dataclasses
import functools
import json
from collections.abc import Iterator, Sequence

import numpy as np
from absl import logging

from tf_sglstm.captioning.manifest import MANIFEST, WEIGHTS, ModelManifest
from tf_sglstm.corpus.photo import Photo
from tf_sglstm.data.folder import DataFolder
from tf_sglstm.encoders.identity import SIGLIP, Features, rows_of
from tf_sglstm.encoders.settings import EncoderSettings
from tf_sglstm.evaluation.results import Caption
from tf_sglstm.matching.fit import EVERYDAY
from tf_sglstm.parallel import batched
from tf_sglstm.progress import ProgressBar
from tf_sglstm.review import listing, tables
from tf_sglstm.review.features import encoded
from tf_sglstm.review.project import Project
from tf_sglstm.storage import database, hashing, locks
from tf_sglstm.text.languages import mostly_latin
from tf_sglstm.text.tokens import as_sentence

ALTERNATIVES = 3
BATCH_SIZE = 32
SAVE_CAPTION = """
insert into model_captions values (?, ?, ?, ?, ?, ?, null, ?) on conflict (photo_id) do update set
    previous = iif(caption in (excluded.caption, ''), null, caption),
    made_from = excluded.made_from, caption = excluded.caption, score = excluded.score,
    fit = excluded.fit, alternatives_json = excluded.alternatives_json, error = excluded.error
"""


def refresh(project: Project) -> None:
    tables.create(project.database, project.photo_folder)
    with locks.locked(project.work.path / ".refresh.lock", project.database):
        photos = listing.all_photos(project)
        listing.update_listing(project, photos, listing.read_audit(project))
        Refresher(project).caption(photos)


class Refresher:
    """TensorFlow is imported only if something is out of date."""

    def __init__(self, project: Project) -> None:
        self._project, self._folder = project, project.model_dir()
        self._manifest = ModelManifest.load(self._folder)
        self.stamp = hashing.digest(
            [hashing.file_digest(self._folder / n) for n in (MANIFEST, WEIGHTS)]
        )
        self._is_siglip = self._manifest.encoder.name == SIGLIP
        data = (
            DataFolder(project.work.data, encoder_weights=project.settings.encoder_weights)
            if project.is_experiment
            else None
        )
        self._data = data if data and data.encoder.matches(self._manifest.encoder) else None

    def caption(self, photos: Sequence[Photo]) -> None:
        with database.connect(self._project.database) as own:
            made_from = dict(own.execute("select photo_id, made_from from model_captions"))
        if stale := [p for p in photos if made_from.get(p.id) != f"{self.stamp} {p.key}"]:
            self._caption(stale)
        if not self._is_siglip and self._project.settings.fit:
            self._add_fit(photos)

    def _caption(self, photos: Sequence[Photo]) -> None:
        from tf_sglstm.captioning.model_folder import load_model
        from tf_sglstm.matching.siglip import SiglipMatcher

        model, weights = load_model(self._folder), self._project.settings.encoder_weights
        matcher = SiglipMatcher(weights, self._data) if model.calibration else None
        # A longer list can change the best caption, so the alternatives are searched apart.
        plain = dataclasses.replace(model, reranker=None)
        several = dataclasses.replace(model.decoding, n_best=ALTERNATIVES + 1)
        with ProgressBar("Captioning", len(photos), "photos") as bar:
            for batch, features in self._features(photos):
                found = model.caption(features, None, [photo.key for photo in batch], matcher)
                self._save(batch, found, plain.caption(features, several), features)
                bar.advance(len(batch))

    def _save(
        self,
        photos: Sequence[Photo],
        found: list[Caption],
        lists: list[Caption],
        features: Features,
    ) -> None:
        rows = []
        for photo, own, listed in zip(photos, found, lists, strict=True):
            others = [as_sentence(c.caption) for c in listed.candidates if c.caption != own.caption]
            values = (
                as_sentence(own.caption),
                own.score,
                own.fit,
                json.dumps(others[:ALTERNATIVES]),
                None,
            )
            rows.append((photo.id, f"{self.stamp} {photo.key}", *values))
        with tables.writing(self._project.database) as own_tables:
            own_tables.executemany(SAVE_CAPTION, rows)
            if self._is_siglip:
                own_tables.executemany(
                    "replace into siglip values (?, ?)", _embeddings(photos, features)
                )
            tables.lay_over(own_tables, [photo.id for photo in photos])

    def _features(self, photos: Sequence[Photo]) -> Iterator[tuple[list[Photo], Features]]:
        from tf_sglstm.encoders.encoder import encoder_for

        stored = [photo for photo in photos if photo.split] if self._data else []
        if self._data and stored:
            for positions, features in self._data.stream([photo.key for photo in stored]):
                for rows in batched(range(len(positions)), BATCH_SIZE):
                    yield [stored[i] for i in positions[rows]], rows_of(features, np.array(rows))
        given = self._project.settings
        settings = EncoderSettings(given.encoder, given.encoder_weights)
        encoder = functools.cache(
            lambda: encoder_for(self._manifest.encoder, settings, self._folder)
        )
        others = [photo for photo in photos if not (self._data and photo.split)]
        yield from encoded(self._project, others, self._manifest.encoder, encoder)

    def _add_fit(self, photos: Sequence[Photo]) -> None:
        """For a model of another encoder. The calibration of everyday photos serves."""
        with database.connect(self._project.database) as own:
            captions = dict(
                own.execute(
                    "select photo_id, caption from model_captions "
                    "where fit is null and caption != ''"
                )
            )
        if not captions or not mostly_latin(captions.values()):
            return
        from tf_sglstm.encoders.encoder import Encoder
        from tf_sglstm.matching.siglip import SiglipMatcher

        logging.info(
            "The captions are ready. SigLIP now judges their fit. --nofit leaves that out."
        )
        encoder, matcher = Encoder(EncoderSettings(SIGLIP)), SiglipMatcher()
        wanted = [photo for photo in photos if photo.id in captions]
        with ProgressBar("Judging fit", len(wanted), "photos") as bar:
            for batch, features in encoded(
                self._project, wanted, encoder.identity, lambda: encoder
            ):
                ids = [photo.id for photo in batch]
                fits = EVERYDAY(matcher.score_pairs(features["pooled"], [captions[i] for i in ids]))
                with tables.writing(self._project.database) as own:
                    own.executemany(
                        "update model_captions set fit = ? where photo_id = ?",
                        zip(fits.tolist(), ids, strict=True),
                    )
                    own.executemany(
                        "replace into siglip values (?, ?)", _embeddings(batch, features)
                    )
                    tables.lay_over(own, ids)
                bar.advance(len(batch))


def _embeddings(photos: Sequence[Photo], features: Features) -> list[tuple[str, bytes]]:
    pairs = zip(photos, features["pooled"].astype(np.float16), strict=True)
    return [(photo.id, pooled.tobytes()) for photo, pooled in pairs]
