"""The review app with its real processes: an experiment, retraining, names, and its guard."""

import contextlib
import http.client
import json
import shutil
import sys
from urllib.parse import quote

import pytest
from browsers import until, violations
from conftest import TINY, finish, make_collection, picture, read_lines, spawn, succeed, write_lines
from playwright.sync_api import expect

from tf_sglstm import InputError
from tf_sglstm.dataset.folder import DataFolder
from tf_sglstm.dataset.pairs import training_photos
from tf_sglstm.dataset.settings import PairSettings
from tf_sglstm.review.jobs import BackgroundJob, Estimate, Jobs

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


def settle(page):
    expect(page.locator("body")).to_have_attribute("aria-busy", "false", timeout=MINUTES)


def press(page, keys, message=""):
    for key in keys:
        page.keyboard.press(key)
    settle(page)
    expect(page.locator("#message")).to_contain_text(message)


def find(page, query):
    press(page, ["/", *query, "Enter"])
    expect(page.locator("#reading")).to_contain_text(query.strip("-"))


def menu(page, item):
    page.click("#menu")
    page.click(f"#{item}")


def test_the_time_left_is_the_whole_jobs():
    estimate = Estimate({"data": 10, "model-robust-1": 500, "captions": 30}, now=0)
    estimate.read("[1/7] data", now=0)
    estimate.read("Encoding: 9 of 10 photos, 1.0 a second, 00:01 left", now=9)
    assert 530 < estimate.progress(now=9)["seconds_left"] < 535
    estimate.read("[3/7] model-robust-1", now=10)
    assert estimate.progress(now=1010)["seconds_left"] == 280  # It has outlasted its estimate.


def test_captioning_gives_way_to_another_job_and_training_does_not():
    jobs, slow = Jobs(), [sys.executable, "-c", "import time; time.sleep(600)"]
    jobs.start(BackgroundJob("Captioning", [slow], {}))
    jobs.start(BackgroundJob("Retraining", [slow, slow], {}))
    until(lambda: jobs.status()["label"] == "Retraining")
    with pytest.raises(InputError, match="Retraining is still running"):
        jobs.start(BackgroundJob("Captioning", [slow], {}))
    jobs.cancel()
    until(lambda: jobs.status()["state"] == "cancelled")


def open_app(page, address):
    page.set_viewport_size({"width": 1280, "height": 1100})
    page.goto(address)
    expect(page.locator("#job")).to_have_attribute("data-state", "finished", timeout=MINUTES)
    settle(page)
    return page


def test_correct_restart_and_retrain(tmp_path, work, siglip, browser, run):
    work = shutil.copytree(work.parent, tmp_path / "copy") / "work"
    flags = (f"--work_dir={work}", f"--image_dir={work.parent}/photos", siglip[1])
    held_out = next(DataFolder(work / "data").photos("test")).name
    with serving(*flags) as address:
        page = open_app(browser[0], address)
        # Two rounds of overrules: the blurb across its album, and then one sentence of it.
        find(page, "0000-")
        assert page.locator(".sentences").get_by_text("<img src=x").count() == 1
        press(page, "lb", "Kept 12 sentences")
        page.locator(".sentences .text").first.click()
        press(page, "s", "1 sentence")
        expect(page.locator(".verdict").first).to_contain_text("by you")
        assert not violations(page)
        page.locator("[data-scope=follow_audit]").first.click()
        expect(page.locator(".verdict").first).not_to_contain_text("by you")
        press(page, "lls", "Dropped 1 sentence")
        page.fill("#search", "")
        page.click(".chips [data-state=overruled]")
        expect(page.locator("#count")).to_have_text("6 photos")
        page.click(".chips [data-state=all]")
        find(page, held_out[:5])
        page.keyboard.type(f"e{MINE}\n")
        find(page, "0002-")
        press(page, "a", "Approved 1 caption")

    with serving(*flags) as address:
        page = open_app(browser[0], address)
        press(page, "u", "Undone: Approved 1 caption")
        find(page, "biscuit")
        menu(page, "retrain")
        expect(page.locator("#job")).to_contain_text(" left")
        page.click("#cancel")
        expect(page.locator("#job")).to_contain_text("Retraining was stopped", timeout=MINUTES)
        menu(page, "retrain")
        expect(page.locator("#message")).to_contain_text("Retraining is done", timeout=MINUTES)
        assert page.input_value("#caption") == MINE

    assert 'alt="Learning curves' in (work / "report.html").read_text()
    assert "biscuit's" in (work / "models/robust/vocabulary.txt").read_text()
    assert len(list(work.glob("models/robust.*"))) == 1
    verdicts = (str(work / "audit.jsonl"), str(work / "cache/sentence_edits.jsonl"))
    photos = training_photos(DataFolder(work / "data"), PairSettings(verdicts=verdicts))
    texts = [description.text for photo in photos for description in photo.descriptions]
    assert (texts.count(MINE), texts.count(BLURB[:-11]), texts.count("More soon.")) == (3, 6, 5)
    corrected = DataFolder(work / "data").image_dir / held_out
    done = run("caption", f"--model_dir={work}/models/robust", siglip[1], corrected)
    assert done.out.endswith(f"\t{MINE}\n")
    assert "is an experiment's" in run("review", corrected.parent, f"--work_dir={work}", code=1).err


