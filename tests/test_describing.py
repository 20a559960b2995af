"""The describer as the writer: its guidance, checks and styles, and how a library takes it."""

import dataclasses
import sqlite3

import numpy as np
import pytest
from conftest import ROOT
from doors import StandInModel, built_in_bank, field, rows_of, type_into
from PIL import Image
from test_search import describe

from tf_sglstm import Captioner, InputError
from tf_sglstm.captioning.checker import BIAS, DESCRIBER, Checked, Checker, Weight, built_in_checker
from tf_sglstm.captioning.drafts import check_any
from tf_sglstm.captioning.loading import _without_unconfirmed_landmark
from tf_sglstm.captioning.manifest import prefers_describer, tagger_for
from tf_sglstm.captioning.result import Caption
from tf_sglstm.captioning.scenes import Scene
from tf_sglstm.captioning.writers.describer_writer import DescriberWriter
from tf_sglstm.concepts.bank import Concept
from tf_sglstm.concepts.evidence import Evidence
from tf_sglstm.concepts.matchers import Matcher
from tf_sglstm.describer.chat import Token
from tf_sglstm.guidance.photo_text import PhotoText
from tf_sglstm.library.anonymous import anonymous_form
from tf_sglstm.photos.exported import EARLIER_RECORD


class ScriptedChat:
    """Gives the answer that begins with the opening, and doubts the words of `false`."""

    def __init__(self, answers, false=()):
        self._answers, self._false, self.openings = answers, false, []

    def write(self, prompts, most_tokens, most_sentences):
        self.openings += [prompt.opening for prompt in prompts if prompt.opening]
        return [
            next((a for a in self._answers if a.startswith(p.opening)), f"{p.opening}.")
            for p in prompts
        ]

    def tokens_of(self, answers):
        slope, mean = built_in_checker().truth[DESCRIBER]["phrase_values"]

        def tokens(text):
            ends = np.cumsum([len(word) + 1 for word in text.split()]) - 1
            doubts = (8.0 * self._is_false(word) for word in text.split())
            return [
                Token(end, -doubt, doubt, mean + (0.5 - doubt) * 2 * slope / (slope @ slope))
                for end, doubt in zip(ends, doubts, strict=True)
            ]

        return [tokens(text.rstrip(".")) for _, text in answers]

    def _is_false(self, text):
        return any(word in text for word in self._false)


class SameMatch(Matcher):
    def embed_photos(self, photos):
        return np.zeros((len(photos), 1))

    def embed_texts(self, texts):
        return np.zeros((len(texts), 1))


def scene_of(shown, own=None, name=None, **more):
    bank = built_in_bank()
    confidences = np.full(len(bank.concepts), 1e-6)
    for each in shown:
        confidences[bank.lineage(bank.find(each))] = 0.9
    evidence = Evidence(bank, confidences, bank.usual, tagger_for(bank))
    return Scene(evidence, own, **more).with_subject(name)


def described(chat, scene, style="caption", writing=""):
    writer = DescriberWriter(chat, scene, SameMatch(), [], lambda: writing)
    prompts = writer.prompts()
    return writer.caption(list(zip(prompts, chat.write(prompts, 40, 1), strict=True)), style, 4)


def test_fit_is_the_product_of_its_phrases_chances(tmp_path):
    probe = Weight(np.array([1.0, -1.0]), np.array([3.0, 5.0]))
    Checker({"any": {BIAS: Weight(1.0), "tag": Weight(2.0), "values": probe}}, {}).save(tmp_path)
    signs = [{"tag": 1.0}, {"tag": 0.0, "values": np.array([4.0, 8.0])}]
    checked = Checker.load(tmp_path).check("any", "A dog on a sofa.", signs)
    assert checked.fit == pytest.approx(1 / (1 + np.exp(-3)) / (1 + np.exp(1)))
    assert checked.doubtful == ("on a sofa",)


def test_the_banks_subject_begins_an_answer_and_wins():
    chat = ScriptedChat(["A dog is lying on a sofa.", "A beagle is lying on a sofa."])
    found = described(chat, scene_of(["beagle"]))
    assert chat.openings == ["A beagle"] and found.caption == "A beagle is lying on a sofa."
    assert found.candidates[0].concepts == ("beagle",) and found.describer


def test_a_doubtful_last_phrase_is_cut_and_a_doubtful_first_one_is_listed():
    answers = ["A brown dog is lying on a sofa with a teapot."]
    assert described(ScriptedChat(answers), scene_of(["dog"])).caption == answers[0]
    cut = described(ScriptedChat(answers, ["teapot"]), scene_of(["dog"]))
    assert cut.caption == "A brown dog is lying on a sofa." and cut.fit > 0.7 and not cut.doubtful
    wrong = described(ScriptedChat(answers, ["brown"]), scene_of([]))
    assert "A brown dog" in wrong.doubtful and wrong.fit < 0.5


