"""The decoders over a small invented table of probabilities."""

import itertools
from collections import Counter

import numpy as np
import pytest
import tensorflow as tf
from scipy import special

from tf_sglstm import InputError
from tf_sglstm.decoding.beam import beam_search, top_k
from tf_sglstm.decoding.rules import NEVER, Rules
from tf_sglstm.decoding.sampling import sample
from tf_sglstm.decoding.settings import DecodeSettings
from tf_sglstm.models.base import State
from tf_sglstm.text.tokenizers import BOS, EOS, UNK, Vocabulary, WordTokenizer

VOCABULARY = Vocabulary("abc")
A, B, C = 3, 4, 5


def make_table(seed):
    """Log-probabilities [photo, word before last, last word, next word]."""
    return special.log_softmax(np.random.default_rng(seed).normal(0, 1.5, (3, 6, 6, 6)), -1).astype(
        "f"
    )


def decode(table, photos=(0, 1, 2), **options):
    def step(words, state, position):
        photo = tf.repeat(state.shared, tf.size(words) // tf.size(state.shared))
        return tf.gather_nd(table, tf.stack([photo, state.own, words], 1)), State(
            state.shared, words
        )

    state = State(tf.constant(photos), tf.fill([len(photos)], BOS))
    rules = Rules.make(DecodeSettings(**options), WordTokenizer(VOCABULARY))
    seeds = [tf.constant(photos)] if options.get("sample") else []
    decoded = (sample if seeds else beam_search)(step, state, rules, *seeds)
    return [
        [("".join(VOCABULARY.decode(w)), s) for w, s in zip(*row, strict=True) if s > NEVER / 2]
        for row in zip(decoded.tokens.numpy(), decoded.scores.numpy(), strict=True)
    ]


def likelihood(table, text):
    ids = [BOS, BOS, *VOCABULARY.encode(text), EOS]
    return sum(table[tuple(ids[i : i + 3])] for i in range(len(ids) - 2))


def repeats(text, n):
    return any(
        count > 1 for count in Counter(text[i : i + n] for i in range(len(text) - n + 1)).values()
    )


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "options, allowed",
    [
        ({}, lambda text: True),
        ({"min_length": 3}, lambda text: len(text) >= 3),
        ({"no_repeat_ngram": 1}, lambda text: not repeats(text, 1)),
        (
            {"no_repeat_ngram": 2, "min_length": 4},
            lambda text: len(text) == 4 and not repeats(text, 2),
        ),
        ({"banned_words": ["B"]}, lambda text: "b" not in text),
        ({"opening": "c a"}, lambda text: text.startswith("ca")),
    ],
)
def test_a_wide_beam_equals_exhaustive_search(seed, options, allowed):
    table = make_table(seed)
    texts = ["".join(t) for n in range(1, 5) for t in itertools.product("abc", repeat=n)]
    for photo, found in enumerate(decode(table, beam_size=81, n_best=4, max_length=4, **options)):
        best = sorted(filter(allowed, texts), key=lambda text: -likelihood(table[photo], text))[:4]
        scores = [likelihood(table[photo], text) for text in best]
        assert [score for _, score in found] == pytest.approx(scores, abs=1e-4)
        assert [likelihood(table[photo], text) for text, _ in found] == pytest.approx(
            scores, abs=1e-4
        )


@pytest.mark.parametrize("penalty", [0.7, 1.3, 2.5])
def test_under_a_length_penalty_it_is_still_exhaustive_whatever_n_best(penalty):
    """Sharp tables have long captions that cost little more than short ones."""
    table = special.log_softmax(3 * np.concatenate(list(map(make_table, range(8)))), -1)
    texts = ["".join(t) for n in range(1, 6) for t in itertools.product("abc", repeat=n)]
    options = {"beam_size": 243, "max_length": 5, "length_penalty": penalty}
    one, four = (decode(table, list(range(24)), n_best=n, **options) for n in (1, 4))
    for own, [(_, best)], found in zip(table, one, four, strict=True):
        scores = sorted(likelihood(own, text) / (len(text) + 1) ** penalty for text in texts)[::-1]
        assert [best, *(score for _, score in found)] == pytest.approx(
            [scores[0], *scores[:4]], abs=1e-4
        )


@pytest.mark.parametrize("size, k", [(5, 3), (97, 3), (128, 1), (3001, 20)])
def test_the_grouped_top_k_equals_sorting(size, k):
    logits = np.random.default_rng(size).normal(size=(50, size)).astype("f")
    values, words = top_k(tf.constant(logits), k)
    np.testing.assert_array_equal(words, np.argsort(-logits)[:, :k])
    np.testing.assert_array_equal(values, -np.sort(-logits)[:, :k])


def test_the_length_penalty_divides_the_score_and_lengthens_captions():
    table = make_table(0)
    plain, long = (decode(table, beam_size=9, max_length=8, length_penalty=p) for p in (0.0, 1.5))
    for photo, [(text, score)] in enumerate(long):
        assert score == pytest.approx(
            likelihood(table[photo], text) / (len(text) + 1) ** 1.5, abs=1e-4
        )
    assert sum(len(each[0][0]) for each in long) > sum(len(each[0][0]) for each in plain)


def test_a_photo_decodes_the_same_alone_and_in_a_batch():
    table = make_table(5)
    for options in ({"n_best": 3}, {"sample": True, "n_best": 3}):
        alone = [decode(table, [photo], max_length=9, **options)[0] for photo in range(3)]
        assert decode(table, max_length=9, **options) == alone


@pytest.mark.parametrize("sampling", [False, True])
@pytest.mark.parametrize("word, change", [(EOS, 50), (EOS, -50), (UNK, 50)])
def test_a_caption_is_never_empty_or_unknown(word, change, sampling):
    table = make_table(1)
    table[..., word] += change
    for [(text, _)] in decode(table, max_length=5, sample=sampling):
        assert 1 <= len(text) <= 5 and set(text) <= set("abc")


def test_diverse_beams_come_from_different_parents():
    table = np.full((3, 6, 6, 6), -30, "f")
    table[:, BOS, BOS, A:], table[:, BOS, A:, A:] = np.log([0.8, 0.1, 0.1]), np.log([0.4, 0.3, 0.3])
    options = {"n_best": 3, "min_length": 2, "max_length": 2}
    assert {text[0] for text, _ in decode(table, **options)[0]} == {"a"}
    assert len({text[0] for text, _ in decode(table, diversity=2.0, **options)[0]}) > 1


@pytest.mark.parametrize(
    "options, chances",
    [
        ({}, [0.6, 0.3, 0.1]),
        ({"temperature": 0.5}, [36 / 46, 9 / 46, 1 / 46]),
        ({"top_k": 2}, [2 / 3, 1 / 3, 0]),
        ({"top_p": 0.55}, [1, 0, 0]),
        ({"top_p": 0.65}, [2 / 3, 1 / 3, 0]),
    ],
)
def test_sampling_draws_words_by_their_chances(options, chances):
    table = np.zeros((3, 6, 6, 6), "f")
    table[..., A:] = np.log([0.6, 0.3, 0.1])
    lists = decode(table, sample=True, n_best=1000, max_length=1, **options)
    counts = Counter(text for each in lists for text, _ in each)
    assert [counts[word] / 3000 for word in "abc"] == pytest.approx(chances, abs=0.03)


@pytest.mark.parametrize(
    "options", [{"opening": "z"}, {"banned_words": list("abc")}, {"beam_size": 0}]
)
def test_impossible_settings_are_named(options):
    with pytest.raises(InputError, match=f"--{next(iter(options))}"):
        decode(make_table(0), **options)
