import dataclasses
import json
import re
import shutil
import zipfile
from pathlib import Path

import pytest
from browsers import violations
from conftest import TINY, make_collection, read_lines, succeed, write_lines

from tf_sglstm.bin.flags import presets
from tf_sglstm.captioning.model_folder import model_digest
from tf_sglstm.decoding.settings import DecodeSettings
from tf_sglstm.experiments import demo
from tf_sglstm.experiments.layout import WorkFolder
from tf_sglstm.experiments.recipes import RECIPES
from tf_sglstm.experiments.scoring import best_decoding
from tf_sglstm.experiments.stages import Stage, run_stages
from tf_sglstm.models.settings import ModelSettings
from tf_sglstm.options import option
from tf_sglstm.storage import atomic
from tf_sglstm.training.job import TrainingJob

MARKUP = "=1+1 | <img src=x onerror=alert(1)> $x_1$ \\input{a} 100%"
QUICK = (*TINY, "--num_epoch=3", "--nobuilt_in")


def built(done):
    return re.findall(r"\[\d+/\d+\] ([\w-]+)$", done.err, re.M)


@pytest.fixture(scope="module")
def small(tmp_path_factory, prepared_by):
    folder = tmp_path_factory.mktemp("small")
    rows = read_lines(listing := make_collection(folder / "photos", 60, 8))
    marked = [{**row, "description": MARKUP} for row in rows[-20:] * 2 + rows[:40]]
    write_lines(listing, [*rows, *marked, rows[0] | {"image": "gone.png"}])
    flags = ("--preset=small", f"--annotations={listing}", f"--work_dir={folder}/work", "--noclean")
    succeed("experiment", *flags, *QUICK, *prepared_by)
    return folder / "work", (*flags, *QUICK, *prepared_by)


def test_results_agree_with_evaluate(small, run):
    work, _ = small
    results = json.loads((work / "results.json").read_text())
    assert list(results) == [
        "mlstm-short",
        "mlstm-long",
        "sglstm",
        "baseline-frequent",
        "baseline-nearest",
    ]
    details = results["sglstm"].pop("details")
    scores = run(
        "evaluate", f"--model_dir={work}/models/sglstm", f"--data_dir={work}/data", "--json"
    ).json()
    assert results["sglstm"] == pytest.approx(scores)
    assert (
        details["run"]["flags"]["vectorizer"] == "corpus-tfidf" and details["unseen"]["photos"] < 8
    )
    assert {
        row["caption"] for row in json.loads((work / "captions/baseline-frequent.json").read_text())
    } == {MARKUP}


def test_only_what_changed_is_built_again(tmp_path, small, run):
    flags = (*small[1], f"--work_dir={shutil.copytree(small[0], tmp_path / 'moved')}")
    again = run("experiment", *flags)
    assert built(again) == [] and "word2vec trained on the corpus" in again.err
    assert "to do" not in run("experiment", *flags, "--dry_run").out
    next(small[0].parent.glob("photos/*.png")).touch()
    assert built(run("experiment", *flags)) == ["data"]
    changed = run("experiment", *flags, "--vectorizer=embedding-ave")
    assert built(changed) == ["model-sglstm", "score-sglstm", "report"]
    longer = run("experiment", *flags, "--runs=mlstm-long", "--num_epoch=4", "--seeds=2")
    assert "Resuming" in longer.err and "model-mlstm-long-seed1" in built(longer)
    result = json.loads((tmp_path / "moved/results.json").read_text())["mlstm-long"]
    first, second = (seed["Bleu_1"] for seed in result["details"]["seeds"])
    assert result["Bleu_1"] == pytest.approx((first + second) / 2)
    assert result["details"]["spread"]["Bleu_1"] == pytest.approx(abs(first - second) / 2**0.5)


def test_no_change_of_flags_destroys_a_model(tmp_path, small, run, refuse):
    work = shutil.copytree(small[0], tmp_path / "work")
    flags = (*small[1], f"--work_dir={work}", "--runs=mlstm-short")
    model, first = work / "models/mlstm-short", model_digest(work / "models/mlstm-short")

    def versions():
        return {model_digest(path) for path in work.glob("models/mlstm-short*")}

    run("experiment", *flags)
    decoded = run("experiment", *flags, "--length_penalty=1", "--opening=here")
    assert built(decoded) == ["score-mlstm-short", "report"] and "\there " in decoded.out
    assert json.loads((model / "model.json").read_text())["decoding"]["opening"] == "here"
    for more in ([], ["--rnn_size=8"]):
        assert "'zebra'" in refuse("experiment", *flags, "--opening=zebra", *more)
        assert versions() == {first} and len(list(work.glob("models/mlstm-short*"))) == 1
    assert "is kept as" in run("experiment", *flags, "--rnn_size=8").err
    assert versions() == {first, second := model_digest(model)} and second != first
    back = run("experiment", *flags)
    assert "Epoch" not in back.err and model_digest(model) == first and second in versions()
    run("experiment", *flags, "--prune")
    assert versions() == {first} and "Deleted" in (work / "experiment.log").read_text()


