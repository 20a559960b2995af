"""The benchmark can be made again, and the commands of docs/results.md take it as printed."""

import re
import shlex
import sys
from collections import Counter
from pathlib import Path

import pytest
from conftest import ROOT, picture, read_lines

from scripts import make_benchmark, make_noise, measure_repeats

PLACES = [f"Lake {n}, a lake{' far away' * (n % 2) * 4}." for n in range(40)]


def flickr8k(folder, sizes, order=list):
    """Writes Flickr8k's text files, and returns the folder."""
    folder.mkdir()
    lines = []
    for part, size in zip(("train", "dev", "test"), sizes, strict=True):
        names = [f"{part}{n:04}.jpg" for n in range(size)]
        (folder / f"Flickr_8k.{part}Images.txt").write_text("\n".join(order(names)) + "\n")
        lines += [
            f"{name}#{n}\tDog {name[:-4]} runs{' on and' * n} on a beach ."
            for name in names
            for n in range(5)
        ]
    (folder / "Flickr8k.token.txt").write_text("\n".join(order(lines)) + "\n")
    return folder


def script(module, monkeypatch, *arguments):
    monkeypatch.setattr(sys, "argv", ["script", *map(str, arguments)])
    module.main()


@pytest.fixture
def few_places(monkeypatch):
    monkeypatch.setattr(make_benchmark, "place_descriptions", lambda: PLACES)


def test_flickr8k_gives_the_checksum_in_the_manual(tmp_path, shared, needs_wordnet):
    checksum = make_benchmark.write_benchmark(shared / "flickr8k", tmp_path, 0)
    assert checksum == make_benchmark.CHECKSUM
    assert checksum in (ROOT / "docs/results.md").read_text()


def test_the_draw_depends_on_the_seed_and_not_on_the_files_order(tmp_path, few_places):
    source = flickr8k(tmp_path / "a", (400, 1000, 3))
    backwards = flickr8k(tmp_path / "b", (400, 1000, 3), reversed)
    draws = [(source, 1), (backwards, 0), (source, 0)]
    other, *same = (make_benchmark.write_benchmark(folder, tmp_path, s) for folder, s in draws)
    assert other != same[0] == same[1]
    rows = read_lines(tmp_path / "noisy.jsonl")
    assert Counter(row["split"] for row in rows) == {"train": 400, "val": 2500, "test": 15}
    train = rows[:400]
    assert all(row["true"] == (row["image"][:-4] in row["description"]) for row in train)
    assert 0.55 < sum(row["true"] for row in train) / 400 < 0.75


def test_other_input_is_reported(tmp_path, monkeypatch, few_places):
    with pytest.raises(SystemExit, match=r"Flickr8k\.token\.txt"):
        script(make_benchmark, monkeypatch, tmp_path, tmp_path)
    with pytest.raises(SystemExit, match=make_benchmark.CHECKSUM):
        script(make_benchmark, monkeypatch, flickr8k(tmp_path / "a", (9, 2, 2)), tmp_path)


def printed_commands():
    """Returns the page's commands as lists of words, with its variables filled in."""
    page = (ROOT / "docs/results.md").read_text()
    text = "".join(re.findall(r"```bash\n(.*?)```", page, re.DOTALL)).replace("\\\n", " ")
    for name, value in re.findall(r'^(\w+)="(.*)"$', text, re.MULTILINE):
        text = text.replace(f"${name} ", f"{value} ").replace(f"${name}\n", f"{value}\n")
    return [words for line in text.splitlines() if (words := shlex.split(line, comments=True))]


def test_each_printed_experiment_is_accepted(tmp_path, monkeypatch, run, few_places):
    """They take hours, so each only plans its stages."""
    monkeypatch.chdir(tmp_path)
    source = flickr8k(Path("flickr8k"), (30, 4, 4))
    make_benchmark.write_benchmark(source, Path("bench"), 0)
    (source / "images").mkdir()
    for row in read_lines(Path("bench/clean.jsonl"))[::5]:
        picture("red", "blue").save(source / "images" / row["image"])
    Path("glove.6B.50d.txt").write_text(f"dog{' 0.1' * 50}\nbeach{' 0.2' * 50}\n")
    planned = 0
    for program, *arguments in printed_commands():
        if arguments[:2] == ["-m", "scripts.make_noise"]:
            script(make_noise, monkeypatch, *arguments[2:])
        elif program == "sglstm-experiment" and not re.search(r"sim/|food|aerial", str(arguments)):
            assert "to do   report" in run("experiment", *arguments, "--dry_run").out
            planned += 1
    assert planned >= 10


def test_repeats_are_counted_and_the_search_agrees_with_the_loss(
    monkeypatch, capsys, data_dir, sglstm
):
    texts = ["a dog and a dog", "a dog runs", "Our trip, our trip!", "our trip our trip"]
    said = measure_repeats.summary(texts, {"our trip our trip"})
    assert said == "50% recite, and 50% of the rest repeat (4.0 words)"
    script(measure_repeats, monkeypatch, data_dir, sglstm)
    printed = capsys.readouterr().out
    assert float(re.search(r"at most (\S+) nats", printed)[1]) < 1e-3
    assert printed.count("CIDEr") == len(measure_repeats.DECODINGS)
