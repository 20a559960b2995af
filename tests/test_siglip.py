"""SigLIP's towers, each caption's fit, and an experiment's verdict."""

import csv
import dataclasses
import json
import random
import shutil

import numpy as np
import pytest
import tensorflow as tf
from conftest import TINY, make_collection, picture, read_lines, succeed, write_lines
from scipy import special

from tf_sglstm import Captioner, InputError
from tf_sglstm.concepts import matchers
from tf_sglstm.concepts.fit import EVERYDAY, calibrate
from tf_sglstm.dataset.folder import DataFolder
from tf_sglstm.encoders import siglip as towers
from tf_sglstm.encoders.siglip_text import SiglipTokenizer
from tf_sglstm.experiments.verdict import Findings, Lead, judge
from tf_sglstm.photos.pixels import load_photo

QUICK = (*TINY, "--nowordnet_filter", "--num_epoch=10", "--length_penalty=0")


def test_the_real_weights_give_the_reference_values(shared):
    reference = json.loads((shared / "siglip_reference.json").read_text())
    pixels = np.float32([load_photo(shared / name, 224) for name in reference["photos"]])
    photos = towers.PhotoTower()(pixels)["pooled"].numpy()
    matcher = matchers.SiglipMatcher(precision="float32")
    ids = SiglipTokenizer().padded(reference["texts"])
    assert ids.tolist() == [own + [1] * (64 - len(own)) for own in reference["token_ids"]]
    texts = matcher.embed_texts(reference["texts"])
    np.testing.assert_allclose(photos[:, :8], reference["photo_embedding_first_8"], atol=2e-5)
    np.testing.assert_allclose(texts[:, :8], reference["text_embedding_first_8"], atol=2e-5)
    np.testing.assert_allclose(
        matcher.score(photos, reference["texts"]), reference["logits"], atol=2e-3
    )


def test_each_text_is_embedded_once(monkeypatch, siglip_data, siglip):
    data = DataFolder(siglip_data, encoder_weights=siglip[1].partition("=")[2])
    first = matchers.siglip_matcher(data).embed_texts(["Red, red!", "blue"])
    monkeypatch.setattr(matchers, "_text_encoder", None)
    assert (matchers.siglip_matcher(data).embed_texts(["red red", "BLUE"]) == first).all()


@pytest.mark.parametrize("true", [1.0, 0.6])
def test_calibration_finds_the_true_odds_through_noise(true):
    """For two normal distributions of deviation 4 and means -2 and -14, they are known exactly."""
    rng = np.random.default_rng(0)
    own = rng.normal(np.where(rng.random(3000) < true, -2, -14), 4).astype("f")
    scores = np.array([-12.0, -8, -4])
    fit = calibrate(own, rng.normal(-14, 4, 30_000).astype("f"))(scores)
    np.testing.assert_allclose(fit, special.expit(12 / 16 * (scores + 8)), atol=0.06)


def test_text_that_is_all_noise_leaves_the_calibration_alone():
    found = calibrate(*np.random.default_rng(0).normal(-20, 4, (2, 300)))
    assert found.midpoint == pytest.approx(EVERYDAY.midpoint, abs=0.7)


@pytest.fixture(scope="module")
def work(tmp_path_factory, listing, siglip):
    """With no preset and no encoder named, as a new user runs it."""
    folder = tmp_path_factory.mktemp("robust")
    succeed("experiment", f"--annotations={listing}", f"--work_dir={folder}", siglip[1], *QUICK)
    return folder


def test_robust_is_one_model_on_siglip_and_is_weighed_against_the_built_in_one(work):
    manifest = json.loads((work / "models/robust/model.json").read_text())
    assert (manifest["encoder"]["name"], manifest["members"]) == ("siglip", 1)
    assert sorted(path.name for path in (work / "models").iterdir()) == ["robust", "robust-1"]
    verdict = json.loads((work / "results.json").read_text())["robust"]["details"]["verdict"]
    assert (
        verdict["use"] and "The built-in model is" in verdict["why"] and "behind" in verdict["why"]
    )


