"""Each name of a photo's own text gets its right role in the caption, or none."""

import functools
import re
from types import SimpleNamespace

import numpy as np
import pytest

from tf_sglstm import InputError
from tf_sglstm.captioning.manifest import BUILT_IN
from tf_sglstm.captioning.scenes import Scene
from tf_sglstm.captioning.writers.guided import Hint, caption_with_concepts
from tf_sglstm.captioning.writers.own_names import with_own_names
from tf_sglstm.concepts.bank import Bank
from tf_sglstm.concepts.evidence import Evidence
from tf_sglstm.decoding.candidate import Candidate
from tf_sglstm.decoding.settings import DecodeSettings
from tf_sglstm.guidance import name_tagger
from tf_sglstm.guidance.photo_text import PhotoText
from tf_sglstm.guidance.roles import place_phrase, title_names
from tf_sglstm.text.towns import town_at

KINDS = {"Ida": "PER", "Max": "PER", "Rufus": "PER", "Sofia": "LOC", "Alps": "LOC", "Nikon": "ORG"}
bank = functools.cache(lambda: Bank.load(BUILT_IN))


@pytest.fixture
def tagged(monkeypatch):
    """A tagger that knows six names. It lists the sentences that it was asked about."""
    asked = []

    def entities(sentence):
        asked.append(sentence)
        names = re.finditer("|".join(KINDS), sentence)
        return [name_tagger.Entity(KINDS[name[0]], *name.span(), 0.99) for name in names]

    monkeypatch.setattr(name_tagger, "entities", entities)
    return asked


def evidence_of(*shown):
    confidences = np.zeros(len(bank().concepts))
    confidences[[bank().find(name) for name in shown]] = 0.9
    return Evidence(bank(), confidences, bank().person * (1 if "person" in shown else -1))


@pytest.mark.parametrize(
    ("people", "caption", "wanted"),
    [
        ("Ida", "A young woman on a beach.", "Ida on a beach."),
        ("Ida", "A close up of a man in his car.", "A close up of Ida in their car."),
        ("Ida", "A skier is standing in snow.", "Ida, a skier, is standing in snow."),
        ("Ida Max", "A man and a woman are cooking.", "Ida and Max are cooking."),
        ("Ida Max", "A couple is dancing.", "Ida and Max are dancing."),
        (
            "Ida Max",
            "A group of people at a table.",
            "A group of people, including Ida and Max, at a table.",
        ),
        ("Amina", "A bride holding a baby in her hand.", None),
        ("Ida", "A hand holding a baby in a blanket.", None),
        ("Ida", "A man and a woman are cooking.", None),
        ("Ida", "A baby goat in a field.", None),
        ("Ida", "A man that is on a horse.", None),
        ("Ida", "A choir singing.", None),
        ("Ida Max", "A couple dances.", None),
        ("Ida Max", "A man on a horse.", None),
        ("Ida", "A dog runs.", None),
    ],
)
def test_people_replace_the_subject_or_stay_out(people, caption, wanted):
    own = PhotoText(people=tuple(people.split()))
    assert with_own_names(caption, own, evidence_of("person")) == (wanted or caption)


@pytest.mark.parametrize(
    ("title", "shown", "caption", "wanted"),
    [
        ("Rufus, 3 today!", "cat", "A close up of a cat.", "A close up of Rufus the cat."),
        ("Rufus", "dog", "A brown beagle runs.", "Rufus the beagle runs."),
        ("Rufus", "dog person", "A man on skis.", None),
        ("Rufus", "dog", "A dog and a cat.", None),
        ("Nikon", "dog", "A dog runs.", None),
        ("Sofia, 3 today!", "person", "A girl in a hat.", None),
        ("Ida and Max skiing", "person", "Two people on skis.", "Ida and Max on skis."),
        ("Ida, Sofia", "person", "A girl in a hat.", "Ida in a hat."),
        ("Ida and Sofia", "person", "A girl in a hat.", None),
        ("Ida's hat", "person", "A girl in a hat.", None),
        ("Ida stayed at home", "person", "A girl in a hat.", None),
        ("Photo by Ida", "person", "A woman sits.", None),
        ("Espresso In Sofia", "cup", "A cup.", "A cup in Sofia."),
        ("Lunch in the Alps, at last", "cup", "A cup.", "A cup in the Alps."),
        ("At the Sofia zoo", "cup", "A cup.", None),
        ("In Sofia's room", "cup", "A cup.", None),
        ("Wish I was in Sofia", "cup", "A cup.", None),
    ],
)
def test_a_name_in_a_title_needs_a_clear_role(tagged, title, shown, caption, wanted):
    found = with_own_names(caption, PhotoText(title), evidence_of(*shown.split()))
    assert found == (wanted or caption)


