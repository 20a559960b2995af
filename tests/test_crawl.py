import time

import pytest
from conftest import finish, read_lines, spawn
from flickr_server import KEY, serve


@pytest.fixture(autouse=True)
def key(monkeypatch):
    monkeypatch.setenv("FLICKR_API_KEY", KEY)
    monkeypatch.setenv("no_proxy", "127.0.0.1")


def numbers(folder):
    return [
        int(row["description"].split()[-1]) for row in read_lines(folder / "descriptions.jsonl")
    ]


def test_it_gets_past_the_cap_and_every_fault(tmp_path, run):
    with serve(9000, every=50) as server:
        done = run("crawl", *server.flags, f"--output={tmp_path}", "--json")
    assert numbers(tmp_path) == [0, 7, 8, 9, *range(50, 9000, 50)]
    assert done.json()["dropped"] == {
        "removed from Flickr": 1,
        "same file as another photo": 1,
        "download failed, to be tried again": 1,
        "HTTP 404": 1,
        "no usable address": 1,
        "not a whole photo": 1,
        "no description": 8811,
    }
    assert len(list(tmp_path.glob("photos/*"))) == 183
    assert not any(KEY.encode() in path.read_bytes() for path in tmp_path.glob("*.*"))
    flags = (
        f"--annotations={tmp_path}/descriptions.jsonl",
        "--nowordnet_filter",
        "--dry_run",
        "--json",
    )
    assert run("prepare", *flags).json()["photos"] == 183


def test_licences_limits_and_another_search(tmp_path, run, refuse):
    with serve(40) as server:
        flags = (*server.flags, f"--output={tmp_path}")
        run("crawl", *flags, "--licenses=11", "--max_photos=4")
        assert numbers(tmp_path) == [0, 8, 10, 12]
        assert "another search" in refuse("crawl", *flags)


def test_failures_never_show_the_key_and_calls_are_spaced(tmp_path, monkeypatch, refuse):
    with serve(1) as server:
        flags, server.down = (*server.flags, f"--output={tmp_path}"), True
        began = time.monotonic()
        message = refuse("crawl", *flags, "--calls_per_hour=18000")
        assert "code 105" in message and KEY not in message
        assert len(server.calls) == 3 and server.calls[-1] - began >= 0.4
        monkeypatch.setenv("FLICKR_API_KEY", "wrong")
        assert "code 100" in refuse("crawl", *flags)
    assert "wrong" not in refuse("crawl", *flags)
    monkeypatch.delenv("FLICKR_API_KEY")
    assert "FLICKR_API_KEY" in refuse("crawl", *flags)


def test_a_killed_crawl_resumes_without_fetching_again(tmp_path, run):
    with serve(1200) as server:
        flags = (*server.flags, f"--output={tmp_path}")
        process = spawn("crawl", *flags)
        while process.poll() is None and not (tmp_path / "photos/700.png").exists():
            time.sleep(0.005)
        process.kill()
        assert finish(process).code == -9
        run("crawl", *flags)
    assert numbers(tmp_path) == [0, *range(7, 1200)]
    assert sum(server.asked[f"/{number}"] for number in range(10, 1200)) < 1190 + 30


def test_a_total_that_is_too_low_loses_nothing(tmp_path, run):
    with serve(6000, every=100) as server:
        server.share_counted = 0.5  # It seems to be under the cap.
        run("crawl", *server.flags, f"--output={tmp_path}")
    assert numbers(tmp_path) == [0, 7, 8, 9, *range(100, 6000, 100)]


def test_halving_stops_at_five_minutes(tmp_path, run):
    with serve(4500, every=1000) as server:
        server.gap, day = 0, ("--min_upload_date=2011-03-13", "--max_upload_date=2011-03-13")
        done = run("crawl", *server.flags, *day, f"--output={tmp_path}")
    assert 299 <= min(server.windows) < 600 and "narrower --query" in done.err
    assert numbers(tmp_path)[-3:] == [1000, 2000, 3000]


def test_a_429_pauses_every_download_and_a_403_is_tried_by_a_rerun(tmp_path, run):
    with serve(200) as server:
        flags = (*server.flags, f"--output={tmp_path}")
        server.limit_at = 50
        server.forbidden = {150}
        run("crawl", *flags, "--retries=3")
        assert 0 < server.refused <= 8 and 150 not in numbers(tmp_path)  # only those under way
        server.forbidden = set()
        run("crawl", *flags)
    assert numbers(tmp_path) == [0, *range(7, 200)]