def test_a_kill_between_the_two_renames_loses_neither_model(tmp_path, monkeypatch, small, run):
    work = shutil.copytree(small[0], tmp_path / "work")
    flags = (*small[1], f"--work_dir={work}", "--runs=mlstm-short", "--num_epoch=1")
    first, rename = model_digest(work / "models/mlstm-short"), Path.rename

    def killed(self, target):
        if target.name == "mlstm-short":
            raise KeyboardInterrupt
        return rename(self, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "rename", killed)
        run("experiment", *flags, code=130)
    assert "Epoch" not in run("experiment", *flags).err
    [old] = work.glob("models/mlstm-short.*")
    assert model_digest(old) == first != model_digest(work / "models/mlstm-short")


def test_a_new_setting_changes_no_identity():
    @dataclasses.dataclass(frozen=True)
    class Later(ModelSettings):
        depth: int = option(3, "A setting of the next release.")

    now, later = (TrainingJob(model=kind(emb_size=8)).identity() for kind in (ModelSettings, Later))
    assert (
        now == later == {"emb_size": 8} != TrainingJob(model=Later(emb_size=8, depth=4)).identity()
    )


def test_the_report_in_a_browser(tmp_path, small, run, browser):
    page, faults = browser
    run("report", f"--work_dir={small[0]}", f"--output={tmp_path}/page.html")
    page.set_viewport_size({"width": 380, "height": 800})
    page.goto((tmp_path / "page.html").as_uri())
    cards = page.locator(".card:visible")
    assert cards.count() == 8 and MARKUP in cards.last.inner_text()
    assert page.evaluate("document.documentElement.scrollWidth") <= 380
    assert page.evaluate("[...document.images].every((image) => image.naturalWidth)")
    page.select_option("#sort", label="sglstm: best first")
    scores = [float(card.get_attribute("data-scores").split()[2]) for card in cards.all()]
    assert scores == sorted(scores, reverse=True)
    name = cards.last.locator(".file").inner_text()
    cards.last.scroll_into_view_if_needed()
    page.select_option("#sort", label="sglstm: worst first")
    bar = page.locator("#bar").bounding_box()
    assert abs(cards.first.bounding_box()["y"] - bar["y"] - bar["height"]) < 2
    cards.last.locator(".text").focus()
    for _ in range(7):
        page.keyboard.press("Shift+Tab")
        assert page.locator(":focus").bounding_box()["y"] >= bar["y"] + bar["height"]
    assert "trained on the long descriptions" in page.inner_text("#glossary")
    assert "1 (missing photo)" in page.inner_text("#skipped") and not violations(page)
    for words, count in (("SKY land", 8), ("lan", 0), (name[:6], 1), ("onerror sky", 5)):
        page.fill("#search", words)
        assert cards.count() == count
    page.select_option("#where", label="In sglstm")
    assert cards.count() == 0  # Only the uploaders' text has that word.
    page.select_option("#where", label="Everywhere")
    page.goto("about:blank")
    page.go_back()
    assert page.input_value("#search") == "onerror sky" and cards.count() == 5
    assert page.evaluate("CSS.highlights.get('hit').size") > 10
    assert page.inner_text("#verdict").startswith("sglstm. This model is used, but 8 held-out")
    assert "It leads" in page.inner_text("#winner") and faults == []


def test_in_captions_leaves_out_the_built_in_models(small, run, browser, tmp_path):
    (page, _), work = browser, WorkFolder(shutil.copytree(small[0], tmp_path / "work"))
    rows = json.loads(work.captions("sglstm").read_text())[:3]
    work.built_in_captions.write_text(json.dumps([row | {"caption": "A zebra."} for row in rows]))
    run("report", f"--work_dir={work.path}", f"--output={tmp_path}/page.html")
    page.goto((tmp_path / "page.html").as_uri())
    page.fill("#search", "zebra")
    for label, count in (("In captions", 0), ("In the built-in model's", 3), ("Everywhere", 3)):
        page.select_option("#where", label=label)
        assert page.locator(".card:visible").count() == count


def test_exported_tables_keep_text_as_text(small):
    csv, markdown, latex = (
        (small[0] / f"tables/repeated.{kind}").read_text() for kind in ("csv", "md", "tex")
    )
    assert f",'{MARKUP}" in csv
    assert r"=1+1 \| \<img" in markdown
    assert r"\$x\_1\$ \textbackslash{}input\{a\} 100\%" in latex