def test_a_taught_name_costs_no_sentence():
    gerald, free = Concept("Gerald", kind="giraffe", is_proper=True), "Two giraffes stand in a pen."
    scene = scene_of(["giraffe"], name=gerald)
    begun = "Gerald the giraffe is eating leaves from a tree."
    assert described(ScriptedChat([free, begun]), scene).caption == begun
    unusable = ScriptedChat([free, "Gerald the giraffe is in Kenya Zoo."], ["is"])
    assert described(unusable, scene).caption == "Gerald: two giraffes stand in a pen."


def test_people_begin_the_answer_and_stay_out_of_the_anonymous_caption():
    answers = ["Three women are sitting on a bench.", "Ida, Eva and Ann are sitting on a bench."]
    found = described(ScriptedChat(answers), scene_of([], PhotoText(people=("Ida", "Eva", "Ann"))))
    assert (found.anonymous_caption, found.caption) == tuple(answers)
    alone = described(ScriptedChat(answers), scene_of([], PhotoText(people=("Ida",))))
    assert alone.caption == answers[0]  # It cannot tell which of the three she is.


def test_a_private_place_that_the_describer_says_stays_out_of_the_anonymous_caption():
    chat = ScriptedChat(["A dog is lying on a bench in Worthing."])
    found = described(chat, scene_of([], PhotoText(place="Worthing")))
    assert "Worthing" in found.caption and found.anonymous_caption == "A dog is lying on a bench."


def test_doubtful_phrases_are_found_in_a_later_sentence():
    checked = Checked("A mug with a logo on it. A giraffe is dancing.", [1, 1, 1, 0.2, 1])
    assert checked.doubtful == ("A giraffe",)


def test_a_landmarks_name_needs_a_second_witness():
    named, plain = "A view of Brighton Palace Pier at dusk.", "A pier stands in a calm sea at dusk."
    scene, doubting = (
        scene_of(["Brighton Palace Pier"]),
        ScriptedChat([plain, named], ["Bri", "Pal"]),
    )
    assert described(ScriptedChat([plain, named]), scene).caption == named
    assert described(doubting, scene).caption == plain
    assert doubting.openings == ["A pier"]
    described(doubting, scene, writing="BRIGHTON PALACE PIER")
    assert doubting.openings[1:] == ["A view of Brighton Palace Pier"]


def test_a_quotation_needs_the_text_reader():
    chat = ScriptedChat(['A wooden gate with a sign that says "Keep out".'])
    assert "Keep out" in described(chat, scene_of([]), writing="KEEP OUT").caption
    assert described(chat, scene_of([])).caption == "A wooden gate with a sign."


@pytest.mark.parametrize(
    ("answer", "cut", "is_preferred"),
    [
        ("A woman is near a lamp.", "A woman is near a lamp.", True),
        ("A woman's face is near a lamp.", "A woman's face is near a lamp.", False),
        ("A man in a suit with a little girl.", "A man in a suit.", False),
    ],
)
def test_a_sentence_with_a_place_for_the_photos_people_is_preferred(answer, cut, is_preferred):
    def score(own):
        writer = DescriberWriter(ScriptedChat([]), scene_of([], own), SameMatch(), [], str)
        written = [(writer.prompts()[0], answer)]
        return next(each.score for each in writer.ranked(written, written) if each.text == cut)

    assert (score(PhotoText(people=("Ida",))) > score(None) + 1) == is_preferred


def test_styles():
    first = "A dog is lying on a sofa."
    more = f"{first} The light is soft. A cat sits on a mat with a teapot. A teapot is near."

    class Chat(ScriptedChat):
        def write(self, prompts, most_tokens, most_sentences):
            return [more if prompt.opening == first else first for prompt in prompts]

    chat, scene = Chat([], ["teapot"]), scene_of([])
    assert described(chat, scene, "title").sentence == "Dog lying on a sofa"
    long = described(chat, scene, "long").caption
    assert long.startswith(f"{first} The light is soft.") and "teapot" not in long


def test_a_collections_own_wording_costs_no_fit():
    texts = ("Archive photo of a dog on a sofa.", "A dog on a sofa.")
    framed, plain = (check_any(scene_of(["dog"]), text, SameMatch()).fit for text in texts)
    assert framed == pytest.approx(plain)


def test_an_unconfirmed_landmark_is_no_keyword():
    seen, found = scene_of(["Eiffel Tower"]), Caption("", 0, keywords=("Eiffel Tower", "sky"))
    assert _without_unconfirmed_landmark(found, seen, seen) == found
    doubted = seen.with_kind_as_subject()
    assert _without_unconfirmed_landmark(found, seen, doubted).keywords == ("sky",)


