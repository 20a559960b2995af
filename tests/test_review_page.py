"""The app's page in real browsers, with no waits between keys, and slow or failing saves."""

import csv
import dataclasses
import io
import random
import re
import shutil
import sys
import threading
import time
from urllib.parse import urlsplit

import pytest
from browsers import running_firefox, until, violations
from PIL import Image
from playwright.sync_api import expect
from test_search import StandInMatcher, describe
from werkzeug import Response
from werkzeug.serving import make_server

from tf_sglstm.captioning.result import Caption
from tf_sglstm.captioning.writers.settings import WriterSettings
from tf_sglstm.library import decisions
from tf_sglstm.library.run import Run, store_caption
from tf_sglstm.review import looking, on_screen
from tf_sglstm.review.app import make_app
from tf_sglstm.review.jobs import Jobs
from tf_sglstm.review.project import Project
from tf_sglstm.review.settings import ReviewSettings

NAMES = [f"{number:02}.jpg" for number in range(60)]
OTHER = "Another picture."  # the stand-in model's one alternative
WRITER = WriterSettings("http://127.0.0.1/v1", "big-model")  # No test here lets it be asked.
in_both = pytest.mark.parametrize("page", ["chromium", "firefox"], indirect=True)


class Site:
    """The app, on a server in this process, and a page of it."""

    def __init__(self, doors, page):
        self.doors, self.page, self.delay, self.fails = doors, page, 0.1, False
        self.project, self.jobs = Project.of_photos(doors.folder, None, ReviewSettings()), Jobs()
        self._app = make_app(self.project, self.jobs, "secret", WRITER)
        self.server = make_server("127.0.0.1", 0, self._hinder, threaded=True)
        self.address = f"http://127.0.0.1:{self.server.port}/?token=secret"
        threading.Thread(target=self.server.serve_forever, args=[0.02], daemon=True).start()

    def _hinder(self, request, start):
        if request["PATH_INFO"] == "/api/change":
            time.sleep(self.delay)
            if self.fails:
                return Response('{"error": "The disk is full."}', 400)(request, start)
        return self._app(request, start)

    def open(self, names=NAMES, captioned=True):
        self.doors.add(*names)
        if captioned:
            self.doors.run("review", self.doors.folder, "--refresh_only")
            self.models = {name: text for name, (_, text) in self.entries("true").items()}
        self.page.goto(self.address)
        return self.settle()

    def seem_busy(self, is_running=True):
        """The page then follows the library as it does during a job."""
        self.jobs._state = "running" if is_running else "finished"
        self.jobs._ended += not is_running

    def settle(self):
        until(lambda: self.page.evaluate("document.body.ariaBusy") == "false")
        return self

    def press(self, keys):
        """A key's name stands in angle brackets."""
        for name, letter in re.findall(r"<(.+?)>|(.)", keys.replace("\n", "<Enter>")):
            self.page.keyboard.press(name or letter)
        return self.settle()

    def text(self, selector):
        return self.page.evaluate(f"(e => e?.value || e?.textContent)({_find(selector)})")

    @property
    def current(self):
        return self.page.evaluate(f"{_find('#name')}?.dataset.name")

    def tiles(self, selector=""):
        tiles = f"[...document.querySelectorAll('.tile{selector}')]"
        return self.settle().page.evaluate(f"{tiles}.map((tile) => tile.dataset.name)")

    def tile(self, name):
        return self.page.locator(f".tile[data-name='{name}']")

    def entries(self, where):
        found = self.project.library().entries(f"present and {where}")
        return {entry.name: (entry.caption.state, entry.text) for entry in found}

    def stored(self):
        return self.settle().entries("source != 'model'")

    def menu(self, item):
        self.page.click("#menu")
        self.page.click(f"#{item}")

    def rewrite(self, name, text, **more):
        """As the describer does."""
        [entry] = (library := self.project.library()).entries_at([self.doors.folder / name])
        found = dataclasses.replace(entry.model_caption, caption=text, candidates=(), **more)
        store_caption(library, entry, found, entry.made_from)


