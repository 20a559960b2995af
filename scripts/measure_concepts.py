"""Each detector's precision at 5 against the words of the test references.

python scripts/measure_concepts.py DATA_DIR --tags=FILE --word_vectors=FILE
"""

import argparse
from collections import Counter
from pathlib import Path

import numpy as np

from tf_sglstm.concepts.matching import lemmas
from tf_sglstm.concepts.reranker import detect_stored, fit_detector
from tf_sglstm.concepts.settings import ConceptSettings
from tf_sglstm.concepts.tags import tagged_photos
from tf_sglstm.corpus.settings import ReadSettings
from tf_sglstm.data.folder import DataFolder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_dir", type=Path)
    parser.add_argument("--tags", default="")
    parser.add_argument("--word_vectors", default="")
    options = parser.parse_args()
    data = DataFolder(options.data_dir)
    photos = data.held_out("test")
    words = [f" {' | '.join(lemmas(d.text) for d in photo.descriptions)} " for photo in photos]

    def show(name: str, answers: list[list[str]]) -> None:
        pairs = zip(answers, words, strict=True)
        right = [sum(f" {lemmas(concept)} " in text for concept in each) for each, text in pairs]
        print(f"{name}: {np.mean(right) / 5:.3f}")

    tagged = tagged_photos(data, options.tags, ReadSettings())
    counts = Counter(tag for photo in tagged for tag in set(map(lemmas, photo.tags)))
    show("most frequent tags", [[tag for tag, _ in counts.most_common(5)]] * len(photos))
    for method, vote, vectors in [
        ("neivote", "relevance", ""),
        ("neivote", "count", ""),
        ("hierse", "relevance", options.word_vectors),
        ("hierse", "relevance", ""),
    ]:
        settings = ConceptSettings(method=method, tags=options.tags, vote=vote)
        found = detect_stored(
            fit_detector(data, settings, ReadSettings(), vectors), data, photos, 5
        )
        variant = vote if method == "neivote" else Path(vectors).name or "word2vec on the tags"
        show(f"{method}, {variant}", [[concept for concept, _ in each] for each in found])


if __name__ == "__main__":
    main()
