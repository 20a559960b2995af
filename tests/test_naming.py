"""The concept bank, its slots, and names: on small banks worked by hand, and on real photos."""

import dataclasses
import runpy
from types import SimpleNamespace

import numpy as np
import pytest
from conftest import read_lines
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from tf_sglstm import Captioner, InputError
from tf_sglstm.captioning.manifest import BUILT_IN
from tf_sglstm.captioning.writers.guided import caption_with_concepts
from tf_sglstm.concepts.bank import Bank, Concept
from tf_sglstm.concepts.evidence import Evidence
from tf_sglstm.concepts.names import Names, learn_names, unit
from tf_sglstm.concepts.slots import fill
from tf_sglstm.decoding.candidate import Candidate
from tf_sglstm.decoding.settings import DecodeSettings
from tf_sglstm.guidance.photo_text import PhotoText
from tf_sglstm.text.proper_names import describing_part

OTTER, TAJ = Concept("otter", "an", "otters", "animal"), Concept("Taj Mahal", "the", is_proper=True)
DOGS = [Concept(name, "a", f"{name}s", "dog") for name in ("beagle", "foxhound", "basset")]
CONCEPTS = [Concept("animal", "an"), Concept("dog", "a", "dogs", "animal"), *DOGS, OTTER, TAJ]
WIDTH = 40


def bank_of(person=0.0):
    """Each concept's logit is one number of a photo's feature."""
    nothing = np.zeros(WIDTH)
    return Bank(
        CONCEPTS, np.eye(7, WIDTH), nothing[:7], nothing[None], nothing, person * np.eye(WIDTH)[-1]
    )


def feature(**logits):
    own = [logits.get(concept.name.split()[0], -20.0) for concept in CONCEPTS]
    return np.pad(own, (0, WIDTH - 7))


@given(st.lists(st.floats(-15, 15), min_size=7, max_size=7))
def test_a_confidence_is_the_softmax_of_all_that_is_below(logits):
    shares = np.exp(logits) / (1 + np.exp(logits).sum())
    wanted = [shares[:6].sum(), shares[1:5].sum(), *shares[2:]]
    np.testing.assert_allclose(
        bank_of().confidences(np.pad([logits], ((0, 0), (0, 33))))[0], wanted, atol=1e-9
    )


@pytest.mark.parametrize(
    ("logits", "name"),
    [
        ({"beagle": 5}, "beagle"),
        ({"beagle": 5, "foxhound": 5, "basset": 5}, "dog"),
        ({"otter": -4}, None),
    ],
)
def test_it_says_the_most_exact_name_that_it_is_sure_of(logits, name):
    index = bank_of().subject(bank_of().confidences(feature(**logits)[None])[0])
    assert (None if index is None else CONCEPTS[index].name) == name


def test_a_wrong_animal_has_a_small_share_of_the_animals():
    [evidence] = Evidence.of_each(bank_of(), None, feature(beagle=6, otter=1)[None])
    otter, dogs = (evidence.signs(text, [(0, 8)])[0] for text in ("An otter", "Two dogs"))
    assert np.exp(otter["least_share_of_animals"]) == pytest.approx(1 / (1 + np.e**5), abs=2e-4)
    assert np.exp(dogs["least_share_of_animals"]) > 0.99


@pytest.mark.parametrize(
    ("sentence", "concept", "filled"),
    [
        ("A § swims.", OTTER, "An otter swims."),
        ("A wet § swims.", OTTER, "A wet otter swims."),
        ("Two §s swim.", OTTER, "Two otters swim."),
        ("A large white § at dusk.", TAJ, "The Taj Mahal at dusk."),
        ("A man near a tall §.", TAJ, "A man near the Taj Mahal."),
        ("A § on a plate.", Concept("baklava"), "Baklava on a plate."),
        ("A § and a §.", OTTER, None),
        ("Two §s.", TAJ, None),
    ],
)
def test_a_name_goes_in_whole_with_its_article(sentence, concept, filled):
    assert fill(sentence, concept) == filled


def caption_of(written, pooled, bank, logits, weight=1.0, **decoding):
    """By a model that wrote these sentences with these scores, and a SigLIP with these logits."""
    found = [Candidate(*pair) for pair in written.items()]
    tokenizer = SimpleNamespace(encode=str.split)
    model = SimpleNamespace(names=None, concept_weight=weight, tokenizer=tokenizer)
    model.decode = lambda features, settings, guides: (
        [found[: settings.n_best]] * len(guides),
        None,
    )
    matcher = SimpleNamespace(score=lambda _, texts: [[logits.get(t, 0.0) for t in texts]])
    features = {"pooled": pooled[None]}
    return caption_with_concepts(model, bank, features, DecodeSettings(**decoding), matcher, None)[
        0
    ].caption


@pytest.mark.parametrize(
    ("weight", "logit", "wanted"),
    [(0.5, -60, "A beagle."), (0.5, 0, "A jet flies by."), (0, -60, "A jet flies by.")],
)
def test_an_adapted_models_very_poor_caption_gives_way_to_the_subject(weight, logit, wanted):
    written, logits = {"A jet flies by.": -1}, {"A jet flies by.": logit}
    assert caption_of(written, feature(beagle=6), bank_of(), logits, weight) == wanted


def test_the_best_caption_does_not_depend_on_how_many_are_asked_for():
    written = {f"A beagle runs {place}.": -1 for place in ("home", "off", "by", "past")}
    written["A beagle runs on a wide green lawn."] = -1.1
    best = [caption_of(written, feature(beagle=6), bank_of(), {}, n_best=n) for n in (1, 5)]
    assert best[0] == best[1]


