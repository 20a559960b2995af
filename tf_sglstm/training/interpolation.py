"""Moves a model that learned mostly from corrections back toward the one that it started from.

A few corrections are learned by heart, and then leak into other photos' captions. Part of the way
from the old weights to the new ones, the corrections hold and the leak is nearly gone.
"""

from collections.abc import Iterable

from absl import logging

from tf_sglstm.captioning.trained import TrainedModel
from tf_sglstm.corpus.photo import Photo
from tf_sglstm.data.folder import DataFolder
from tf_sglstm.text.tokens import words_of

SHARES = (0.5, 0.6, 0.7, 0.8, 0.9, 1.0)
MOST_CORRECTED = 150  # photos. More teach a style, which should reach other photos.


def few_corrected(photos: Iterable[Photo]) -> list[Photo]:
    """The corrected photos, if they are few and yet most of those with text."""
    described, corrected = 0, []
    for photo in photos:
        described += bool(photo.descriptions)
        if any(description.is_correction for description in photo.descriptions):
            corrected.append(photo)
    return corrected if described / 2 < len(corrected) <= MOST_CORRECTED else []


def keep_least_change(
    trained: TrainedModel, start: TrainedModel, data: DataFolder, corrected: list[Photo]
) -> None:
    """Gives `trained` the smallest share of its change that follows the most corrections."""
    network, features = trained.members[0], {"pooled": data.features(corrected)}
    old, new = start.members[0].arrays(), network.arrays()
    wanted = [[words_of(d.text) for d in p.descriptions if d.is_correction] for p in corrected]

    def take(share: float) -> None:
        network.assign({name: old[name] + share * (new[name] - old[name]) for name in new})

    followed = {}
    for share in SHARES:
        take(share)
        pairs = zip(trained.caption(features), wanted, strict=True)
        followed[share] = sum(words_of(found.caption) in texts for found, texts in pairs)
    best = max(SHARES, key=followed.__getitem__) if any(followed.values()) else 1.0
    take(best)
    logging.info(
        "It follows %d of %d corrections word for word, with %.0f%% of the change to its weights.",
        *(followed[best], len(corrected), 100 * best),
    )
