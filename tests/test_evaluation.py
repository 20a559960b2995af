import functools
import json
import random
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import sacrebleu
from conftest import ROOT, finish, needs_java, spawn
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.meteor.meteor import Meteor

from tf_sglstm import InputError
from tf_sglstm.evaluation import jars
from tf_sglstm.evaluation.diversity import diversity
from tf_sglstm.evaluation.intervals import intervals, paired_test
from tf_sglstm.evaluation.metrics import Scorer, Tally, require_spice
from tf_sglstm.evaluation.reward import CiderReward
from tf_sglstm.text.tokenizers import Vocabulary

WORDS = "a the dog dogs cat runs running on grass beach big large".split()


def corpus(count=30):
    rng = random.Random(0)
    texts = [" ".join(rng.choices(WORDS, k=rng.randint(2, 9))) for _ in range(4 * count)]
    references = [texts[count + 3 * i : count + 3 * i + 3] for i in range(count)]
    return [references[0][0], *texts[1:count]], references


def theirs(scorer, captions, references):
    return scorer.compute_score(
        dict(enumerate(references)), {i: [c] for i, c in enumerate(captions)}
    )


def test_bleu_from_counts_equals_pycocoevalcap():
    captions, references = corpus()
    scores = Scorer(references, java=False).tally(captions, [f"Bleu_{n}" for n in "1234"]).scores()
    assert list(scores.values()) == pytest.approx(theirs(Bleu(4), captions, references)[0])


@needs_java
def test_meteor_from_counts_equals_pycocoevalcap(monkeypatch):
    captions, references = corpus()
    tally, start = Scorer(references).tally(captions), subprocess.Popen
    paraphrases = ["-a", "data/paraphrase-en.gz"]  # for a checkout whose path holds a space
    monkeypatch.setattr(subprocess, "Popen", lambda line, **k: start(line + paraphrases, **k))
    score, each = theirs(Meteor(), captions, references)
    assert tally.scores()["METEOR"] == pytest.approx(score)
    assert tally.each("METEOR") == pytest.approx(each)


def test_the_reward_equals_pycocoevalcaps_cider():
    captions, references = corpus()
    reward = CiderReward([text.split() for text in texts] for texts in references)
    ours = [
        reward.score(reward.weigh(caption.split()), [reward.weigh(text.split()) for text in texts])
        for caption, texts in zip(captions, references, strict=True)
    ]
    assert ours == pytest.approx(theirs(Cider(), captions, references)[1])


@needs_java
def test_published_scores(shared, run):
    folder = shared / "coco_scores"
    given = (f"--candidates={folder}/res.json", f"--references={folder}/gts.json")
    scores = run("evaluate", *given, "--json").json()
    published = json.loads((folder / "published_scores.json").read_text())
    expected = [*published["Bleu"], *(published[name] for name in ("METEOR", "ROUGE_L", "CIDEr"))]
    assert [round(score, 3) for score in scores.values()][:-1] == [round(s, 3) for s in expected]


def given_files(folder, captions, references):
    rows = [{"image_id": index, "caption": caption} for index, caption in enumerate(captions)]
    (folder / "ours.json").write_text(json.dumps(rows))
    (folder / "true.json").write_text(json.dumps(dict(enumerate(references))))
    return f"--candidates={folder}/ours.json", f"--references={folder}/true.json", "--json"


@needs_java
def test_awkward_captions_locales_and_paths_do_not_shift_the_scores(tmp_path, run):
    references = [["a dog runs"], ["a big cat"], ["the beach"], ["on grass"], ["dogs run"]]
    plain = ["a dog runs", "a big cat", "the beach", "", "dogs run"]
    expected = run("evaluate", *given_files(tmp_path, plain, references)).json()
    awkward = ["a dog\nruns", "a big\rcat", "the ||| beach", "", "dogs\u2028run"]
    german = {"JAVA_TOOL_OPTIONS": "-Duser.language=de -Duser.country=DE", "LC_ALL": "de_DE"}
    shutil.copytree(Path(jars.meteor.__file__).parent, tmp_path / "my files/pycocoevalcap/meteor")
    elsewhere = {**german, "PYTHONPATH": f"{ROOT}:{tmp_path}/my files"}
    done = finish(spawn("evaluate", *given_files(tmp_path, awkward, references), **elsewhere))
    assert done.json() == expected