def test_a_map_is_only_called_a_map():
    bank = dataclasses.replace(bank_of(), concepts=[*CONCEPTS[:-1], Concept("map", "a")])
    for logit in (5, -4):  # sure of it, or only its best guess
        assert caption_of({"A map of people.": 0}, feature(Taj=logit), bank, {}) == "A map."


def test_a_clause_about_its_writer_is_not_part_of_a_description():
    assert describing_part("Chichen Itza, I could not stop taking pictures.") == ""
    assert describing_part("A pyramid at dawn, best day of our trip!") == "A pyramid at dawn"


def test_names_are_learned_from_photos_that_look_alike(tmp_path):
    rng = np.random.default_rng(0)
    looks = unit(np.eye(WIDTH)[[10, 11, -1]][:, None] + rng.normal(0, 0.06, (3, 12, WIDTH)))
    pooled = {
        f"{kind} {n}": own for kind, photos in enumerate(looks) for n, own in enumerate(photos)
    }
    pooled |= {f"3 {n}": unit(rng.normal(size=WIDTH)) for n in range(12)}
    texts = ["Up on Zorvan Hill again", "A hill", "Lunch with Marta", "Thanks to the Quillon Club"]
    rows = [(key, PhotoText(texts[int(key[0])])) for key in pooled if int(key[2:]) < 6]
    bank = dataclasses.replace(bank_of(), person=np.eye(WIDTH)[-1] - np.eye(WIDTH)[10])

    def features_of(keys):
        return np.stack([pooled[key] for key in keys])

    learn_names(rows, features_of, bank).save(tmp_path)
    found = Names.load(tmp_path).detect(features_of(pooled))
    assert [each and each.name for each in found] == ["Zorvan Hill"] * 12 + [None] * 36
    with pytest.raises(InputError, match="show people"):
        learn_names([], features_of, bank, {"Marta": ["2 0", "2 1"]})


def test_a_name_counts_inside_a_title_and_in_a_hashtag():
    texts = ["Up on Zorvan Hill again", "Zorvan Hill Sunset", "so cold #zorvanhill"]
    rows = [(str(n), PhotoText(text)) for n, text in enumerate(texts)]
    [name] = learn_names(rows, lambda keys: np.eye(WIDTH)[[10] * len(keys)], bank_of()).names
    assert name.concept.name == "Zorvan Hill" and len(name.photos) == 3


@pytest.mark.parametrize(
    ("text", "is_learned"),
    [
        ("Out with Otter again", True),
        ("Out with my Beagle", False),
        ("Out playing Frisbee", False),
        ("Out with a Kong", False),
        ("Out by the letter R again", False),
    ],
)
def test_a_common_noun_with_a_capital_is_not_the_dogs_name(text, is_learned):
    concepts = [*CONCEPTS[:-1], Concept("Frisbee", "a", "Frisbees")]
    bank = dataclasses.replace(bank_of(), concepts=concepts)
    rows = [(str(n), PhotoText(text)) for n in range(5)]
    learned = learn_names(rows, lambda keys: np.stack([feature(beagle=5.0)] * len(keys)), bank)
    assert [name.concept.name for name in learned.names] == ["Otter"] * is_learned


def test_the_shipped_bank():
    bank = Bank.load(BUILT_IN)
    assert len(bank.concepts) > 10_000
    for name, kind in (("beagle", "dog"), ("Blue Mosque", "mosque"), ("bar chart", "chart")):
        assert bank.find(kind) in bank.lineage(bank.find(name))
    assert not any(map(bank.find, ["gypsy moth", "muslim", "wheelchair user", "Abraham Lincoln"]))


def test_the_built_in_model_on_real_photos(shared, tmp_path):
    judge = runpy.run_path(str(shared / "things/score.py"))["judge"]
    rows = [r for r in read_lines(shared / "things/labels.jsonl") if r["split"] == "val"]
    rows = [row for row in rows if row["kind"] == "thing"][:24]
    captioner = Captioner.load(fast=True)
    found = captioner.describe([shared / "things" / row["image"] for row in rows])
    assert sum(judge(own.caption, row)["named"] for own, row in zip(found, rows, strict=True)) >= 8
    assert all(own.caption[0].isupper() and "§" not in own.caption for own in found)
    assert sum(bool(own.keywords) for own in found) > 12
    flat = [Image.new("RGB", (99, 99), colour) for colour in ("white", "#3a7d2c", "#7fdc31")]
    assert captioner.caption(flat) == ["A blank image."] * 3
    photo = Image.open(shared / "things" / rows[0]["image"]).convert("RGB")
    night, fog = photo.point(lambda v: v // 16), photo.point(lambda v: 200 + v // 16)
    assert "A blank image." not in captioner.caption([night, fog])

    rows = read_lines(shared / "coco/captions.jsonl")
    rows = [r for r in rows if r["split"] == "val" and all(" cat " in c for c in r["captions"])]
    cats = [shared / "coco" / row["image"] for row in rows[:3]]
    plain, named = captioner.describe(cats), captioner.describe(cats, text="Rufus, 3 today!")
    assert any(own.caption.startswith("Rufus the ") for own in named)
    assert all(own.fit < was.fit + 0.2 for own, was in zip(named, plain, strict=True))
    assert all(
        text.endswith(" in Lisbon.") for text in captioner.caption(cats, text="Holiday in Lisbon")
    )
    (tmp_path / "names.txt").write_text("a moggy cat\nthe Zorvan Gate\n", "utf-16")
    listed = Captioner.load(fast=True, names=str(tmp_path / "names.txt")).caption(cats)
    assert any("moggy" in text for text in listed) and not any("Zorvan" in t for t in listed)
