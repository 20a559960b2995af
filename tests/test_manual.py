"""The manual's flags and links exist, its tables are current, and its Python examples run."""

import json
import re
import shutil
import sys
import types

import pytest
from conftest import ROOT, TINY, make_collection, picture, training
from test_search import StandInMatcher, describe

from scripts.write_tables import PAGES, with_tables
from tf_sglstm import Captioner, __version__
from tf_sglstm.bin.flags import FLAGS
from tf_sglstm.evaluation import jars
from tf_sglstm.experiments import recipes
from tf_sglstm.models import registry
from tf_sglstm.models.settings import ModelSettings

MANUAL = [*PAGES, *(ROOT / name for name in ("README.md", "BUILD.md", "CHANGELOG.md"))]
KEYWORDS, SEARCH = ROOT / "docs/keywords.md", ROOT / "docs/search.md"
EXTENDING = ROOT / "docs/extending.md"
# Of absl, pip, uv, hf and Beam.
OTHER_PROGRAMS = """flagfile help version no-deps wheel-dir no-index find-links resolution
    revision runner direct_num_workers direct_running_mode""".split()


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


def test_commands_and_the_citation_give_the_version(run):
    assert run("caption", "--version").out == f"tf_sglstm {__version__}\n"
    assert f"\nversion: {__version__}\n" in (ROOT / "CITATION.cff").read_text()


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def test_its_python_examples_run(tmp_path, monkeypatch, capsys, run, data_dir, encoder):
    monkeypatch.chdir(tmp_path)
    model = ("--model=transformer", "--num_blocks=1", "--use_text", "--num_epoch=3")
    run("train", *training(data_dir, "mine/models/robust", *model, "--select_by=perplexity"))
    (tmp_path / "photos/2019").mkdir(parents=True)
    picture("red", "blue").save("photos/2019/beach.jpg")
    run("export", "--model_dir=mine/models/robust", encoder, "--output=served/1")
    load, tiny = Captioner.load, encoder.partition("=")[2]
    monkeypatch.setattr(Captioner, "load", lambda folder: load(folder, encoder=tiny))
    pages = (page for page in MANUAL if page not in (EXTENDING, KEYWORDS, SEARCH))
    examples = [code for page in pages for code in blocks(page, "python")]
    assert len(examples) >= 2
    for example in examples:
        exec(example, {})
        assert "sky" in capsys.readouterr().out


def test_its_examples_of_keywords_and_searching_run(doors, monkeypatch, capsys):
    monkeypatch.chdir(doors.folder.parent)
    monkeypatch.setattr("tf_sglstm.library.ranking.SiglipMatcher", StandInMatcher)
    [photo] = doors.add("a.jpg")
    describe(photo, "2019-07-01", ["Ida"], keywords=["beach"])
    shutil.copy(photo, "photo.jpg")
    for page, printed in ((KEYWORDS, "'picture', 'thing'"), (SEARCH, "photos/a.jpg A picture")):
        [example] = blocks(page, "python")
        exec(example, {})
        assert printed in capsys.readouterr().out


def test_the_worked_extension_learns_and_gets_its_row(tmp_path, monkeypatch, run, prepared_by):
    """Each block takes effect as if it were in the file that the page names."""
    source, entry, recipe = blocks(EXTENDING, "python")
    module = types.ModuleType("tf_sglstm.models.gated")
    exec(source, vars(module))
    monkeypatch.setitem(sys.modules, module.__name__, module)
    exec(entry, vars(registry) | {"MODELS": (added := {})})
    monkeypatch.setitem(registry.MODELS, "gated", added["gated"])
    field = ModelSettings.__dataclass_fields__["model"]  # It listed the models on import.
    monkeypatch.setattr(field, "metadata", field.metadata | {"choices": tuple(registry.MODELS)})
    exec(recipe, edited := dict(vars(recipes)))
    monkeypatch.setitem(recipes.RECIPES, "clean", edited["clean"])

    monkeypatch.setattr(jars, "_answers", lambda java: False)  # METEOR takes long to load.
    monkeypatch.chdir(tmp_path)
    make_collection(tmp_path, 60, 8).rename("captions.jsonl")
    [command] = blocks(EXTENDING, "bash")
    quick = (*TINY, *prepared_by, "--num_epoch=20", "--patience=0", "--select_by=perplexity")
    done = run(*command.removeprefix("sglstm-").split(), *quick, "--nobuilt_in", "--runs=gated")
    assert re.search(r"^gated +[\d.]", done.out, re.MULTILINE)
    rows = json.loads((tmp_path / "compared/captions/gated.json").read_text())
    colours = [re.findall("red|green|blue", row["caption"]) for row in rows]
    assert colours == [re.findall("red|green|blue", row["file_name"]) for row in rows]


def test_the_table_of_packages_has_every_package():
    table = EXTENDING.read_text().partition("## The packages")[2]
    listed = re.findall(r"\w+", " ".join(re.findall(r"^\| (`.*?`) \|", table, re.MULTILINE)))
    assert sorted(listed) == sorted(p.parent.name for p in ROOT.glob("tf_sglstm/*/__init__.py"))
