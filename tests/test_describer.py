"""The describer's networks against Hugging Face's, and its tree of tokens against a plain chain."""

import json

import numpy as np
import pytest
from conftest import ROOT

from tf_sglstm import InputError
from tf_sglstm.captioning.checker import DESCRIBER, built_in_checker
from tf_sglstm.describer.chat import PhotoChat, Prompt, write_together
from tf_sglstm.describer.model import Describer
from tf_sglstm.describer.tree import ROOT as START
from tf_sglstm.describer.tree import TokenTree

RECORDED = json.loads((ROOT / "tests/fixtures/describer.json").read_text())
PIXELS = np.random.default_rng(1).integers(0, 256, (32, 32, 3))


@pytest.fixture(scope="module")
def exact(tiny_describer):
    return Describer(str(tiny_describer), in_int8=False)


@pytest.mark.parametrize(("in_int8", "tolerance"), [(False, 1e-4), (True, 0.1)])
def test_it_computes_what_transformers_does(tiny_describer, in_int8, tolerance):
    describer, wanted = Describer(str(tiny_describer), in_int8), RECORDED["tiny"]
    tree = TokenTree(describer)
    photo = tree.add_embeddings(tree.add(START, wanted["before"]), describer.see(PIXELS))
    found = [tree.next_tokens([tree.add(photo, wanted["after"][:n])])[0] for n in range(1, 7)]
    np.testing.assert_allclose(found, wanted["log_probabilities"], atol=tolerance)


def test_the_published_model_says_what_it_does_in_transformers(shared):
    describer, wanted = Describer(), RECORDED["published"]
    chat = PhotoChat(TokenTree(describer), describer.pixels_of(ROOT / wanted["photo"]))
    [tokens] = chat.tokens_of([(wanted["request"], wanted["answer"])])
    found = [token.log_probability for token in tokens[1:]]
    # Rounding to 8 bits differs between processors, and can move one token by 0.4.
    errors = np.abs(np.subtract(found, wanted["log_probabilities"]))
    assert errors.mean() < 0.1 and errors.max() < 0.6
    # The checker's probe finds this true answer likelier than a false one.
    [false] = chat.tokens_of([(wanted["request"], "A green elephant is playing the piano.")])
    probe = built_in_checker().truth[DESCRIBER]["phrase_values"].slope
    odds = [np.mean([token.values for token in own[:-1]], 0) @ probe for own in (tokens, false)]
    assert odds[0] > odds[1] + 1
    [written] = chat.write([Prompt(wanted["request"], "A")], 30, 1)
    assert written.split()[:4] == wanted["answer"].split()[:4]


def test_a_branch_is_computed_as_if_it_were_alone(exact):
    texts = np.random.default_rng(0).integers(2, 5, (12, 5)).tolist()  # Many begin alike.
    tree = TokenTree(exact)
    tree.next_tokens([tree.add(START, text[:2]) for text in texts[:4]])
    together = tree.next_tokens([tree.add(START, text) for text in texts])
    for text, found in zip(texts, together, strict=True):
        alone = TokenTree(exact)
        np.testing.assert_allclose(found, alone.next_tokens([alone.add(START, text)])[0], atol=1e-4)


def test_answers_written_together_are_those_written_alone(exact):
    prompts = [Prompt(" dog"), Prompt(" cat sky", "A red tree"), Prompt(" dog", choice=1)]
    together = PhotoChat(TokenTree(exact), PIXELS).write(prompts, 6, 1)
    assert together == [PhotoChat(TokenTree(exact), PIXELS).write([p], 6, 1)[0] for p in prompts]
    assert together[1].startswith("A red tree") and together[0] != together[2]


def test_a_photo_gets_the_same_numbers_whatever_is_beside_it(tiny_describer):
    describer = Describer(str(tiny_describer))
    photos = np.random.default_rng(0).integers(0, 256, (5, 32, 32, 3))

    def described(some):
        tree = TokenTree(describer)
        chats = [PhotoChat(tree, pixels) for pixels in some]
        answers = [chat.begin([Prompt(" dog"), Prompt(" cat sky", "A red")]) for chat in chats]
        write_together([answer for own in answers for answer in own], 12, 1)
        pairs = zip(chats, answers, strict=True)
        return [chat.tokens_of([(" dog", answer.text) for answer in own]) for chat, own in pairs]

    together = described(photos)
    assert together == [described([pixels])[0] for pixels in photos] and together[0] != together[1]


def test_missing_or_damaged_weights_are_named(tiny_describer, tmp_path):
    with pytest.raises(InputError, match="nowhere is not a folder.*--fast"):
        Describer(str(tmp_path / "nowhere"))
    for name in ("config.json", "tokenizer.json", "model.safetensors"):
        (tmp_path / name).write_bytes((tiny_describer / name).read_bytes()[:5000])
    with pytest.raises(InputError, match="Could not load the describer"):
        Describer(str(tmp_path))


def test_only_the_pinned_model_is_probed(tiny_describer, caplog):
    chat = PhotoChat(TokenTree(Describer(str(tiny_describer))), PIXELS)
    assert [token.values for token in chat.tokens_of([(" dog", "A cat")])[0]] == [None, None]
    assert "does without its probes" in caplog.text
