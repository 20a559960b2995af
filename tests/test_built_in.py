"""Pretraining, adapting and a photo's own text, on a tiny model and on the built-in one."""

import dataclasses
import json
import shutil

import numpy as np
import pytest
import tensorflow as tf
from conftest import (
    COLOURS,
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

from scripts.built_in import train
from scripts.built_in.embeddings import Embeddings
from scripts.built_in.pseudo_photos import PseudoPhotos
from tf_sglstm import Captioner, InputError
from tf_sglstm.captioning.manifest import Adaptation, ModelManifest, ModelVerdict
from tf_sglstm.captioning.model_folder import load_model
from tf_sglstm.concepts.bank import Bank, Concept
from tf_sglstm.dataset.folder import DataFolder
from tf_sglstm.dataset.photo import (
    CORRECTION,
    MODEL,
    Correction,
    Description,
    Photo,
    reference_texts,
)
from tf_sglstm.dataset.prepare import Preparation, prepare
from tf_sglstm.dataset.settings import SourceSettings
from tf_sglstm.decoding.candidate import Candidate
from tf_sglstm.encoders.encoder import Encoder
from tf_sglstm.encoders.litert import LiteFunction
from tf_sglstm.encoders.settings import EncoderSettings
from tf_sglstm.guidance.own_text import OwnText
from tf_sglstm.layers.copying import CopyBonus, add_bonuses
from tf_sglstm.models.settings import ModelSettings
from tf_sglstm.photos.pixels import load_photo
from tf_sglstm.review.project import Project
from tf_sglstm.review.settings import ReviewSettings
from tf_sglstm.text.settings import TextSettings
from tf_sglstm.text.tokenizers import SubwordTokenizer
from tf_sglstm.training.adapting import keep_least_change, mostly_taught
from tf_sglstm.training.guiding import text_beside
from tf_sglstm.training.validation import has_corrections


def test_the_copy_bonus_is_its_equation():
    rng, pad = np.random.default_rng(0), 0
    layer = CopyBonus(4, pad, "copy", init_scale=0.5)
    layer.build((None, 4))
    tokens, last = np.array([[5, 6, 5, pad], [3, pad, pad, pad]], "i"), np.array([5, 2], "i")
    embedded, x = rng.normal(size=(2, 4, 4)).astype("f"), rng.normal(size=(2, 4)).astype("f")
    bonuses = layer.bonuses(x, last, layer.read(tokens, embedded))
    found = add_bonuses(tf.zeros([2, 8]), *bonuses).numpy()

    def apply(part, vector):
        return vector @ part.kernel.numpy() + part.bias.numpy()

    wanted = np.zeros((2, 8))
    for row, token in ((0, 5), (0, 6), (1, 3)):
        keys = apply(layer.key, embedded[row][tokens[row] == token])
        wanted[row, token] = (keys @ apply(layer.query, x[row])).mean() / 2
    wanted[0, 6] += apply(layer.follow, x[0])[0]  # In the text, 6 follows the last token.
    np.testing.assert_allclose(found, wanted, atol=1e-5)


def test_a_texts_words_rerank_captions_but_its_names_and_notices_do_not():
    own_text, text = OwnText(SubwordTokenizer.train(SENTENCES, 30)), "Sunset sofa. Photo by Anna"
    own = [Candidate("A couch.", -5), Candidate("A photo of Anna.", -5.5)]
    wider = [Candidate("A.", -1), Candidate("A sofa.", -6), Candidate("A sunset.", -9)]
    ranked = [(each.caption, each.score) for each in own_text.rerank(own, wider, text, 0)]
    assert ranked == [
        ("A sofa.", -4.5),
        ("A couch.", -5),
        ("A photo of Anna.", -5.5),
        ("A sunset.", -7.5),
    ]


def test_pseudo_photos_recover_a_linear_map_and_its_noise():
    rng = np.random.default_rng(0)
    texts, matrix = rng.normal(size=(4000, 6)), rng.normal(size=(6, 6))
    pseudo = PseudoPhotos.regressed(texts, texts @ matrix + 3 + rng.normal(0, 0.2, texts.shape))
    np.testing.assert_allclose(pseudo.expected(texts[:9]), texts[:9] @ matrix + 3, atol=0.06)
    assert pseudo.noise(5000, rng).std() == pytest.approx(0.2, rel=0.05)


SENTENCES = ["A dog runs in the park.", "The dog runs in a park!", "Rex is three.", "Buy prints."]


@given(st.lists(st.lists(st.sampled_from(SENTENCES), min_size=1, max_size=3), min_size=1))
def test_no_pair_is_guided_by_its_own_target(texts):
    photo = Photo("a", descriptions=[Description(t, t, t) for t in map(" ".join, texts)])
    for target in SENTENCES:
        assert target not in text_beside(photo, target)
    assert "dog" not in text_beside(photo, SENTENCES[0])  # nor by a near copy
    assert ("Rex" in text_beside(photo, SENTENCES[0])) == any(SENTENCES[2] in t for t in texts)


@pytest.fixture(scope="module")
def start(tmp_path_factory, siglip, siglip_data):
    """Like the built-in model. Cats and dogs come only in captions that have no photo."""
    folder = tmp_path_factory.mktemp("start")
    data = DataFolder(siglip_data, encoder_weights=siglip[1].partition("=")[2])
    text_only = [
        [f"A {pet} under a {colour} sky.", f"The {pet} likes the {colour} sky."]
        for pet in ("cat", "dog") * 20
        for colour in COLOURS
    ]
    settings = ModelSettings(
        **vars(train.MODEL) | {"emb_size": 48, "num_blocks": 1, "num_subwords": 100}
    )
    real, held_out = (
        train.Described(data.features(photos), reference_texts(photos))
        for photos in (list(data.photos("train")), list(data.photos("val")))
    )
    embeddings = Embeddings(tmp_path_factory.mktemp("embeddings"), data.encoder_weights)
    corpus, nothing = train.Corpus.make(real, real, text_only, embeddings), np.zeros((1, 12), "f")
    bank = Bank([Concept("poppy", "a")], nothing, np.float32([-99]), nothing, *nothing[[0, 0]])
    train.pretrain(corpus, bank, held_out, data.encoder, folder, 960, settings)
    return folder


def load(folder, siglip, **more):
    return Captioner.load(folder, encoder_weights=siglip[1].partition("=")[2], **more)


def test_the_photos_own_text_guides_it(tmp_path, run, start, siglip):
    for name in ("a", "b", "c"):
        picture("red", "red").save(tmp_path / f"{name}.png")
    rows = [{"image": "a.png", "text": "The cat"}, {"image": "b.png", "text": "", "tags": ["dog"]}]
    flags = (
        f"--model_dir={start}",
        siglip[1],
        f"--annotations={write_lines(tmp_path / 'a.jsonl', rows)}",
    )
    done = run("caption", *flags, "--use_text", tmp_path)
    cat, dog, plain = (line.split("\t")[1] for line in done.out.splitlines())
    assert "cat" in cat and "dog" in dog
    captioner, photos = load(start, siglip), sorted(tmp_path.glob("*.png"))
    assert captioner.caption(photos, text=["The cat", "dog", None]) == [cat, dog, plain]
    assert captioner.caption(photos[0], text="") == captioner.caption(photos[0]) == [plain]
    for texts, cause in ((["a"], "no string for photo 1"), (["a"] * 4, "more strings")):
        with pytest.raises(InputError, match=cause):
            captioner.caption(photos, text=texts)


def test_text_is_refused_where_it_cannot_be_used(refuse, listing, mlstm, encoder):
    flags = (f"--model_dir={mlstm}", encoder, "--use_text", listing.parent)
    assert "not trained to read" in refuse("caption", *flags, f"--annotations={listing}")


def test_stored_photos_are_not_encoded_again(monkeypatch, start, siglip, siglip_data, listing):
    photos = sorted(listing.parent.glob("*.png"))[:4]
    photos.insert(1, picture("green", "green", 999))
    wanted, encode, counts = load(start, siglip).describe(photos), Encoder.__call__, []
    captioner = load(start, siglip, data_dir=siglip_data)
    monkeypatch.setattr(Encoder, "__call__", lambda *a: counts.append(len(a[1])) or encode(*a))
    found = captioner.describe(photos)
    assert counts == [1] and [c.caption for c in found] == [c.caption for c in wanted]
    assert [c.score for c in found] == pytest.approx([c.score for c in wanted], abs=1e-4)


@pytest.fixture
def robust(tmp_path, run, monkeypatch, start, siglip, siglip_data):
    """Runs the preset on the collection with other texts, and with `start` as built-in model."""
    for module in ("experiments.experiment", "experiments.verdict", "training.judging"):
        monkeypatch.setattr(f"tf_sglstm.{module}.BUILT_IN", start)

    def call(text_of, *flags, code=0, held_out=40, writer="--fast"):
        rows = read_lines(listing := make_collection(tmp_path / "photos", 120, held_out))[::2]
        write_lines(listing, [row | {"description": text_of(row)} for row in rows])
        places = (f"--annotations={listing}", f"--work_dir={tmp_path}/work")
        more = (f"--features_from={siglip_data}", "--nowordnet_filter", writer)
        return run(
            "experiment", *places, siglip[1], *more, *flags, code=code
        ), tmp_path / "work/models/robust"

    return call


def model_in_the_app(folder):
    """Had the app retrained a plain folder of photos into this one."""
    work = folder.parents[1]
    (work / "cache").mkdir(exist_ok=True)
    (work / "cache/corrections.jsonl").touch()
    project = Project.of_photos(work.parent / "photos", work, ReviewSettings())
    return project.model_dir(project.library())


def in_their_words(row):
    return f"quartz {' and '.join(sorted(set(row['tags'])))}"


def test_robust_learns_the_collections_words_and_keeps_what_it_knew(
    robust, start, siglip, tiny_describer
):
    flags = ("--beam_size=2", "--fine_tune_factor=8", "--patience=0")
    _, folder = robust(in_their_words, *flags, writer=f"--describer_weights={tiny_describer}")
    verdict = ModelVerdict.load(folder)
    assert "the describer scores 0.00" in verdict.why and not verdict.describer
    assert Adaptation.load(folder).adapted and model_in_the_app(folder) == folder
    captioner, photo = load(folder, siglip), picture("blue", "blue", 999)
    assert captioner.caption(photo) == ["Quartz blue."]
    history = json.loads((folder.with_name("robust-1") / "training/history.json").read_text())
    assert history[-1]["validation"]["perplexity"] < 2  # Validation text becomes sentences too.
    assert captioner.caption(photo, opening="A cat") == ["A cat under a blue sky."]
    decoding = vars(ModelManifest.load(start).decoding) | {"beam_size": 2}
    assert vars(ModelManifest.load(folder).decoding) == decoding


def test_with_nothing_to_learn_the_user_gets_the_built_in_model(
    robust, start, siglip, tiny_describer
):
    def of_another_colour(row):
        return f"A {min(COLOURS.keys() - set(row['tags']))} thing"

    done, folder = robust(of_another_colour, writer="--nofast")
    assert same_weights(folder, start)
    captioner = load(folder, siglip, describer_weights=tiny_describer)
    assert captioner.describe(picture("red", "blue"))[0].describer
    assert "You get the built-in model's captions: only" in " ".join(done.out.split())


@pytest.mark.parametrize("more", [(), ("--critical_epochs=1",)])
def test_too_few_photos_to_judge_by_means_not_adapted(robust, start, more):
    done, folder = robust(in_their_words, "--num_epoch=1", *more, held_out=10)
    assert same_weights(folder, start) and not Adaptation.load(folder).adapted
    assert "are too few to show that adapting helps" in " ".join(done.out.split())
    assert ModelVerdict.load(folder).status == "unchanged" and "Epoch" not in done.err


def test_a_model_that_training_made_no_better_is_not_kept(robust, start):
    flags = ("--num_epoch=1", "--learning_rate=0", "--nobuilt_in")
    _, folder = robust(lambda row: row["description"], *flags)
    assert same_weights(folder, start) and "no clear gain" in Adaptation.load(folder).why


def test_without_adapt_it_is_plain_fine_tuning(tmp_path, run, start, siglip, siglip_data):
    flags = (f"--data_dir={siglip_data}", f"--model_dir={tmp_path}", siglip[1], "--num_epoch=1")
    run("train", *flags, f"--pre_trained_model_path={start}", "--noadapt")
    assert not same_weights(tmp_path, start) and not Adaptation.load(tmp_path)


@pytest.fixture(scope="module")
def corrected(tmp_path_factory, listing, siglip, siglip_data):
    """The data of a plain folder that the app retrains: 24 photos, each with a correction."""
    texts = {r["image"]: f"A cat under a {r['tags'][0]} sky." for r in read_lines(listing)[:48]}
    rows = [{"image": name, "text": text} for name, text in texts.items()]
    folder = tmp_path_factory.mktemp("corrected")
    source = SourceSettings(
        (str(write_lines(folder / "a.jsonl", rows)),),
        image_dir=str(listing.parent),
        features_from=str(siglip_data),
    )
    preparation = Preparation(
        source,
        text=TextSettings(wordnet_filter=False, val_size=1, test_size=1),
        encoder=EncoderSettings("siglip", siglip[1].partition("=")[2]),
        corrections={name: Correction(text, CORRECTION) for name, text in texts.items()},
    )
    prepare(preparation, folder / "data")
    return f"--data_dir={folder}/data", siglip[1]


def test_corrections_are_learned_and_called_unjudged(
    tmp_path, run, start, siglip, corrected, listing
):
    flags = (f"--pre_trained_model_path={start}", "--fine_tune_factor=8", "--num_epoch=2")
    run("train", *corrected, f"--model_dir={tmp_path}", *flags)
    photos = sorted(listing.parent.glob("*.png"))[:24]
    new, old = (load(folder, siglip).caption(photos) for folder in (tmp_path, start))
    assert all("A cat under" in text for text in new) and not all("cat" in text for text in old)
    outcome = Adaptation.load(tmp_path)
    assert outcome.adapted and "not shown to be better on other photos" in outcome.why


@pytest.mark.parametrize("rate, cause", [(50, "perplexity"), (0, "no more closely")])
def test_corrections_excuse_no_ruined_or_idle_run(tmp_path, run, start, corrected, rate, cause):
    flags = (f"--pre_trained_model_path={start}", f"--learning_rate={rate}", "--num_epoch=1")
    for _ in ("trained", "resumed"):
        run("train", *corrected, f"--model_dir={tmp_path}", *flags)
        assert same_weights(tmp_path, start) and cause in Adaptation.load(tmp_path).why


def test_a_correction_keeps_only_the_change_that_it_needs(start, siglip_data):
    old, new, data = load_model(start), load_model(start), DataFolder(siglip_data)
    photo = next(data.photos("train"))
    [found] = old.caption({"pooled": data.features([photo])})
    photo.descriptions[:] = [Description("", found.caption, found.caption, CORRECTION)]
    assert mostly_taught([photo]) == [photo] and not mostly_taught([photo, *data.photos("val")])
    before = old.members[0].arrays()
    new.members[0].assign({name: array + 1e-4 for name, array in before.items()})
    keep_least_change(new, old, data, [photo])  # Every share follows it, so the least is kept.
    for name, array in new.members[0].arrays().items():
        np.testing.assert_allclose(array - before[name], 5e-5, atol=1e-5)


def test_from_scratch_leaves_the_built_in_model_alone(robust):
    assert "pass --from_scratch" in robust(in_their_words, "--size=small", code=1)[0].err
    flags = ("--from_scratch", "--size=small", "--num_epoch=1", "--model=nic", "--nobuilt_in")
    _, folder = robust(in_their_words, *flags)
    assert json.loads((folder / "model.json").read_text())["model"]["model"] == "nic"


@pytest.mark.parametrize("by_own_text", [True, False])
def test_an_sglstm_is_guided_by_own_text_or_by_it(
    tmp_path, by_own_text, start, siglip, siglip_data
):
    guide = "--use_text" if by_own_text else f"--guide_dir={start}"
    flags = ("--model=sglstm", "--vectorizer=corpus-tfidf", "--num_epoch=2", siglip[1], guide)
    succeed("train", *training(siglip_data, tmp_path, *flags))
    captioner, photo = load(tmp_path, siglip), picture("red", "red")
    if by_own_text:
        first, second = captioner.describe([photo, photo], text=["wide field", ""])
        assert first.guiding_text == "wide field" and first.score != second.score
    else:
        [guide] = load(start, siglip).describe(photo, n_best=20)
        assert captioner.describe(photo)[0].guiding_text in [c.caption for c in guide.candidates]


def test_a_writers_captions_teach_it_and_are_no_references(tmp_path, run, start, siglip, listing):
    rows = [
        {"file_name": row["image"], "caption": f"Opal {row['tags'][0]}.", "fit": 0.9}
        | {"writer": "big-model", "state": "unreviewed"}
        for row in read_lines(listing)[:60:2]
    ]
    rows[0] |= {"caption": "A hallucination.", "fit": 0.1}
    sources = (
        f"--annotations={write_lines(tmp_path / 'a.jsonl', rows)}",
        f"--image_dir={listing.parent}",
    )
    data, model = f"--data_dir={tmp_path}/data", f"--model_dir={tmp_path}/model"
    run("prepare", *sources, data, *siglip, "--nowordnet_filter")
    photos = list(DataFolder(tmp_path / "data").photos())
    assert len(photos) == 29 and {photo.split for photo in photos} == {"train"}
    assert {text.source for photo in photos for text in photo.descriptions} == {MODEL}
    assert not has_corrections(DataFolder(tmp_path / "data"))  # Those would excuse a worse score.
    more = (f"--pre_trained_model_path={start}", "--fine_tune_factor=8", "--num_epoch=3")
    run("train", data, model, siglip[1], *more)
    assert load(tmp_path / "model", siglip).caption(picture("red", "red", 999)) == ["Opal red."]


def test_an_export_names_the_subject_that_its_sentence_misses(tmp_path, run, start, siglip):
    folder, pixels = shutil.copytree(start, tmp_path / "model"), []
    for colour in ("red", "blue"):
        picture(colour, colour).save(tmp_path / f"{colour}.png")
        pixels.append(load_photo(tmp_path / f"{colour}.png", 224)[None])
    red = Encoder(EncoderSettings("siglip", siglip[1].partition("=")[2]))(pixels[0])["pooled"]
    dataclasses.replace(Bank.load(start), embeddings=40 * red, biases=np.float32([-35])).save(
        folder
    )
    for name in ("saved", "a.tflite"):
        run("export", f"--model_dir={folder}", siglip[1], f"--output={tmp_path / name}")
    contents = [(tmp_path / f"{colour}.png").read_bytes() for colour in ("red", "blue")]
    saved = tf.saved_model.load(str(tmp_path / "saved"))(tf.constant(contents))["captions"].numpy()
    lite = [LiteFunction(tmp_path / "a.tflite")(pixels=own)["text"] for own in pixels]
    for poppy, other in (saved, [text[text > 0].tobytes().strip() for text in lite]):
        assert poppy == b"A poppy." and b"blue" in other
