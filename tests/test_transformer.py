"""The Transformer with subwords, from the preset to the export, and in Chinese."""

import json
import unicodedata

import numpy as np
import pytest
import tensorflow as tf
from conftest import (
    make_collection,
    picture,
    read_lines,
    same_weights,
    succeed,
    training,
    write_lines,
)
from hypothesis import given
from hypothesis import strategies as st

from tf_sglstm import Captioner
from tf_sglstm.decoding.bans import Bans
from tf_sglstm.text.tokenizers import SubwordTokenizer, WordTokenizer
from tf_sglstm.text.tokens import tidy_spaces, tokenize

SMALL = (
    "--emb_size=32",
    "--num_blocks=1",
    "--num_heads=2",
    "--learning_rate=0.01",
    "--batch_size=16",
)
SMALL += ("--keep_prob_mm=1", "--max_length=20", "--no_repeat_ngram=0", "--select_by=perplexity")
SUBWORDS = SubwordTokenizer.train(["A dog runs.", "Two dogs run in the fog", "一只狗"], 30)


@given(
    st.text(
        st.characters(exclude_categories=["C", "Z", "M"], exclude_characters="▁") | st.just(" ")
    )
)
def test_subwords_can_write_any_text(text):
    text = tidy_spaces(unicodedata.normalize("NFC", text))
    assert SUBWORDS.decode(SUBWORDS.encode(text)) == text


def test_the_two_tokenizers_share_no_special_id():
    assert all(a != b for a, b in zip(SUBWORDS.special, WordTokenizer.special, strict=True))


@pytest.mark.parametrize(
    "text",
    [
        "一只狗，在跑。",
        "犬が走る",
        "สุนัขวิ่ง",
        "собака бежит, да!",
        "कुत्ता दौड़ता है",
        "我的 iphone 很好",
    ],
)
def test_text_is_joined_as_it_was_cut(text):
    assert tidy_spaces(" ".join(tokenize(text))) == text and len(tokenize(text)) > 2


def test_a_banned_word_cannot_be_spelled_out():
    bans = Bans.make(["Dog"], SUBWORDS)

    def refused(before, piece):
        history = [SUBWORDS.pieces.index(bytes([byte])) for byte in before]
        return bool(bans(tf.constant([history], tf.int32))[0, SUBWORDS.pieces.index(piece)])

    assert refused(b"a do", b"g") and refused(b"DO", b"G") and refused(b"a", b" dog")
    assert not refused(b"a fo", b"g") and not refused(b"ado", b"g")


@pytest.fixture(scope="module")
def work(tmp_path_factory, listing, siglip):
    folder = tmp_path_factory.mktemp("transformer")
    flags = (f"--annotations={listing}", f"--work_dir={folder}", siglip[1], "--nobuilt_in")
    succeed("experiment", "--preset=transformer", *flags, *SMALL, "--num_epoch=25", "--patience=0")
    return folder


@pytest.fixture(scope="module")
def captioner(work, siglip):
    return Captioner.load(work / "models/transformer", encoder_weights=siglip[1].partition("=")[2])


def test_it_reads_the_grid_and_keeps_capitals(captioner):
    """The pooled feature is the same for these two. Only the patches say which colour is on top."""
    photos = [picture("red", "blue", 998), picture("blue", "red", 999)]
    assert captioner.caption(photos, length_penalty=0, opening="A") == [
        "A red sky over blue land",
        "A blue sky over red land",
    ]


def test_every_decoding_flag_works_with_subwords(captioner):
    photo = picture("red", "blue")
    [found] = captioner.describe(
        photo, n_best=4, diversity=0.5, banned_words=["red", "sky"], min_length=3, no_repeat_ngram=2
    )
    assert len(found.candidates) == 4
    assert not any({"red", "sky"} & set(tokenize(each.caption)) for each in found.candidates)
    [drawn] = captioner.describe(
        photo, sample=True, n_best=5, temperature=3.0, top_k=20, top_p=0.99, opening="Zoë's"
    )
    assert len({each.caption for each in drawn.candidates}) > 1 and drawn.caption.startswith(
        "Zoë's"
    )


def test_the_report_shows_where_it_looked(work, browser):
    page, faults = browser
    page.goto((work / "report.html").as_uri())
    card = page.locator(".card").first
    card.locator("[data-look]").nth(1).focus()
    shades = card.locator(".shade i").evaluate_all("all => all.map(each => +each.style.opacity)")
    weights = json.loads((work / "attention/transformer.json").read_text())[0][1][1]
    assert shades == pytest.approx([0.85 * (1 - weight / 100) for weight in weights], abs=1e-4)
    assert card.locator(".shade").is_visible() and min(shades) == 0 < max(shades) and faults == []


def test_with_a_guide_it_resumes_learns_from_cider_and_exports(
    tmp_path, run, data_dir, mlstm, encoder
):
    own = (*SMALL, "--model=transformer", "--tokenizer=subword", "--max_val_photos=4")
    guided = (*own, f"--guide_dir={mlstm}")
    run("train", *training(data_dir, tmp_path / "whole", *guided, "--num_epoch=2"))
    run("train", *training(data_dir, tmp_path / "parts", *guided, "--max_steps=7"))
    run("train", *training(data_dir, tmp_path / "parts", *guided, "--num_epoch=2"))
    assert same_weights(tmp_path / "whole", tmp_path / "parts")
    critical = ("--self_critical", f"--pre_trained_model_path={tmp_path}/whole", "--max_steps=2")
    run("train", *training(data_dir, tmp_path / "next", *own, *critical))
    assert not same_weights(tmp_path / "whole", tmp_path / "next")
    run("export", f"--model_dir={tmp_path}/next", encoder, f"--output={tmp_path}/served")
    picture("red", "blue").save(path := tmp_path / "a.png")
    [found] = Captioner.load(tmp_path / "next", encoder=encoder.partition("=")[2]).describe(path)
    served = tf.saved_model.load(str(tmp_path / "served"))(tf.constant([path.read_bytes()]))
    assert served["captions"].numpy()[0].decode() == found.caption
    assert found.guiding_text == "a red sky over blue land"
    np.testing.assert_allclose(served["scores"], [found.score], atol=1e-3)


@pytest.mark.parametrize("tokenizer", ["word", "subword"])
def test_chinese_from_annotations_to_scores(tmp_path, run, prepared_by, tokenizer):
    colours = {"red": "红色", "green": "绿色", "blue": "蓝色"}
    rows = read_lines(listing := make_collection(tmp_path / "photos", 100, 8))[::2]
    for row in rows:
        row["description"] = "{}的天空，{}的田野。".format(*map(colours.get, row["tags"]))
    flags = (
        f"--annotations={write_lines(listing, rows)}",
        f"--data_dir={tmp_path}/data",
        *prepared_by[:2],
    )
    assert "English" not in run("prepare", *flags, "--language=zh").err
    folders = training(tmp_path / "data", tmp_path / "model", f"--tokenizer={tokenizer}")
    run("train", *folders, "--num_epoch=30", "--patience=0", "--select_by=perplexity")
    done = run("evaluate", *folders[:2], "--json", f"--output={tmp_path}/a.json")
    assert done.json()["Bleu_4"] > 0.8 and "METEOR" not in done.json()
    captions = {row["caption"] for row in json.loads((tmp_path / "a.json").read_text())}
    assert captions <= {row["description"] for row in rows}