def _find(selector):
    return f"document.querySelector({selector!r})"


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    if not (program := shutil.which("firefox-esr") or shutil.which("firefox")):
        pytest.skip("Firefox is not installed")
    with running_firefox(program, tmp_path_factory.mktemp("firefox")) as page:
        yield page


@pytest.fixture
def page(request):
    if getattr(request, "param", "") == "firefox":
        yield request.getfixturevalue("firefox")
        return
    page, faults = request.getfixturevalue("browser")
    page.set_viewport_size({"width": 1280, "height": 800})
    yield page
    assert [f for f in faults if not f.startswith(("http://127.0.0.1:", "Failed to load"))] == []


@pytest.fixture
def site(doors, page, monkeypatch):
    monkeypatch.setattr("tf_sglstm.library.ranking.SiglipMatcher", StandInMatcher)
    doors.add(NAMES[0])
    yield (site := Site(doors, page))
    site.jobs.questions.cancel_all()
    site.server.shutdown()


@in_both
def test_each_key_applies_to_what_the_keys_before_it_left(site):
    site.open(NAMES[:9]).press("1a" + "eMine\n0a" + "1e<End><Backspace>, too\nj" + "aur")
    site.press("eTwo riders\nr" + "u<Control+z>y" + "j" + "re<End>Words<Escape>" + "k" + "a")
    assert site.stored() == {
        "00.jpg": ("approved", OTHER),
        "01.jpg": ("approved", site.models["01.jpg"]),
        "02.jpg": ("edited", "Another picture, too"),
        "03.jpg": ("rejected", ""),
        "04.jpg": ("edited", "Two riders"),
        "05.jpg": ("approved", site.models["05.jpg"]),
    }
    site.press("/riders\ne<End> at a bar\n")  # These keys wait for their search.
    assert site.stored()["04.jpg"] == ("edited", "Two riders at a bar")


class Model:
    """What the library and the page should hold after each key."""

    def __init__(self, captions):
        self.captions, self.steps, self.undone, self.place = captions, [], [], 0

    def of(self, name, but=""):
        steps = [made for each, made in self.steps if each == name and made[0] != but]
        return steps[-1] if steps else ("unreviewed", self.captions[name])

    def decide(self, *made):
        if made != self.of(name := NAMES[self.place]):
            self.steps, self.undone = [*self.steps, (name, made)], []

    def press(self, keys):
        name = NAMES[self.place]
        text = self.of(name)[1]
        if keys == "a":
            state, text = self.of(name, but="rejected")
            self.decide("edited" if state == "edited" else "approved", text)
        elif keys == "r":
            self.decide("rejected", "")
        elif keys == "0":
            self.decide("unreviewed", self.captions[name])
        elif keys == "1":
            self.decide("approved", OTHER if text == self.captions[name] else self.captions[name])
        elif keys.startswith("e"):
            self.decide("edited", keys[1:].replace("<End>", text).strip())
        elif keys in "uy":
            source, target = (self.steps, self.undone)[:: 1 if keys == "u" else -1]
            if source:
                target.append(source.pop())
                self.place = NAMES.index(target[-1][0])
        self.place = max(0, self.place + (keys in "arj") - (keys == "k"))


@pytest.mark.parametrize("page, seed", [("chromium", 0), ("firefox", 1)], indirect=["page"])
def test_random_keys_leave_the_library_that_a_simple_model_predicts(site, seed):
    draw, model = random.Random(seed), Model(site.open().models)
    choices = [*"aarjkk110uuuyy\n", "eX{}\n", "e<End> {}\n"]
    keys = [draw.choice(choices).format(number) for number in range(90)]
    for each in keys:
        model.press(each)
    site.delay = 0.04
    site.press("".join(keys))
    assert site.entries("true") == {name: model.of(name) for name in NAMES}
    assert site.current == NAMES[model.place] and len(model.steps) > 10
    state, text = model.of(site.current)
    assert (site.text("#state"), site.text("#caption") or "") == (state.capitalize(), text)