def test_fields_keywords_and_plain_titles_need_no_tagger(tagged):
    own = PhotoText("Morning in the park", ("Tuscany", "Rufus"), album="Pictures")
    assert with_own_names("A girl in a hat.", own, evidence_of("person")) == "A girl in a hat."
    assert place_phrase(PhotoText(place="Amalfi", is_near=True)) == "near Amalfi"
    assert place_phrase(PhotoText(place="Netherlands")) == "in the Netherlands"
    assert not tagged


def test_a_name_does_not_guide_the_model_as_a_thing():
    own = PhotoText("Daisy in the garden", ("amina", "hat"), people=("Rose",))
    assert Scene(evidence_of("rose"), own).own_words == ["garden", "hat"]
    assert Scene(evidence_of("daisy"), own).own_words == ["daisy", "garden", "hat"]


def captioned(own=None, **more_features):
    """By a model that always writes one sentence, and a SigLIP that finds that everything fits."""
    model = SimpleNamespace(names=None, concept_weight=0, tokenizer=None)
    model.decode = lambda _, __, guides: ([[Candidate("A man sits.", -1)]] * len(guides), None)
    matcher = SimpleNamespace(score=lambda _, texts: [[50.0] * len(texts)])
    features = {"pooled": bank().usual[None], **more_features}
    return caption_with_concepts(model, bank(), features, DecodeSettings(), matcher, [Hint(own)])[0]


@pytest.mark.parametrize(
    ("own", "caption", "anonymous"),
    [
        (PhotoText(people=("Max",), place="Agra"), "Max sits in Agra.", "A man sits."),
        (PhotoText("Tea in Sofia", people=("Max",)), "Max sits in Sofia.", "A man sits in Sofia."),
        (PhotoText("Tea in Sofia", given_text=""), "A man sits in Sofia.", "A man sits."),
        (PhotoText("Rufus on a bench", given_text=""), "Rufus on a bench.", "A man sits."),
        (PhotoText("Rufus on a bench"), "Rufus on a bench.", ""),
        (PhotoText("A man on a bench", given_text=""), "A man on a bench.", ""),
        (PhotoText("What a very lovely time"), "A man sits.", ""),
        (None, "A man sits.", ""),
    ],
)
def test_the_anonymous_caption_has_only_the_names_that_were_given(tagged, own, caption, anonymous):
    found = captioned(own)
    assert (found.caption, found.anonymous_caption) == (caption, anonymous)


def test_flat_pixels_make_a_blank_image():
    assert captioned(is_flat=np.array([True])).caption == "A blank image."
    assert captioned(is_flat=np.array([False])).caption == "A man sits."


@pytest.mark.parametrize(
    ("position", "wanted"),
    [
        ((50.211, -5.480), ("St Ives", "GB", False)),
        ((31.704, 35.208), ("Bethlehem", "PS", False)),
        ((42.319, -83.040), ("Windsor", "CA", False)),  # on the river, facing Detroit
        ((48.858, 2.294), ("Paris", "FR", False)),  # the Eiffel Tower
        ((45.983, 7.785), ("Zermatt", "CH", True)),  # the Gornergrat
        ((31.973, 35.050), None),  # in two countries' zones
        ((0.0, 0.0), None),
    ],
)
def test_a_position_gets_its_own_town(position, wanted):
    found = town_at(*position)
    assert (found and (*found[0][:2], found[1])) == wanted


def test_a_tagger_that_cannot_be_loaded_is_a_clear_error(monkeypatch):
    def offline(*_, **__):
        raise OSError("no network")

    monkeypatch.setattr("huggingface_hub.hf_hub_download", offline)
    with pytest.raises(InputError, match="bert-base-NER.*no network.*--use_text"):
        name_tagger._load.__wrapped__()


def test_the_real_tagger(shared):
    sentence = "My name is Wolfgang and I live in Berlin"  # its makers' example
    found = [(kind, sentence[start:end]) for kind, start, end, _ in name_tagger.entities(sentence)]
    assert found == [("PER", "Wolfgang"), ("LOC", "Berlin")]
    assert place_phrase(PhotoText("Skiing in Val d'Isère")) == "in Val d'Isère"
    assert title_names(PhotoText("Ida and Max at Lake Bled")) == ["Ida", "Max"]
    assert title_names(PhotoText("Tuscany")) == title_names(PhotoText("Nikon " * 999)) == []
