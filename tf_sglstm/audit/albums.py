"""Groups texts that are the same or nearly so, as the blurbs of one album are."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np
from sklearn.preprocessing import normalize

from tf_sglstm.matching.regression import WordWeights

ALIKE = 0.8  # the cosine of two texts' TF-IDF words
KEY_WORDS = 3  # Two texts are compared only if their rarest words overlap.
MOST_COMPARED = 30  # for each of those words


def group_alike(texts: Sequence[str], word_weights: WordWeights) -> np.ndarray:
    """Each text's group. A text joins the most repeated one that it is like, so no chains form."""
    distinct = [text for text, _ in Counter(texts).most_common()]
    words = word_weights(distinct)
    # A word of only one text, such as a name or a number after the blurb, tells none apart.
    words = words.multiply(words.getnnz(0) > 1).tocsr()
    words.eliminate_zeros()
    words = normalize(words)
    leaders: dict[int, list[tuple[int, dict[int, float]]]] = defaultdict(list)  # by key word
    group = {}
    for index, text in enumerate(distinct):
        row = slice(words.indptr[index], words.indptr[index + 1])
        own = dict(zip(words.indices[row].tolist(), words.data[row].tolist(), strict=True))
        keys = sorted(own, key=own.__getitem__, reverse=True)[:KEY_WORDS]
        alike = (
            leader
            for key in keys
            for leader, other in leaders[key][:MOST_COMPARED]
            if sum(weight * other.get(word, 0) for word, weight in own.items()) >= ALIKE
        )
        group[text] = min(alike, default=index)
        if group[text] == index:
            for key in keys:
                leaders[key].append((index, own))
    return np.array([group[text] for text in texts])