@pytest.fixture
def experiment(tmp_path, run, listing, prepared_by):
    flags = (
        f"--annotations={listing}",
        f"--work_dir={tmp_path}/work",
        *QUICK,
        *prepared_by,
        "--metric=CIDEr",
    )
    return lambda preset, *more, code=0: run(
        "experiment", f"--preset={preset}", *flags, *more, code=code
    )


def planned(done):
    return re.findall(r"to do +model-(\S+)", done.out)


def test_every_flagfile_has_a_recipe():
    assert presets().keys() == RECIPES.keys()


def test_table2_has_twelve_vectorizers_and_chooses_on_validation(tmp_path, experiment):
    vectors = []
    for width in (50, 100, 200, 300):
        (path := tmp_path / f"{width}.txt").write_text(
            "".join(f"{w}{f' {len(w)}' * width}\n" for w in ("red", "a"))
        )
        vectors.append(f"--word_vectors={path}")
    names = planned(experiment("table2", *vectors, "--dry_run"))
    assert names[:4] == ["mrnn", "mlstm-short", "mlstm-long", "mlstm-full"] and len(names) == 16
    assert "not run sglstm-glove-ave-300" in experiment("table2", *vectors[:3], "--dry_run").out
    runs = ["sglstm-glove-ave-100", "sglstm-glove-tfidf-200"]
    results = experiment("table2", *vectors, f"--runs={','.join(runs)}", "--json").json()
    best = max(runs, key=lambda name: results[name]["details"]["validation"]["CIDEr"])
    assert [name for name in runs if results[name]["details"].get("chosen")] == [best]
    assert len(list(tmp_path.glob("work/cache/guiding-*"))) == 1


def test_plans_and_refusals(experiment, needs_wordnet):
    widths = ["sglstm-24-48", "sglstm-24-24", "sglstm-12-24", "sglstm-12-12"]
    assert planned(experiment("table3", "--dry_run"))[1:] == widths
    assert planned(experiment("rerank", "--dry_run"))[:5] == [
        "nic",
        "nic-hierse",
        "nic-hierse-prior",
        "nic-neivote",
        "nic-neivote-sum",
    ]
    assert "needs --word_vectors" in experiment("paper", code=1).err
    with_siglip = planned(experiment("rerank", "--encoder=siglip", "--dry_run"))
    assert with_siglip[:5] == ["nic", "nic-neivote", "nic-neivote-sum", "nic-siglip", "nic-fit"]
    assert "has no classifier" in experiment("rerank", "--encoder=dinov2-small", code=1).err
    assert "--runs names x" in experiment("clean", "--runs=x", code=1).err


def test_table4_writes_a_submission_for_photos_without_references(tmp_path, run, prepared_by):
    rows = read_lines(listing := make_collection(tmp_path / "photos", 30, 4))
    write_lines(
        listing, [{**row, "description": ""} if row["split"] == "test" else row for row in rows]
    )
    flags = (f"--annotations={listing}", f"--work_dir={tmp_path}/work", "--runs=sglstm", "--json")
    results = run("experiment", "--preset=table4", *flags, *QUICK, *prepared_by).json()
    assert results["sglstm"]["details"]["split"] == "val"
    with zipfile.ZipFile(tmp_path / "work/submission/sglstm.zip") as archive:
        for split in ("val", "test"):
            submitted = json.loads(archive.read(f"captions_{split}2014_sglstm_results.json"))
            assert [list(row) for row in submitted] == [["image_id", "caption"]] * 4


def test_rerank_fine_tunes_and_marks_concepts(tmp_path, experiment, needs_wordnet):
    experiment("rerank", "--runs=nic-finetuned-neivote", "--small_set=40", "--num_epoch=6")
    pairs = (
        json.loads(path.read_text())["pairs"]
        for path in sorted(tmp_path.glob("work/models/*/training/run.json"))
    )
    assert [each["photos"] for each in pairs] == [40, 80]
    assert re.search(r"<mark>(red|green|blue)</mark>", (tmp_path / "work/report.html").read_text())


@pytest.mark.parametrize(
    "preset, flag, subset",
    [("rerank", "--runs=nic,nic-finetuned", "rest"), ("small", "--short_below=900", "long")],
)
def test_an_empty_subset_is_refused_before_any_training(tmp_path, experiment, preset, flag, subset):
    assert f"in the subset '{subset}', too few" in experiment(preset, flag, code=1).err
    assert not list(tmp_path.glob("work/models/*/weights.npz"))