@in_both
def test_a_reload_under_unreviewed_skips_no_photo(site):
    site.open().page.goto(f"{site.address}&state=unreviewed&sort=name")
    site.delay = 0
    site.settle().press("a" * 35 + "\neMine\n")
    assert list(site.stored()) == NAMES[:36] and site.text("#count") == "60 photos"
    until(lambda: site.text("#reviewed") == "36 of 60 reviewed")
    site.page.reload()
    assert site.settle().current == "35.jpg" and site.text("#place") == "1 of 25"
    assert site.press("uu").current == "34.jpg"  # It had left the list.
    assert site.press("jj").current == "36.jpg"


def test_the_end_of_the_list_is_said_and_no_edit_overwrites_the_last(site):
    site.open(NAMES[:2]).press("eOne\njeTwo\nj")
    assert "last photo" in site.text("#message")
    site.press("eThree\n")
    assert "still the last photo" in site.text("#message")
    assert site.press("<Escape>").stored()["01.jpg"] == ("edited", "Two")


def test_selecting_and_acting_on_many(site):
    page = site.open().page
    site.tile("01.jpg").click()
    site.tile("08.jpg").click(modifiers=["Shift"])
    site.tile("03.jpg").click(modifiers=["Shift"])
    site.tile("05.jpg").click(modifiers=["Control"])
    chosen = site.press("<Shift+ArrowRight>").tiles("[aria-selected=true]")
    assert chosen == [NAMES[number] for number in (1, 2, 3, 5, 6)]
    page.dblclick("#toolbar .reject")
    assert site.stored() == dict.fromkeys(chosen, ("rejected", ""))
    site.press("<Control+a>a")
    assert "Approve 60 photos?" in site.text("dialog") and len(site.stored()) == 5
    site.press("\n")
    assert site.text("#message") == "Approved 55 captions, and left 5 rejected. Saved."
    assert site.stored()["59.jpg"] == ("approved", site.models["59.jpg"])
    assert len(site.press("u").stored()) == 5
    site.press("<End>x<Home>x")
    page.click("#more")
    page.fill("#tag input", "holiday")
    site.press("\n/holiday\n")
    assert sorted(site.tiles()[:2]) == ["00.jpg", "59.jpg"]


def test_searching_sorting_and_the_address(site):
    describe(site.doors.folder / "9.jpg", "2019-07-01")
    describe(site.doors.folder / "00.jpg", "2015-01-01")
    page = site.open(["00.jpg", "9.jpg", "10.jpg", "São/a.jpg", "São/in/b.jpg"]).page
    page.focus("#sort")
    page.select_option("#sort", "name")
    assert site.tiles()[:3] == ["00.jpg", "9.jpg", "10.jpg"]
    assert list(site.press("r").stored()) == ["00.jpg"]  # The list did not keep the keyboard.
    assert page.input_value("#sort") == "name"
    page.select_option("#sort", "newest")
    assert site.tiles()[:2] == ["9.jpg", "00.jpg"] and "2019" in site.text("#panel")
    page.select_option("#folder", label="São (2)")
    assert sorted(site.tiles()) == ["São/a.jpg", "São/in/b.jpg"]
    site.press("/in 1999\n")
    expect(page.locator("#empty")).to_contain_text("Try fewer or other words")
    page.fill("#search", "")
    assert len(site.tiles()) == 2
    name = site.press("<Escape>j\n").current
    page.go_back()
    expect(page.locator("#large")).to_have_count(0)
    assert site.settle().current == name
    page.go_back()
    expect(page.locator("#search")).to_have_value("in 1999")
    page.goto(f"{site.address}&sort=nonsense")
    assert len(site.tiles()) == 5 and "sort is wrong" in site.text("#problems")
    page.click("[data-state=rejected][aria-pressed]")
    assert site.press("a").stored()["00.jpg"][0] == "approved"


