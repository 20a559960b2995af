"""The manual's flags and links exist, its tables are current, and its Python examples run."""

import re

import pytest
from conftest import ROOT, picture, training

from scripts.write_tables import PAGES, with_tables
from tf_sglstm import Captioner
from tf_sglstm.bin.flags import FLAGS

MANUAL = [*PAGES, *(ROOT / name for name in ("README.md", "BUILD.md", "CHANGELOG.md"))]
# Of absl, pip, uv, TensorBoard, TensorFlow Serving and Beam.
OTHER_PROGRAMS = """flagfile help no-deps wheel-dir no-index find-links resolution logdir
    model_base_path rest_api_port runner direct_num_workers direct_running_mode""".split()


@pytest.mark.parametrize("page", MANUAL, ids=lambda page: page.name)
def test_its_flags_exist(page):
    scripts = "".join(path.read_text() for path in ROOT.glob("scripts/**/*.py"))
    known = {*FLAGS, *OTHER_PROGRAMS, *re.findall(r'"--(\w+)"', scripts)}
    known |= {f"no{name}" for name in FLAGS if FLAGS[name].boolean}
    assert set(re.findall(r"(?<![\w!-])--([a-z][\w-]*)", page.read_text())) <= known


@pytest.mark.parametrize("page", MANUAL, ids=lambda page: page.name)
def test_its_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        assert (target := page.parent / (name or page.name)).exists()
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_its_tables_are_those_of_the_figures_file(page):
    assert with_tables(page.read_text()) == page.read_text()


def test_its_python_examples_run(tmp_path, monkeypatch, capsys, run, data_dir, encoder):
    monkeypatch.chdir(tmp_path)
    model = ("--model=transformer", "--num_blocks=1", "--use_text", "--num_epoch=3")
    run("train", *training(data_dir, "mine/models/robust", *model, "--select_by=perplexity"))
    (tmp_path / "photos/2019").mkdir(parents=True)
    picture("red", "blue").save("photos/2019/beach.jpg")
    run("export", "--model_dir=mine/models/robust", encoder, "--output=served/1")
    load, tiny = Captioner.load, encoder.partition("=")[2]
    monkeypatch.setattr(Captioner, "load", lambda folder: load(folder, encoder=tiny))
    pages = "".join(page.read_text() for page in MANUAL)
    examples = re.findall(r"```python\n(.*?)```", pages, re.DOTALL)
    assert len(examples) >= 2
    for example in examples:
        exec(example, {})
        assert "sky" in capsys.readouterr().out
