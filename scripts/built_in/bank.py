"""Embeds the names, gives each a prior, and calibrates their confidences."""

from collections.abc import Callable, Sequence

import numpy as np
from PIL import Image
from scipy import optimize, special
from sklearn.linear_model import LogisticRegression

from scripts.built_in.embeddings import Embeddings
from scripts.built_in.names import Name
from tf_sglstm.concepts.bank import Bank, Concept

# Some names suit any photo a little. Each loses this share of its mean logit on the photos that it
# suits best, and gains this much for each doubling of the lists that hold it.
HUB_PENALTY, HUB_PHOTOS, LIST_BONUS = 0.3, 20, 0.5
FAME_BONUS = 0.3  # for each doubling of the sentences that name a landmark
BLANK_COLOURS = "white black gray silver red green blue yellow navy beige pink orange".split()


def build_bank(
    names: Sequence[Name],
    embeddings: Embeddings,
    everyday: np.ndarray,
    shows_person: Sequence[bool],
    labelled: np.ndarray,
    is_right: Callable[[Sequence[Concept]], np.ndarray],
) -> Bank:
    """`everyday` and `labelled` are photos' features. `is_right` gives [labelled, concepts]."""
    concepts = [Concept(n.text, n.article, n.plural, n.kind, n.is_proper) for n in names]
    texts = embeddings.of_texts([name.prompt for name in names])
    proper = [index for index, name in enumerate(names) if name.is_proper]
    for template in ("{0.name}", "inside {0.phrase}"):  # A landmark is seen in many ways.
        texts[proper] += embeddings.of_texts([template.format(concepts[i]) for i in proper])
    texts *= embeddings.matcher.scale / np.linalg.norm(texts, axis=1, keepdims=True)
    usual = np.sort(everyday @ texts.T, 0)[-HUB_PHOTOS:].mean(0)
    priors = LIST_BONUS * np.log2([name.lists for name in names]) - HUB_PENALTY * usual
    priors[proper] += FAME_BONUS * np.log2([1 + names[index].uses for index in proper])
    temperature, none = calibrate(labelled @ texts.T + priors, is_right(concepts))
    size = embeddings.encoder.identity.image_size
    blanks = np.array([np.asarray(Image.new("RGB", (size, size), own)) for own in BLANK_COLOURS])
    return Bank(
        concepts,
        texts / temperature,
        ((priors - none) / temperature).astype(np.float32),
        embeddings.encoder(blanks)["pooled"],
        everyday.mean(0),
        LogisticRegression(C=10, fit_intercept=False).fit(everyday, shows_person).coef_[0],
    )


def calibrate(logits: np.ndarray, is_right: np.ndarray) -> tuple[float, float]:
    """The temperature, and the logit of "none of these", by maximum likelihood.

    It is the right answer for a photo whose label is not in the bank.
    """
    logits, is_right = logits.astype(float), np.column_stack([is_right, ~is_right.any(1)])

    def loss(parameters: np.ndarray) -> float:
        temperature, none = parameters
        scaled = np.column_stack([logits, np.full(len(logits), none)]) / temperature
        right = special.logsumexp(scaled, 1, b=is_right)
        return float((special.logsumexp(scaled, 1) - right).mean())

    start = [1.0, float(logits.max(1).mean())]
    temperature, none = optimize.minimize(loss, start, method="Nelder-Mead", tol=0.01).x
    return float(temperature), float(none)