def test_scrolling_keeps_few_tiles_and_a_reload_returns_there(site):
    page = site.open().page
    page.set_viewport_size({"width": 400, "height": 700})
    page.evaluate(f"{_find('#grid')}.scrollTop = 3500")
    until(lambda: "00.jpg" not in site.tiles())
    until(lambda: page.evaluate("history.state.top") not in page.url)
    before = site.tiles()
    assert len(before) < 24 and page.evaluate("document.documentElement.scrollWidth") == 400
    page.reload()
    assert site.tiles()[:10] == before[:10]
    assert site.press("r").stored() == {} and "Press the key again" in site.text("#message")
    assert site.press("r1").stored() == {"00.jpg": ("rejected", "")}  # 1 only shows the choice.
    assert site.press("1").stored()["01.jpg"] == ("approved", OTHER)


def test_the_mouse_alone(site):
    page = site.open(NAMES[:4]).page
    site.tile("01.jpg").dblclick()
    page.click("#stage")
    expect(page.locator("#stage img")).to_have_attribute("src", re.compile("/full/"))
    assert page.locator("#stage img").bounding_box()["width"] > 2000
    page.click(".alternatives button")
    page.click("[aria-label='Remove the keyword thing']")
    page.fill("#keyword", "<b>Rex</b>, park")
    page.click("[aria-label='Add it']")
    expect(page.locator(".keywords .find")).to_have_text(["picture", "<b>Rex</b>", "park"])
    page.click("#next")
    page.fill("#caption", "Long words. " * 30)
    page.dblclick("#approve")
    page.click("#reject")
    page.click("#undo")
    assert site.stored() == {
        "01.jpg": ("approved", OTHER),
        "02.jpg": ("edited", ("Long words. " * 30).strip()),
    }
    assert "audit" not in page.inner_text("body").lower()


def test_replace_has_a_preview_and_a_step_that_changes_nothing_keeps_redo(site):
    page = site.open(NAMES[:3]).press("eA <Shift+Enter>Picture\njau").page
    site.press("k0ua").menu("open-replace")  # `a` leaves an edited caption as it is.
    page.fill("[name=find]", "picture")
    page.fill("#replace [name=text]", "one \\1")
    expect(page.locator("#preview ins").first).to_have_text("A One \\1")
    assert site.text("#preview-count") == "3 captions would change." and len(site.stored()) == 1
    assert site.press("<Escape>y").stored() == {}
    site.press("jx").menu("open-replace")
    page.fill("[name=find]", "picture")
    page.fill("#replace [name=text]", "painting")
    page.click("#replace-in")
    assert site.stored() == {
        "01.jpg": ("unreviewed", site.models["01.jpg"].replace("picture", "painting"))
    }


def test_text_whose_save_failed_is_kept_and_messages_stay_true(site):
    page, site.fails = site.open(NAMES[:3]).page, True
    site.press("eMy words\nj1j")
    assert site.tiles('[data-state="not saved"]') == NAMES[:2] and not site.stored()
    assert "Not saved: 00.jpg. The disk is full." in site.text("#problems")
    site.fails = False
    assert site.press("kkaa").stored() == {
        "00.jpg": ("edited", "My words"),
        "01.jpg": ("approved", OTHER),
    }
    page.route("**/api/**", lambda route: route.abort())
    assert "nothing can be saved" in site.press("r").text("#problems")
    page.unroute("**/api/**")
    assert site.press("r").text("#message").startswith("Rejected") and not site.text("#problems")


def test_another_tabs_change_is_not_overwritten(site):
    site.open(NAMES[:2]).press("eMine")
    site.doors.app().do("edit", "00.jpg", text="Theirs")
    assert "was changed elsewhere, and now reads “Theirs”" in site.press("\n").text("#problems")
    assert site.stored() == {"00.jpg": ("edited", "Theirs")} and site.text("#caption") == "Mine"


