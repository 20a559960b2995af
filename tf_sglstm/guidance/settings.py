"""Settings of guidance."""

from dataclasses import dataclass

from tf_sglstm.options import FILE, Settings, option

VECTORIZERS = tuple(
    f"{source}-{fusion}"
    for source in ("glove", "corpus", "embedding")
    for fusion in ("tfidf", "ave")
)


@dataclass(frozen=True)
class GuideSettings(Settings):
    """Guidance"""

    guide_dir: str = option(
        "", "The model folder that writes the guiding text, or builtin.", affects=FILE
    )
    vectorizer: str = option("glove-tfidf", "Word vectors and their fusion.", choices=VECTORIZERS)
    word_vectors: tuple[str, ...] = option(
        (), "A GloVe or word2vec file. table2 takes several.", affects=FILE
    )
    standardize_guide: bool = option(False, "Centre T, and make it as strong as the photo.")
    guiding_texts: str = option(
        "",
        "For --use_text: a JSON object from photo names to texts, in place of their own.",
        affects=FILE,
    )
