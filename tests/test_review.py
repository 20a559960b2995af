"""The review app in a real browser, and the destinations of its captions."""

import contextlib
import csv
import http.client
import json
import shutil
import subprocess

import pytest
from conftest import TINY, finish, make_collection, picture, read_lines, spawn, succeed, write_lines
from playwright.sync_api import expect
from pyarrow import parquet
from tf_sglstm.data.edits import Edits

from tf_sglstm.data.folder import DataFolder
from tf_sglstm.data.pairs import training_photos
from tf_sglstm.data.settings import PairSettings

BLURB = "Our trip <img src=x onerror=alert(1)>. More soon."
MINE = "Biscuit's <b>sky</b> & field"
MINUTES = 240_000  # that another process may take on a busy machine


@pytest.fixture(scope="module")
def work(tmp_path_factory, siglip):
    folder = tmp_path_factory.mktemp("review")
    rows = read_lines(listing := make_collection(folder / "photos", 40, 4))[::2]
    write_lines(listing, rows + [row | {"description": BLURB} for row in rows[:6]])
    picture("green", "green", 999).save(folder / "photos/undescribed.png")
    flags = (
        f"--annotations={listing}",
        f"--work_dir={folder}/work",
        "--noclean",
        "--nobuilt_in",
        *siglip,
    )
    succeed(
        "experiment", *flags, *TINY, "--nowordnet_filter", "--num_epoch=12", "--length_penalty=0"
    )
    succeed("review", f"--work_dir={folder}/work", siglip[1], "--refresh_only")
    return folder / "work"


@contextlib.contextmanager
def serving(*flags):
    """It ends with a kill, so whatever outlives it was on disk."""
    process = spawn("review", *flags)
    try:
        yield process.stdout.readline().split()[1]
    finally:
        process.kill()
        finish(process)


def open_app(browser, address):
    page, faults = browser
    page.goto(address)
    expect(page.locator("#retrain")).to_be_enabled(timeout=MINUTES)
    expect(page.locator("#job")).to_be_hidden(timeout=MINUTES)
    page.locator("article").first.wait_for()
    faults[:] = [fault for fault in faults if not fault.startswith(address)]
    return page


def press(page, keys, message):
    page.evaluate("document.querySelector('#message').textContent = ''")
    for key in keys:
        page.keyboard.press(key)
    expect(page.locator("#message")).to_contain_text(message)


def find(page, query, count, mode="words", state="all"):
    page.select_option("[name=mode]", mode)
    page.select_option("[name=state]", state)
    page.fill("[name=query]", query)
    page.press("[name=query]", "Enter")
    if count:
        expect(page.locator("article").first).to_be_focused(timeout=MINUTES)
    expect(page.locator("#count")).to_have_text(f"{count} photos")