def test_export_accounts_for_every_photo_and_can_be_downloaded(site):
    page = site.open(NAMES[:4]).press("ar" + "e=de Havilland field, court 3\n").page
    (site.doors.folder / "00.jpg").rename(site.doors.folder / "renamed.jpg")
    site.doors.add("new.jpg", first=99)
    page.click("#export")
    expect(page.locator("#export-counts")).to_contain_text("2 reviewed captions. It leaves out 1")
    page.click("#exporting .primary")
    with page.expect_download() as download:
        page.click("#download")
    with open(download.value.path(), encoding="utf-8-sig") as file:
        rows = {row["file_name"]: row for row in csv.DictReader(file)}
    assert {n: row["state"] for n, row in rows.items()} == {
        "renamed.jpg": "approved",
        "02.jpg": "edited",
    }
    assert rows["02.jpg"]["caption"] == "'=de Havilland field, court 3"
    assert "1 rejected, 1 unreviewed, 1 with no caption yet." in site.text("#exported")


def test_a_page_that_is_opened_before_the_listing_ends(site):
    site.seem_busy()
    page = site.open(NAMES[:30], captioned=False).page
    expect(page.locator("#empty")).to_contain_text("Looking for photos")
    page.click("#grid")
    library = site.project.library()
    steps = looking.look(site.project, library, lambda rows: Run(library, {}, rows))
    next(steps)
    expect(page.locator("#count")).to_have_text(f"{looking.FIRST_PHOTOS} photos")
    assert "no caption to approve" in site.press("a").text("#message")
    site.press("jjeHalf ty")
    list(steps)
    site.doors.run("review", site.doors.folder, "--refresh_only")
    site.seem_busy(False)
    expect(page.locator("#count")).to_have_text("30 photos")
    expect(site.tile("29.jpg")).to_contain_text("A picture of brightness")
    assert site.press("ped\n").stored() == {"02.jpg": ("edited", "Half typed")}
    site.menu("open-replace")
    page.fill("[name=find]", "picture")
    expect(page.locator("#replace-in")).to_have_text("Replace in 29 captions")


def test_after_renumbering_each_caption_stands_beside_its_own_picture(site):
    page, folder = site.page, site.doors.folder
    colours = {"Red": (255, 0, 0), "Green": (0, 255, 0), "Blue": (0, 0, 255)}
    (folder / NAMES[0]).unlink()
    for number, colour in enumerate(colours.values()):
        Image.new("RGB", (64, 48), colour).save(folder / f"{number}.png")
    app = site.doors.app()
    for number, word in enumerate(colours):
        app.do("edit", f"{number}.png", text=word)
    for number in (2, 1, 0):
        (folder / f"{number}.png").rename(folder / f"{number + 1}.png")

    def pairs():
        script = "all => all.map((t) => [t.querySelector('img')?.src, t.textContent])"
        found = [pair for pair in page.locator(".tile").evaluate_all(script) if all(pair)]
        for address, words in found:
            content = app.client.get(urlsplit(address).path).data
            pixel = Image.open(io.BytesIO(content)).getpixel((9, 9))
            assert list(colours)[pixel.index(max(pixel))] in words
        return len(found)

    stale = app.ask("/api/search")["ids"]
    assert {app.client.get(f"/photo/large/{id_}").status_code for id_ in stale} == {404}
    site.seem_busy()
    site.open([], captioned=False)  # at once, before the job has looked
    assert pairs() < 3
    site.doors.run("review", folder, "--refresh_only")
    site.seem_busy(False)
    until(lambda: pairs() == 3)
    assert sorted(site.tiles()) == ["1.png", "2.png", "3.png"]