def test_robust_audits_and_joins_its_members(tmp_path, run, experiment):
    results = experiment(
        "robust", "--members=2", "--critical_epochs=0", "--num_epoch=12", "--json"
    ).json()
    assert results["robust"]["CIDEr"] > 2 * results["baseline-frequent"]["CIDEr"]
    assert json.loads((tmp_path / "work/models/robust/model.json").read_text())["members"] == 2
    assert results["robust"]["details"]["verdict"].keys() == {"use", "why", "status", "describer"}
    assert len(read_lines(tmp_path / "work/audit.jsonl")) == 2 * (120 + 18)
    models = tmp_path / "work/models"
    start = (f"--pre_trained_model_path={models}/robust", "--fine_tune_factor=0", "--num_epoch=1")
    run("train", f"--data_dir={tmp_path}/work/data", f"--model_dir={tmp_path}/tuned", *start)
    assert model_digest(tmp_path / "tuned") == model_digest(models / "robust-1")


def test_tuned_decoding_is_the_models_own_and_trains_nothing_again(tmp_path, run, small):
    work = shutil.copytree(small[0], tmp_path / "work")
    flags = (*small[1], f"--work_dir={work}", "--runs=mlstm-short", "--tune_decoding")
    stages = [name for name in built(run("experiment", *flags)) if name != "data"]
    assert stages == ["tune-mlstm-short", "score-mlstm-short", "report"]
    assert built(run("experiment", *flags)) == []
    own = json.loads((work / "models/mlstm-short/model.json").read_text())["decoding"]
    assert own == json.loads((work / "decoding/mlstm-short.json").read_text())
    assert "length_penalty" in (work / "tables/decoding.csv").read_text()


def test_the_decoding_search_ignores_what_the_preset_chose():
    def score(settings):
        return (
            -abs(settings.length_penalty - 0.7)
            - abs(settings.no_repeat_ngram - 2)
            + settings.beam_size
        )

    found = best_decoding(DecodeSettings(length_penalty=5, max_length=9), score)
    assert found == DecodeSettings(beam_size=5, length_penalty=0.7, no_repeat_ngram=2, max_length=9)


def test_the_demo_runs_on_the_real_encoder(tmp_path, run, monkeypatch):
    monkeypatch.setattr("tf_sglstm.experiments.demo.SPLITS", {"train": 48, "val": 4, "test": 4})
    monkeypatch.setattr("tf_sglstm.evaluation.jars._answers", lambda java: False)
    runs = "--runs=sglstm-shuffled,sglstm"
    done = run("experiment", f"--work_dir={tmp_path}", "--num_epoch=1", runs)
    assert "hf://timm/resnet50" in (tmp_path / "report.html").read_text()
    said = " ".join(done.out.split())
    assert "their text is simulated" in said and "A gain on real text is not shown" in said
    assert re.findall(r"^  ([\w-]+) +\d  ", done.out, re.M) == ["sglstm-shuffled", "sglstm"]


def test_the_demo_counts_a_caption_only_if_the_whole_scene_is_right(tmp_path):
    captions = [
        "we found a red star by the sea.",
        "a red star in the snow",
        "a red star and a red box by the sea",
        "photos from our summer trip",
    ]
    rows = [{"image": f"{n}.png", "description": "A red star by the sea"} for n in range(4)]
    work = WorkFolder(tmp_path)
    written = [{"file_name": f"{n}.png", "caption": text} for n, text in enumerate(captions)]
    atomic.write_json(work.captions("sglstm"), written)
    lesson = demo.lesson(write_lines(tmp_path / "listing.jsonl", rows), work, ["sglstm"])
    assert "Of 4 test pictures" in lesson and re.search(r"^  sglstm +1  ", lesson, re.M)


def test_the_benchmark_counts_only_real_words(capsys):
    from scripts.benchmark import ours
    from scripts.benchmark.__main__ import main
    from scripts.benchmark.workload import Workload

    load = Workload.make("small", "float32")
    train, decode = ours.contender(load)
    assert train().words == load.real_words == 16 * (13 + 14 + 15 + 16)
    words = decode().tokens
    assert (words != 0).sum() == 64 * 12 and len(set(words[:, 0, 5])) > 48
    main(["--rounds=1", "--nopeer", "--json"])
    result = json.loads(capsys.readouterr().out)
    assert (
        list(result["contenders"]) == ["ours", "plain", "limit"] and result["train_words_per_s"] > 0
    )


def test_a_model_that_is_deleted_and_trained_again_is_scored_again(tmp_path):
    weights, scores = tmp_path / "models/a/weights.npz", tmp_path / "scores"

    def scored_after_training(result):
        def train(folder):
            folder.mkdir(parents=True)
            (folder / weights.name).write_text(result)

        def score():
            scores.write_text(weights.read_text())

        model = Stage("model", 1, [], [weights], train, model_dir=weights.parent)
        run_stages([model, Stage("score", 1, ["model"], [scores], score)], tmp_path)
        shutil.rmtree(weights.parent)
        return scores.read_text()

    assert [scored_after_training(each) for each in ("first", "second")] == ["first", "second"]