def test_correct_restart_retrain_and_export(tmp_path, work, siglip, browser, run):
    work = shutil.copytree(work, tmp_path / "work")
    with serving(f"--work_dir={work}", siglip[1]) as address:
        page = open_app(browser, address)
        fits = [float(text[4:]) for text in page.locator(".fit").all_inner_texts()]
        assert len(fits) == 24 and fits == sorted(fits)
        find(page, "tri", 0)
        find(page, "TRIP", 6)
        assert page.locator(".sentences").first.get_by_text("<img src=x").count() == 1
        # Two rounds of overrules: the blurb across its album, and then one sentence of it.
        press(page, "lb", "Kept 12 sentences")
        page.reload()
        find(page, "0000-", 1, "name")
        press(page, "lls", "Dropped 1 sentence")
        page.keyboard.press("e")
        page.keyboard.type(MINE)
        press(page, ["Enter"], "Edited 1 caption")
        find(page, "0001-", 1, "name")
        press(page, "r", "Rejected 1 caption")
        find(page, "0002-", 1, "name")
        press(page, "a", "Approved 1 caption")
        assert [fault for fault in browser[1] if not fault.startswith(address)] == []

    with serving(f"--work_dir={work}", siglip[1]) as address:
        page = open_app(browser, address)
        press(page, "u", "Undone: Approved 1 caption")
        find(page, "biscuit", 1, state="edited")
        page.click("#retrain")
        page.click("#cancel")
        expect(page.locator("#job")).to_contain_text("Retraining: cancelled", timeout=MINUTES)
        page.click("#retrain")
        expect(page.locator("#job")).to_contain_text("captions changed", timeout=MINUTES)
        assert page.locator(".caption").input_value() == MINE
        page.click("summary:text('Export')")
        page.click("#export button")
        expect(page.locator("#message")).to_contain_text("Exported 48 captions")

    rows = list(csv.DictReader((work / "exports/captions.csv").open(encoding="utf-8-sig")))
    assert [row["caption"] for row in rows[:2]] == [MINE, ""] and rows[-1][
        "file_name"
    ] == "undescribed.png"
    assert "biscuit's" in (work / "models/robust/vocabulary.txt").read_text()
    assert len(list(work.glob("models/robust.*"))) == 1
    verdicts = (str(work / "audit.jsonl"), str(work / "cache/sentence_edits.jsonl"))
    photos = list(training_photos(DataFolder(work / "data"), PairSettings(verdicts=verdicts)))
    assert [d.text for d in photos[0].descriptions][-4:] == [BLURB[:-11], MINE, MINE, MINE]
    assert sum(d.text == "More soon." for photo in photos for d in photo.descriptions) == 5
    first = DataFolder(work / "data").image_dir / photos[0].name
    assert run("caption", f"--model_dir={work}/models/robust", siglip[1], first).out.endswith(
        f"\t{MINE}\n"
    )