def test_a_new_caption_replaces_nothing_that_is_being_judged(site):
    site.seem_busy()
    page = site.open(NAMES[:6]).press("jxj").page
    for name in NAMES[:6]:
        site.rewrite(
            name, f"A red bus by a {name[:2]} sign.", doubtful=("red bus",), describer="VLM"
        )
    expect(site.tile("03.jpg")).to_contain_text("A red bus")
    expect(page.locator("#newer")).to_contain_text("A red bus by a 02 sign.")
    assert site.text("#caption") == site.models["02.jpg"]
    assert on_screen.numbers(site.project)[:2] == [3, 4]  # The current photo is the most urgent.
    site.press("a1j")  # the selection, and then an alternative of the caption that has gone
    expect(page.locator(".caption mark")).to_have_text("red bus")
    assert site.text("#author") == "Written by VLM."
    site.rewrite("03.jpg", "Newer still.")
    expect(page.locator("#newer")).to_be_visible()
    site.press("ca" + "e<End> Mi")
    site.rewrite("04.jpg", "While typing.")
    site.rewrite("05.jpg", "Beside it.")
    expect(site.tile("05.jpg")).to_contain_text("Beside it.")
    assert site.press("ne\n").stored() == {
        "01.jpg": ("approved", site.models["01.jpg"]),
        "02.jpg": ("approved", OTHER),
        "03.jpg": ("approved", "Newer still."),
        "04.jpg": ("edited", "A red bus by a 04 sign. Mine"),
    }


def test_a_writer_that_hangs_holds_up_nothing(site, monkeypatch):
    commands = {"hangs": "import time; time.sleep(600)", "fails": "exit('Error: It is down.')"}
    scripts = [commands["hangs"], commands["hangs"], commands["fails"], "pass"]
    monkeypatch.setattr(
        "tf_sglstm.review.app.asking", lambda *_: [sys.executable, "-c", scripts.pop(0)]
    )
    page = site.open(NAMES[:3]).press("eMine\njwwwwww").page
    expect(page.locator("#question")).to_contain_text("Waiting for big-model")
    assert len(site.press("r").stored()) == 2 and len(site.jobs.questions.status()) == 1
    assert site.press("uu").stored() == {"00.jpg": ("edited", "Mine")}  # The question was a step.
    assert not site.jobs.questions.status() and site.current == "01.jpg"
    site.press("w").page.click("#question button")
    expect(page.locator("#write")).to_be_visible()
    site.press("w")
    expect(page.locator("#question")).to_have_text("It is down.Dismiss", timeout=30_000)

    site.seem_busy()
    [entry] = (library := site.project.library()).entries("source = 'typed'")
    site.press("kw")
    [[step]] = library.query("select step from answers where photo = ?", entry.photo)
    decisions.store_answer(library, step, entry.photo, Caption("Its words.", 0, writer="big-model"))
    expect(page.locator(".alternatives li").first).to_contain_text("Its words. by big-model")
    assert site.press("1").stored() == {"00.jpg": ("approved", "Its words.")}


def test_axe_finds_nothing_serious(site):
    site.doors.add("gone.jpg", "dark/a.jpg", first=70, dark=True)
    site.doors.app().do("reject", "gone.jpg")
    (site.doors.folder / "gone.jpg").unlink()
    page = site.open(NAMES[:5]).press("jareMine\njttea\nj").page
    site.rewrite("04.jpg", "A red bus.", doubtful=("red",), writing="STOP")
    page.reload()
    found = {"grid": violations(site.settle().page)}
    found["large"] = violations(site.press("\nk").page)
    site.press("<Escape><Control+a>")
    page.click("#more")
    found["selection"] = violations(page)
    site.press("<Escape>")
    page.set_viewport_size({"width": 400, "height": 500})
    found["narrow"] = violations(page)
    found["confirm"] = violations(site.press("r").page)
    assert page.is_visible("#confirm")
    site.press("<Escape><Escape>")
    page.click("#menu")
    found["menu"] = violations(page)
    for kind in ("export", "replace", "names", "lost", "keys"):
        site.press("<Escape>").menu(f"open-{kind}")
        if kind == "replace":
            page.fill("[name=find]", "picture")
            page.wait_for_selector("#preview li")
        found[kind] = violations(site.settle().page)
    assert not any(found.values()), found