def test_fit_is_in_every_output_and_min_fit_empties_a_wrong_caption(tmp_path, run, work, siglip):
    for colour in ("blue", "red"):
        picture(colour, colour).save(tmp_path / f"{colour}.png")
    photos, model = sorted(tmp_path.glob("*.png")), work / "models/robust"
    flags = (f"--model_dir={model}", siglip[1], "--opening=a red sky over red")
    done = run(
        "caption", *flags, *photos, "--min_fit=0.5", "--show_fit", f"--output={tmp_path}/a.csv"
    )
    (_, empty, low), (_, caption, high) = (line.split("\t") for line in done.out.splitlines())
    assert (empty, caption) == ("", "a red sky over red land") and float(low) < 0.1 < 0.9 < float(
        high
    )
    assert "Left 1 captions empty" in done.err
    rows = list(csv.DictReader((tmp_path / "a.csv").open(encoding="utf-8-sig")))
    captioner = Captioner.load(model, encoder_weights=siglip[1].partition("=")[2])
    found = captioner.describe(photos, opening="a red sky over red", min_fit=0.5)
    assert [(r["caption"], float(r["fit"])) for r in rows] == [
        (c.caption, round(c.fit, 4)) for c in found
    ]
    run("export", *flags, f"--output={tmp_path}/served")
    served = tf.saved_model.load(str(tmp_path / "served"))(
        tf.constant([p.read_bytes() for p in photos])
    )
    assert served["fits"].numpy() == pytest.approx([c.fit for c in found], abs=0.01)
    assert all("fit" in row for row in json.loads((work / "captions/robust.json").read_text()))


def test_min_fit_is_refused_where_there_is_no_fit(mlstm, encoder):
    with pytest.raises(InputError, match="--encoder=siglip"):
        Captioner.load(mlstm, encoder=encoder.partition("=")[2]).caption(
            picture("red", "red"), min_fit=0.5
        )


def test_shuffled_text_fails_and_its_model_warns(tmp_path, run, work, siglip):
    rows = read_lines(listing := make_collection(tmp_path / "photos"))[::2]
    texts = random.Random(0).sample([row["description"] for row in rows], len(rows))
    write_lines(
        listing, [row | {"description": text} for row, text in zip(rows, texts, strict=True)]
    )
    flags = (
        f"--annotations={listing}",
        f"--work_dir={tmp_path}/work",
        f"--features_from={work}/data",
    )
    done = run("experiment", *flags, siglip[1], *QUICK, "--nobuilt_in")
    assert "Do not use this model" in done.out and "too few to learn" in done.err
    model = f"--model_dir={tmp_path}/work/models/robust"
    assert (
        "failed its experiment's check"
        in run("caption", model, siglip[1], listing.parent / rows[0]["image"], code=1).err
    )


GOOD = Findings(
    100,
    0.6,
    Lead(0.1, 0.5, 0.4, 0.6),
    Lead(0.4, 0.2, 0.1, 0.3),
    Lead(0.3, 0.3, 0.2, 0.4),
    0.9,
    0.5,
    5000,
    0.7,
    [],
)


@pytest.mark.parametrize(
    "changes, words",
    [
        ({"frequent": Lead(0.075, -0.055, -0.1, -0.01)}, "most frequent description"),
        ({"fitting": 0.4, "descriptions": 700}, "700 usable descriptions"),
        ({"nearest": Lead(0.9, -0.3, -0.4, -0.2)}, "most similar training photo"),
        (
            {"built_in": Lead(0.7, -0.1, -0.2, 0.01), "built_in_fitting": 0.95},
            "without --model_dir",
        ),
        ({"fitting": 0.1, "kept": 0.02}, "joined rightly"),
        ({"repeating": 0.5}, "repeat their own words"),
        ({"repeating": 0.5}, "--no_repeat_ngram=2"),
    ],
)
def test_each_cause_turns_the_verdict(changes, words):
    verdict = judge(dataclasses.replace(GOOD, **changes))
    assert judge(GOOD).use and not verdict.use and words in verdict.why


def test_a_lead_within_chance_is_called_a_tie():
    found = dataclasses.replace(GOOD, built_in=Lead(0.49, 0.01, -0.05, 0.07))
    assert "though so few photos cannot rule out chance" in judge(found).why


def test_concepts_need_no_tags_and_fit_reranks(tmp_path, run, work, siglip, needs_wordnet):
    (tmp_path / "list").write_text("red\ngreen\nblue\n")
    flags = (f"--data_dir={work}/data", siglip[1])
    listed = ("--method=siglip", f"--concept_list={tmp_path}/list", "--num_concepts=1")
    for line in run("concepts", *flags, *listed).out.splitlines():
        name, concept = line.split("\t")
        assert concept.split()[0] in name
    model = shutil.copytree(work / "models/robust", tmp_path / "model")
    run("rerank", *flags, f"--model_dir={model}", "--method=fit", "--metric=CIDEr", "--n_best=6")
    captioner = Captioner.load(model, encoder_weights=siglip[1].partition("=")[2])
    [found] = captioner.describe(picture("green", "green"), n_best=6)
    assert max(found.candidates, key=lambda c: c.concept_score or 0).caption.count("green") == 2


def test_names_alone_are_a_success_and_few_photos_are_no_failure():
    named = judge(dataclasses.replace(GOOD, unchanged="Training was undone.", names=3))
    assert named.use and "3 of your collection's names, and no style" in named.why
    few = judge(dataclasses.replace(GOOD, photos=5))
    assert few.use and few.is_unjudged and "--test_size" in few.why
