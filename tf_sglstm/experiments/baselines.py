"""Two captioners that learn nothing, for any model to beat."""

from collections import Counter
from collections.abc import Callable, Sequence

from tf_sglstm.corpus.photo import Photo
from tf_sglstm.data.folder import DataFolder


def most_frequent(data: DataFolder, photos: Sequence[Photo]) -> list[str]:
    counts = Counter(d.text for photo in data.photos("train") for d in photo.descriptions)
    return [counts.most_common(1)[0][0]] * len(photos)


def nearest(data: DataFolder, photos: Sequence[Photo]) -> list[str]:
    from tf_sglstm.concepts.neighbours import build_index

    known = ((photo.key, photo.descriptions[0].text) for photo in data.photos("train"))
    keys, texts = zip(*known, strict=True)
    index = build_index(data.chunks(keys), len(keys), data.encoder.width)
    return [texts[row] for row in index.search(data.features(photos), 1)[1][:, 0]]


BASELINES: dict[str, Callable[[DataFolder, Sequence[Photo]], list[str]]] = {
    "baseline-frequent": most_frequent,
    "baseline-nearest": nearest,
}