def test_the_real_describer(shared):
    photo = ROOT / "docs/examples/coffee.jpg"
    [found] = Captioner.load(edits=False).describe(photo)
    # The batches have one photo, then two, then four.
    others = [np.zeros((8, 8, 3), np.uint8)] * 4 + [
        b"no photo",
        Image.open(photo.parent / "cat.jpg"),
    ]
    mixed = [
        own for _, own in Captioner.load(edits=False).stream([*others, photo.read_bytes() + b" "])
    ]
    assert mixed[3].caption == "A blank image." and isinstance(mixed[4], InputError)
    assert "cat" in mixed[5].caption and mixed[6].caption == found.caption
    assert mixed[6].fit == pytest.approx(found.fit, abs=1e-4)
    assert "cup" in found.caption and len(found.caption.split()) > 4 and found.keywords
    assert found.describer and found.fit > 0.5
    [opened] = Captioner.load(edits=False, fast=True).caption(photo, opening="a photo of ohwx")
    assert opened.lower().rstrip(".").split()[:4] == "a photo of ohwx".split()


@pytest.fixture
def describing(doors, monkeypatch):
    """Doors whose stand-in model has a stand-in describer."""

    class Model(StandInModel):
        def __init__(self, config):
            super().__init__(config)
            is_default = config.fast is None and prefers_describer(config.model_dir)
            self.describes, self._style = (
                is_default or config.fast is False,
                config.writer.writer_style,
            )
            self.fingerprint += f" {self.describes and self._style}"

        def describe(self, photos, features, settings, hints, readers):
            return [
                dataclasses.replace(found, caption=f"A man's {self._style}.", describer="it")
                for found in self.caption(features, settings, None, hints)
            ]

    monkeypatch.setattr("tf_sglstm.captioning.pure_captioner.LoadedModel", Model)
    doors.add("a.jpg")
    return doors


def test_an_export_says_when_it_changes_how_the_library_is_captioned(describing):
    for is_new in (True, False):
        describing.export("--writer_style=long")
        assert ("is captioned with --writer_style=long." in describing.log) == is_new


def test_the_library_remembers_who_writes_and_how(describing):
    def exported(*flags):
        [caption] = describing.export(*flags).values()
        assert (
            describing.agreed() == {"a.jpg": caption}
            and field(describing.folder / "a.txt") == caption
        )
        return caption

    assert exported() == "A man's caption."
    assert exported("--writer_style=long", "--no_gender") == "A person's long."
    assert exported("--fast").startswith("A picture") and exported().startswith("A picture")
    assert exported("--nofast") == "A person's long."
    assert exported("--beam_size=5").startswith("A picture")
    assert exported("--nofast") == "A person's long."


def test_what_an_earlier_release_exported_is_not_rewritten_unasked(describing):
    describing.add("old/b.jpg", first=1)
    sqlite3.connect(describing.folder / "old" / EARLIER_RECORD).close()
    assert all(text.startswith("A picture") for text in describing.export().values())
    assert set(describing.export("--nofast").values()) == {"A man's caption."}


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"fast": True, "writer_style": "long"}, "needs the describer or --writer"),
        ({"fast": False, "beam_size": 2}, "cannot go with --nofast"),
    ],
)
def test_what_the_writer_cannot_do_is_refused(describing, given, cause):
    with pytest.raises(InputError, match=cause):
        Captioner.load(**given).caption(describing.folder)


def test_a_corrected_caption_keeps_its_names_private():
    before = Caption(
        "Ida and Rose are posing in Newquay.", 0, anonymous_caption="Two women are posing."
    )
    assert (
        anonymous_form("Ida and Rose are standing in Newquay.", before) == "Two women are standing."
    )
    assert anonymous_form("My sisters.", before) == ""


def test_a_one_word_fix_puts_no_name_into_an_image_folder(doors, tmp_path):
    [photo] = doors.add("a.jpg")
    describe(photo, "2019-07-01", ["Ida"])
    [named] = doors.export("--use_text").values()
    type_into(photo.with_suffix(".txt"), named.replace("picture", "view"))
    [fixed] = doors.export(f"--write_image_folder={tmp_path / 'set'}").values()
    assert fixed.startswith("A view") and fixed.endswith(" with Ida.")
    assert list(rows_of(tmp_path / "set").values()) == [fixed.replace(" with Ida", "")]


def test_teaching_a_name_describes_no_other_photo_again(describing, monkeypatch):
    describing.add("b.jpg", first=1)
    app, again = describing.app(), []
    caption = StandInModel.caption
    monkeypatch.setattr(StandInModel, "caption", lambda *a: again.append(a[4]) or caption(*a))
    app.do("teach", "a.jpg", text="Gerald")
    assert [hint.name.name for hints in again for hint in hints] == ["Gerald"]


def test_a_long_run_says_how_long(describing, monkeypatch, caplog):
    describing.add("b.jpg", "c.jpg", first=1)
    monkeypatch.setattr("tf_sglstm.bin.caption.LONG_RUN_SECONDS", 0)
    describing.caption()
    assert "the other 1 take up to" in describing.log + caplog.text