def test_a_click_in_a_field_waits_its_turn_so_that_words_do_not_become_keys(site):
    page, site.delay = site.open(NAMES[:4]).page, 0.7
    page.keyboard.type("1a")
    page.click("#caption")
    site.press("<End> rare\nj")
    page.keyboard.type("u")
    page.click("#keyword")
    page.keyboard.type("rat\n")
    assert site.stored() == {"00.jpg": ("approved", OTHER)} and site.current == "01.jpg"
    assert site.text(".keywords li:nth-child(3)") == "rat"


def test_nothing_changes_under_a_field_before_its_first_letter(site):
    site.seem_busy()
    site.doors.add(*NAMES[:3])
    library = site.project.library()
    list(looking.look(site.project, library, lambda rows: Run(library, {}, rows)))
    page = site.open([], captioned=False).press("e").page
    site.doors.run("review", site.doors.folder, "--refresh_only")
    expect(site.tile("01.jpg")).to_contain_text("A picture")
    assert site.press("Mine\n").stored() == {"00.jpg": ("edited", "Mine")}
    site.press("jt")
    (site.doors.folder / "01.jpg").unlink()
    site.doors.run("review", site.doors.folder, "--refresh_only")
    expect(page.locator("#reviewed")).to_have_text("1 of 2 reviewed")
    site.settle().press("rare\n")
    assert list(site.stored()) == ["00.jpg"] and "“rare”" in site.text("#problems")


def test_an_export_that_was_closed_does_not_take_the_keyboard_when_it_ends(site):
    page, waiting = site.open(NAMES[:2]).press("a").page, []
    page.route("**/api/export", lambda route: waiting.append(route))
    page.click("#export")
    page.click("#exporting .primary")
    site.press("<Escape>eHalf")
    until(lambda: site.settle() and waiting)[0].continue_()
    expect(page.locator("#message")).to_contain_text("Exported 1 caption")
    assert site.press(" typed\n").stored()["01.jpg"] == ("edited", "Half typed")
    page.click("#export")
    expect(page.locator("#download")).to_be_visible()


def test_an_answer_is_shown_though_a_save_was_the_first_to_hear_of_it(site, monkeypatch):
    monkeypatch.setattr("tf_sglstm.review.app.asking", lambda *_: ["sleep", "600"])
    page = site.open(NAMES[:3]).page
    expect(page.locator("#write")).to_be_visible()
    page.route("**/api/status", lambda route: route.abort())
    site.press("wj")
    [[step, photo]] = (library := site.project.library()).query("select step, photo from answers")
    decisions.store_answer(library, step, photo, Caption("Its words.", 0, writer="big-model"))
    site.jobs.questions.cancel(step)
    site.press("a")
    expect(site.tile("00.jpg")).to_contain_text("Its words.")


def test_approving_a_rejected_photo_brings_back_only_the_caption_on_show(site):
    site.open(NAMES[:2]).press("rk").rewrite("00.jpg", "Never read.")
    assert site.press("a").stored() == {"00.jpg": ("rejected", "")}
    assert "Never read." in site.text("#problems")
    assert site.press("kxa").stored() == {"00.jpg": ("rejected", "")}  # Its tile shows none.
    assert site.press("a").stored() == {"00.jpg": ("approved", "Never read.")}


def test_a_replace_that_is_refused_is_previewed_again(site):
    page = site.open(NAMES[:2]).page
    site.menu("open-replace")
    page.fill("[name=find]", "brightness")
    expect(page.locator("#replace-in")).to_have_text("Replace in 2 captions")
    site.doors.app().do("edit", "00.jpg", text="Theirs")
    page.click("#replace-in")
    expect(page.locator("#replace-in")).to_have_text("Replace in 1 caption")


def test_back_ends_the_zoom(site):
    site.open(NAMES[:2]).press("z").page.go_back()
    expect(site.page.locator("#large")).to_have_count(0)
    assert site.press("<ArrowRight>").current == "01.jpg"
