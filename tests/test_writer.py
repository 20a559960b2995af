"""A vision-language model as the writer, played by a small server in this process."""

import re
import threading

import pytest
from chat_server import ChatServer, completion, picture_of, prompt_of
from conftest import read_lines, write_lines
from PIL import Image
from playwright.sync_api import expect
from werkzeug.serving import make_server

from tf_sglstm import Captioner, InputError
from tf_sglstm.captioning.writers import server_writer
from tf_sglstm.captioning.writers.settings import WriterSettings
from tf_sglstm.review.app import make_app
from tf_sglstm.review.jobs import Jobs
from tf_sglstm.review.project import Project
from tf_sglstm.review.settings import ReviewSettings


@pytest.fixture
def writer(tmp_path):
    with ChatServer(tmp_path) as server:
        yield server


@pytest.fixture
def cat(shared, tmp_path):
    rows = read_lines(shared / "coco/captions.jsonl")
    row = next(r for r in rows if r["split"] == "val" and all(" cat " in c for c in r["captions"]))
    exif = Image.Exif()
    exif[0x013B] = "Ann"  # Artist
    Image.open(shared / "coco" / row["image"]).resize((2000, 1500)).save(
        tmp_path / "a.jpg", exif=exif
    )
    return tmp_path / "a.jpg"


def test_it_is_guided_checked_and_remembered(writer, cat):
    writer.answers = [
        "A cat is a small mammal.",
        "A giraffe.",
        "The image shows a cat resting indoors.",
    ]
    [found] = Captioner.load(**writer.given).describe(cat, text='Say "bus"')
    assert found.caption.endswith(" indoors.") and found.writer == writer.given["writer_model"]
    assert found.fit > 0.5 and "cat" in found.keywords
    sent, prompt = picture_of(writer.requests[-1]), prompt_of(writer.requests[-1])
    assert max(sent.size) == 768 and not sent.getexif()
    assert found.keywords[0] in prompt and '"Say \\"bus\\""' in prompt
    writer.requests.clear()
    assert Captioner.load(**writer.given).describe(cat, text='Say "bus"') == [found]
    assert Captioner.load(**writer.given, writer_below=0.1, fast=True).describe(cat)[0].writer == ""
    assert not writer.requests


def test_the_hint_alone_is_no_caption_but_may_be_a_title(writer, cat):
    writer.answers = ["Cat.", "A cat is looking at something."]
    assert Captioner.load(**writer.given).caption(cat)[0].endswith(" looking at something.")
    writer.answers, asked = ["Cat."], len(writer.about_photos)
    [title] = Captioner.load(**writer.given, writer_style="title").describe(cat)
    assert title.caption == "Cat." and len(writer.about_photos) == asked + 1


def test_facts_from_the_writers_memory_are_cut(writer, cat):
    subject = Captioner.load(fast=True).describe(cat)[0].keywords[0]
    writer.answers = [f"A {subject} is a mammal that comes from Egypt."]
    assert Captioner.load(**writer.given).caption(cat) == [f"A {subject}."]
    asked = Captioner.load(**writer.given, writer_prompt="Where is it from?")
    assert asked.caption(cat) == writer.answers
    writer.answers.append(f"A {subject} is a pet.")
    [found] = Captioner.load(**writer.given, writer_style="alt_text").describe(cat)
    assert [each.caption for each in found.candidates] == [f"A {subject}."]


def test_a_refused_photo_has_no_caption_and_a_mute_model_stops_the_run(writer, cat, caplog):
    captioner = Captioner.load(**writer.given)
    writer.answers = ["I'm sorry, I can't help with that."]
    [refused] = captioner.describe(cat)
    assert (refused.caption, refused.fit) == ("", None)
    assert f"no caption for {cat}" in caplog.text
    writer.answers = [""]
    assert captioner.caption(cat, text="My cat") == [""]
    with pytest.raises(InputError, match="only empty answers"):
        Captioner.load(**writer.given).describe(cat, text="My cat")


def test_another_language_gets_room_to_finish_and_has_no_fit(writer, cat):
    writer.answers = [completion("Kot leży na", "length"), "Oto podpis:\n\nKot leży na kanapie."]
    [found] = Captioner.load(**writer.given, writer_language="Polish").describe(cat)
    assert (found.caption, found.fit) == ("Kot leży na kanapie.", None)
    assert [request["max_tokens"] for request in writer.about_photos] == [60, 240]


def test_the_hint_does_not_depend_on_the_keywords(writer, cat):
    [usual] = Captioner.load(**writer.given).describe(cat)
    [bare] = Captioner.load(**writer.given, max_keywords=0).describe(cat)
    assert bare.keywords == () and bare.guiding_text == usual.guiding_text
    assert bare.guiding_text.startswith("This image shows ")


def test_a_very_general_concept_is_no_hint(writer, cat, monkeypatch):
    monkeypatch.setattr(
        server_writer, "TOO_GENERAL", Captioner.load(fast=True).describe(cat)[0].keywords
    )
    [found] = Captioner.load(**writer.given).describe(cat)
    assert found.guiding_text == server_writer.STYLES["caption"][0]


def test_a_key_in_the_app_asks_the_writer(writer, cat, run, browser):
    writer.answers = ["A cat rests indoors."]
    run("review", cat.parent, "--refresh_only", "--fast")
    project = Project.of_photos(cat.parent, None, ReviewSettings())
    app = make_app(project, Jobs(), "secret", WriterSettings(**writer.given))
    served, page = make_server("127.0.0.1", 0, app, threaded=True), browser[0]
    threading.Thread(target=served.serve_forever, args=[0.05], daemon=True).start()
    page.goto(f"http://127.0.0.1:{served.port}/?token=secret")
    page.wait_for_selector("#write")
    assert not writer.requests
    page.keyboard.press("w")
    expect(page.locator("#caption")).to_have_value(re.compile("rests indoors"), timeout=120_000)
    page.keyboard.press("u")
    expect(page.locator("#caption")).not_to_have_value(re.compile("rests indoors"))
    served.shutdown()


@pytest.mark.parametrize("method", ["fit", "siglip"])
def test_another_captioners_lists_are_reranked_with_no_model_folder(run, cat, tmp_path, method):
    rows = [{"file_name": cat.name, "candidates": [["a giraffe", -1.0], ["a cat", -2.0]]}]
    flags = (f"--candidates={write_lines(tmp_path / 'a.jsonl', rows)}", f"--image_dir={tmp_path}")
    assert (
        run("rerank", *flags, f"--method={method}", "--theta=0.9").json()[0]["caption"] == "a cat"
    )