def test_selections_search_a_second_tab_and_a_phone(tmp_path, work, siglip, browser):
    work = shutil.copytree(work, tmp_path / "work")
    with serving(f"--work_dir={work}", siglip[1]) as address:
        page = open_app(browser, address)
        page.set_viewport_size({"width": 360, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        unlabelled = "all => all.filter(e => !e.labels.length && !e.ariaLabel).length"
        assert page.locator("input, select, textarea").evaluate_all(unlabelled) == 0
        find(page, "green", 49, "content")
        assert (
            page.locator(".name")
            .first.inner_text()
            .endswith(("green-green.png", "undescribed.png"))
        )
        press(page, "xjxa", "Approved 2 captions")
        find(page, "", 47, state="unreviewed")
        stale = page.context.browser.new_page()
        stale.goto(address)
        stale.locator("article").first.wait_for()
        page.click("summary:text('Replace')")
        page.fill("[name=find]", "A")
        page.fill("#replace [name=text]", "one \\1")
        page.click("#replace button")
        expect(page.locator("#message")).to_contain_text("Replaced it in 47 captions")
        stale.locator("article[data-state=unreviewed] .approve").first.dispatch_event("click")
        expect(stale.locator("#message")).to_contain_text("was changed elsewhere")
    captions = Edits.load(work).captions.values()
    assert sorted("one \\1" in caption for caption in captions) == [False] * 2 + [True] * 47


def test_a_plain_folder_and_what_the_server_refuses(tmp_path, mlstm, encoder, run):
    picture("red", "blue").save(tmp_path / "a.png")
    (tmp_path / "bad.jpg").write_text("secret")
    flags = (tmp_path, f"--model_dir={mlstm}", encoder, "--nofit")
    run("review", *flags, "--refresh_only")
    with serving(*flags) as address:
        host = address.split("/")[2]
        assert host.startswith("127.0.0.1:")

        def ask(path, body=None, **headers):
            connection = http.client.HTTPConnection(host)
            headers = {"Content-Type": "application/json"} | {
                k.replace("_", "-"): v for k, v in headers.items()
            }
            connection.request("POST" if body else "GET", path, body and json.dumps(body), headers)
            reply = connection.getresponse()
            return reply.status, reply.read()

        good, bad = json.loads(ask("/api/photos")[1])["photos"]
        assert good["caption"] == "A red sky over blue land." and "not a JPEG" in bad["error"]
        assert ask(f"/photo/{good['id']}")[1].startswith(b"\xff\xd8")
        for path in (f"/photo/{bad['id']}", "/photo/..%2Fbad.jpg", "/static/../app.py", "/bad.jpg"):
            assert ask(path)[0] == 404
        change = {"action": "edit", "seen": {good["id"]: good["caption"]}, "text": "Mine"}
        assert ask("/api/photos", Host="other.example")[0] == 400
        assert ask("/api/change", change, Origin="http://other.example")[0] == 403
        assert ask(f"/photo/{good['id']}", Sec_Fetch_Site="cross-site")[0] == 403
        assert ask("/api/change", change, Content_Type="text/plain")[0] == 415
        assert b"needs 20 approved" in ask("/api/retrain", {"now": 1})[1]
        assert ask("/api/change", change)[0] == 200
    assert run("caption", *flags[1:3], tmp_path / "a.png").out.endswith("\tMine\n")


@pytest.fixture
def caption(tmp_path, run, mlstm, encoder):
    (tmp_path / "photos/test").mkdir(parents=True)
    picture("red", "blue").save(tmp_path / "photos/a.jpg")
    picture("green", "red").save(tmp_path / 'photos/test/"><b>.png')
    flags = (f"--model_dir={mlstm}", encoder, tmp_path / "photos")
    return lambda *more, code=0: run("caption", *flags, *more, code=code)


@pytest.mark.skipif(not shutil.which("exiftool"), reason="ExifTool is not installed")
def test_exiftool_reads_the_xmp_and_other_fields_survive(tmp_path, caption):
    def fields(name):
        out = subprocess.check_output(["exiftool", "-json", tmp_path / "photos" / name])
        return [
            json.loads(out)[0].get(key)
            for key in ("Description", "AltTextAccessibility", "Rating", "Description-fr")
        ]

    photo, ours = (tmp_path / "photos/a.jpg").read_bytes(), "A red sky over blue land."
    tags = ("-Description=Mine", "-Description-fr=Le mien", "-Rating=4")
    subprocess.run(["exiftool", "-q", *tags, tmp_path / "photos/a.xmp"], check=True)
    assert "Left 1 existing descriptions" in caption("--write_xmp").err
    assert fields("a.jpg.xmp") == [ours, ours, None, None] and fields("a.xmp") == [
        "Mine",
        ours,
        4,
        "Le mien",
    ]
    (tmp_path / "photos/a.jpg.xmp").write_text("<broken")
    assert "a.jpg.xmp: not valid XMP" in caption("--write_xmp", "--overwrite", code=1).err
    assert (tmp_path / "photos/a.jpg.xmp").read_text() == "<broken"
    assert fields("a.xmp") == [ours, ours, 4, "Le mien"]
    assert (tmp_path / "photos/a.jpg").read_bytes() == photo


def test_a_gallery_parquet_and_training_sets(tmp_path, caption, run, browser):
    (page, faults), expected = browser, ["a red sky over blue land", "a green sky over red land"]
    (tmp_path / "photos/a.txt").write_text("mine")
    caption(
        f"--output={tmp_path}/a.html",
        "--write_sidecars=cap",
        f"--write_image_folder={tmp_path}/set",
    )
    page.goto((tmp_path / "a.html").as_uri())
    alt_texts = page.evaluate("[...document.images].map((i) => i.naturalWidth && i.alt)")
    assert alt_texts == [f"{text.capitalize()}." for text in expected]
    assert page.locator("b").count() == 0 and faults == []
    assert [(tmp_path / f"photos/a.{e}").read_text() for e in ("txt", "cap")] == [
        "mine",
        expected[0] + "\n",
    ]
    rows = read_lines(tmp_path / "set/metadata.jsonl")
    assert [
        row["text"] for row in rows if (tmp_path / "set" / row["file_name"]).exists()
    ] == expected
    caption(f"--output={tmp_path}/a.parquet")
    assert parquet.read_table(tmp_path / "a.parquet")["caption"].to_pylist() == expected
    assert "gets JSON" in caption(f"--output={tmp_path}/a.xyz").err
    assert "no ending for a text file" in caption("--write_sidecars=.jpg", code=1).err
