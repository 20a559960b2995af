"""How varied a model's captions are, and how much of them is copied."""

from collections import Counter
from collections.abc import Container, Sequence

from absl import logging

from tf_sglstm.text.tokenizers import SPECIALS, Vocabulary
from tf_sglstm.text.tokens import is_word, tokenize, words_of
from tf_sglstm.text.wordnet import FUNCTION_WORDS


def wording(text: str) -> str:
    """A text without its case and punctuation, for telling whether two are the same."""
    return " ".join(filter(is_word, tokenize(text)))


def diversity(
    captions: Sequence[str], training: Container[str], vocabulary: Vocabulary
) -> dict[str, float]:
    """`training` holds the `wording` of each training description."""
    wordings = list(map(wording, captions))
    used = {token for caption in captions for token in tokenize(caption)} & vocabulary.ids.keys()
    return {
        "distinct": len(set(wordings)) / len(captions),
        "copied": sum(text in training for text in wordings) / len(captions),
        "vocabulary_used": len(used) / max(1, len(vocabulary) - len(SPECIALS)),
    }


def share_repeating(texts: Sequence[str]) -> float:
    """The share that say a word twice, as in "a view of the view". It marks word salad."""
    lists = ([word for word in words_of(text) if word not in FUNCTION_WORDS] for text in texts)
    return sum(len(set(words)) < len(words) for words in lists) / len(texts)


def warn_if_collapsed(captions: Counter[str], name: object) -> None:
    total = captions.total()
    for caption, count in captions.most_common(1):
        if total >= 5 and 2 * count > total:
            logging.warning(
                "%s gives %d of %d photos the same caption: %r. It may need more training, or "
                "its text may be mostly one repeated description (see sglstm-audit).",
                *(name, count, total, caption),
            )