@needs_java
def test_a_meteor_that_died_is_named(tmp_path, monkeypatch, refuse):
    monkeypatch.setattr(jars.meteor, "METEOR_JAR", "none.jar")
    monkeypatch.setattr(jars, "_process", functools.cache(jars._process.__wrapped__))
    jars._process().wait()
    message = refuse("evaluate", *given_files(tmp_path, *corpus()))
    assert "METEOR" in message and "none.jar" in message


def test_without_java_the_rest_still_come(tmp_path):
    done = finish(spawn("evaluate", *given_files(tmp_path, *corpus()), PATH=str(tmp_path)))
    assert "Java" in done.err and "METEOR" not in done.json()
    assert done.json()["CIDEr"] == pytest.approx(theirs(Cider(), *corpus())[0])


@needs_java
def test_scoring_writes_nothing_into_the_install(monkeypatch):
    monkeypatch.setattr("tempfile.NamedTemporaryFile", None)  # pycocoevalcap's wrapper needs it.
    assert list(Scorer([["A dog's ball (red)."]]).references) == [["a dog 's ball -lrb- red -rrb-"]]


def test_one_photo_and_missing_references_are_explained(tmp_path, run, refuse):
    assert "for one photo it is 0" in run("evaluate", *given_files(tmp_path, ["a"], [["a"]])).err
    assert "no reference for the photo 1" in refuse(
        "evaluate", *given_files(tmp_path, "ab", [["a"]])
    )


def test_intervals_match_the_normal_approximation():
    values = np.random.default_rng(0).normal(1, 0.5, 400)
    first, second = (
        [Tally({"CIDEr": np.stack([v, np.ones(400)], 1)})] for v in (values, values - 0.01)
    )
    error = 1.96 * values.std() / 20
    assert intervals(first)["CIDEr"] == pytest.approx(
        values.mean() + np.array([-error, error]), abs=0.006
    )
    test = paired_test(first, second)["CIDEr"]
    assert test["interval"] == pytest.approx([0.01, 0.01]) and test["p"] < 0.01
    assert paired_test(first, first)["CIDEr"]["p"] == 1


def test_diversity():
    shares = diversity(
        ["A dog.", "a dog", "a cat", "dog"], {"a dog"}, Vocabulary("a dog cat b".split())
    )
    assert shares == {"distinct": 0.75, "copied": 0.5, "vocabulary_used": 0.75}


def test_chrf_equals_sacrebleus():
    captions, references = corpus()
    captions[1:3] = "a", ""
    tally = Scorer(references, java=False).tally(captions, ["chrF"])
    expected = sacrebleu.corpus_chrf(captions, list(zip(*references, strict=True))).score
    assert tally.scores()["chrF"] == pytest.approx(expected / 100)


@pytest.mark.parametrize(
    "texts", [["白纸上有红色的圆圈。", "画面中间是绿色方块"], ["สุนัขวิ่งบนหญ้า", "แมวนอนบนโต๊ะ"]]
)
def test_a_caption_equal_to_its_reference_scores_1_without_spaces(tmp_path, run, texts):
    captions = [texts[0][:2] + " " + texts[0][2:], texts[1]]
    done = run("evaluate", *given_files(tmp_path, captions, [[text] for text in texts]))
    assert (done.json()["Bleu_4"], done.json()["chrF"]) == pytest.approx((1, 1))
    assert "METEOR" not in done.json()


@pytest.mark.parametrize(
    "version, cause", [("17.0.2", "this is Java 17"), ("1.8.0_392", "CoreNLP")]
)
def test_spice_refuses_a_java_that_it_fails_on(tmp_path, monkeypatch, version, cause):
    (tmp_path / "java").write_text(f"#!/bin/sh\necho 'openjdk version \"{version}\"' >&2\n")
    (tmp_path / "java").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr("pycocoevalcap.spice.spice.__file__", str(tmp_path / "spice.py"))
    with pytest.raises(InputError, match=cause):
        require_spice()