def test_teaching_and_renaming_a_name(tmp_path, shared, browser):
    rows = [r for r in read_lines(shared / "things/labels.jsonl") if r["split"] == "train"]
    for label, count in (("Colosseum", 8), ("Machu Picchu", 3)):
        for number, row in enumerate([r for r in rows if r["label"] == label][:count]):
            shutil.copy(shared / "things" / row["image"], tmp_path / f"{label[0]}{number}.jpg")
    with serving(tmp_path, "--fast") as address:
        page = open_app(browser[0], address)
        page.select_option("#sort", "name")
        press(page, "jjjjxjxjxjx")
        page.click("#more")
        page.fill("#teach input", "the Old Ring")
        page.press("#teach input", "Enter")
        expect(page.locator("#message")).to_contain_text("Naming is done", timeout=MINUTES)
        menu(page, "open-names")
        page.fill("#names input", "Zorvan Arena")
        page.press("#names input", "Enter")
        press(page, "", "Renamed “the Old Ring”")
        expect(page.locator("#message")).to_contain_text("Naming is done", timeout=MINUTES)
    captions = [line.split("\t")[1] for line in finish(spawn("caption", tmp_path)).out.splitlines()]
    named = ["Zorvan Arena" in caption for caption in captions]
    assert sum(named[:8]) > 4 and not any(named[8:])


def test_a_plain_folder_and_what_the_server_refuses(tmp_path, mlstm, encoder, run):
    picture("red", "blue").save(tmp_path / "a.png")
    (tmp_path / "bad.jpg").write_text("secret")
    flags = (tmp_path, f"--model_dir={mlstm}", encoder, "--nofit")
    run("review", *flags, "--refresh_only")
    with serving(*flags) as address:
        host, token = address.split("/")[2], address.partition("?token=")[2]
        assert host.startswith("127.0.0.1:")

        def ask(path, body=None, **headers):
            connection = http.client.HTTPConnection(host)
            cookie = f"sglstm-{host.partition(':')[2]}={token}"
            headers = {"Content-Type": "application/json", "Cookie": cookie} | {
                k.replace("_", "-"): v for k, v in headers.items()
            }
            connection.request("POST" if body else "GET", path, body and json.dumps(body), headers)
            reply = connection.getresponse()
            return reply.status, reply.read()

        good, bad = json.loads(ask("/api/details", json.loads(ask("/api/search")[1]))[1])["photos"]
        assert good["caption"] == "A red sky over blue land." and "not a JPEG" in bad["error"]
        assert ask(f"/photo/small/{good['id']}")[1].startswith(b"\xff\xd8")
        for path in (
            f"/photo/small/{bad['id']}",
            "/photo/small/..%2Fbad.jpg",
            "/static/../app.py",
            "/bad.jpg",
        ):
            assert ask(path)[0] == 404
        change = {"action": "edit", "seen": {good["id"]: good["caption"]}, "text": "Mine"}
        for path in (
            "/",
            "/api/search",
            f"/photo/small/{good['id']}",
            "/static/main.js",
            "/?token=é",
        ):
            assert ask(quote(path, "/?="), Cookie="")[0] == 403
        assert ask("/api/change", change, Cookie="")[0] == 403
        assert ask("/api/search", Host="other.example")[0] == 400
        assert ask("/api/change", change, Origin="http://other.example")[0] == 403
        assert ask(f"/photo/small/{good['id']}", Sec_Fetch_Site="cross-site")[0] == 403
        assert ask("/api/change", change, Content_Type="text/plain")[0] == 415
        assert b"needs 20 approved" in ask("/api/retrain", {"now": 1})[1]
        assert ask("/api/change", change)[0] == 200
    assert run("caption", *flags[1:3], tmp_path / "a.png").out.endswith("\tMine\n")
