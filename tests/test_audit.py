import random
import re

import numpy as np
import pytest
from browsers import violations
from conftest import make_collection, read_lines, succeed, write_lines
from sklearn.metrics import roc_auc_score

from tf_sglstm.audit.evidence import Sentences, gather_evidence
from tf_sglstm.dataset.folder import DataFolder
from tf_sglstm.dataset.pairs import training_photos
from tf_sglstm.dataset.settings import PairSettings

WORDS = [a + b + c for a in "bdfg" for b in "aiou" for c in "kmpt"]
BLURB = "Our trip <script>throw 1</script> \"'><img src=http://127.0.0.1:9/x>"


@pytest.fixture(scope="module")
def audited(tmp_path_factory):
    """Features that show four words each. Two texts in five are another photo's, or a blurb."""
    folder, rng, rows = tmp_path_factory.mktemp("audit"), random.Random(0), []
    for index in range(900):
        shown, other = (rng.sample(WORDS, 4) for _ in range(2))
        np.savetxt(folder / f"{index}.txt", [rng.gauss(word in shown, 0.2) for word in WORDS])
        true = index % 5 > 1
        text = BLURB if index % 25 == 0 else " ".join(shown if true else other)
        text += f". {' '.join(other)}." * (index % 25 == 2)
        rows.append({"image": f"{index}", "description": text, "true": true, "split": "train"})
    listing = write_lines(folder / "rows.jsonl", rows)
    flags = (f"--vf_dir={folder}", "--nowordnet_filter", "--noclean", "--min_count=1")
    succeed("prepare", f"--annotations={listing}", f"--data_dir={folder}/data", *flags)
    succeed("audit", f"--data_dir={folder}/data", f"--output={folder}/audit.jsonl")
    verdicts = read_lines(folder / "audit.jsonl")
    return folder, verdicts, [rows[int(row["image"][:-4])]["true"] for row in verdicts]


def test_swapped_text_is_found_sentence_by_sentence(audited):
    _, verdicts, true = audited
    assert roc_auc_score(true, [row["score"] for row in verdicts]) > 0.97
    assert np.mean([row["keep"] == label for row, label in zip(verdicts, true, strict=True)]) > 0.92
    assert (
        np.mean([len(row["sentences"]) for row in verdicts if "." in row["description"][-1]]) < 1.4
    )
    labelled = [(row["verdict"], label) for row, label in zip(verdicts, true, strict=True)]
    sure = [(verdict == "fits") == label for verdict, label in labelled if verdict != "cannot tell"]
    assert 0.7 * len(verdicts) < len(sure) < len(verdicts) and np.mean(sure) > 0.96
    assert any("repeated under" in row["reason"] for row in verdicts)


def test_a_pair_never_vouches_for_itself():
    """With more features than photos, an in-fold model would fit this pure noise perfectly."""
    rng = np.random.default_rng(0)
    texts = [" ".join(rng.choice(WORDS, 4)) for _ in range(300)]
    sentences = Sentences(texts, np.arange(300), np.ones(300, bool))
    fit = gather_evidence(sentences, rng.normal(size=(300, 400)).astype("f")).fit
    assert abs(fit.mean()) < 0.2 and 0.8 < fit.std() < 1.2


def test_prepare_reads_the_verdicts_back(audited, run):
    folder, verdicts, _ = audited
    flags = (f"--annotations={folder}/audit.jsonl", "--nowordnet_filter", "--dry_run", "--json")
    summary = run("prepare", *flags).json()
    assert summary["descriptions"] == sum(row["keep"] for row in verdicts)
    assert list(summary["dropped"]) == ["keep is false"]


def test_the_page_is_a_report(audited, browser):
    page, faults = browser
    page.goto((audited[0] / "audit.html").as_uri())
    assert page.get_by_text(BLURB).count() == 1
    assert page.locator("#section3 + .cards mark").count() == 0  # Nothing among the worst is kept.
    assert page.locator("input, button, script").count() == 0 and faults == []
    blurb = page.locator("#section4 + .cards").inner_text()
    assert re.search(r"Dropped under \d+ and kept under \d+ of", blurb) and not violations(page)


def test_a_file_of_overrules_reaches_training_and_the_page(tmp_path, audited, run):
    folder, verdicts, _ = audited
    blurbs = [row for row in verdicts if row["description"] == BLURB]
    kept = next(row for row in verdicts if row["keep"] and row not in blurbs)
    overrules = [row | {"keep": n < 3} for n, row in enumerate(blurbs)] + [kept | {"keep": False}]
    saved = write_lines(tmp_path / "overrules.jsonl", overrules)
    settings = PairSettings(verdicts=(str(folder / "audit.jsonl"), str(saved)))

    def used():
        return {photo.name for photo in training_photos(DataFolder(folder / "data"), settings)}

    wanted = {row["image"]: row["keep"] for row in verdicts + overrules}
    assert used() == {name for name, keep in wanted.items() if keep}
    flags = (f"--data_dir={folder}/data", f"--output={tmp_path}/new.jsonl", f"--verdicts={saved}")
    run("audit", *flags)
    assert used() == {row["image"] for row in read_lines(tmp_path / "new.jsonl") if row["keep"]}
    note = f"Dropped under {len(blurbs) - 3} and kept under 3 of its {len(blurbs)} photos."
    assert note in (tmp_path / "new.html").read_text()
    write_lines(saved, [blurbs[0] | {"image": "*", "keep": True}])
    assert used() >= {row["image"] for row in blurbs}


def test_look_alike_photos_do_not_vouch_for_their_blurb():
    rng = np.random.default_rng(0)
    shown = [rng.choice(len(WORDS), 4, replace=False) for _ in range(400)]
    shown += [shown[album] for album in range(10) for _ in range(12)]
    features = np.float32(
        [np.isin(range(len(WORDS)), own) + rng.normal(0, 0.2, len(WORDS)) for own in shown]
    )
    texts = [" ".join(WORDS[index] for index in own) for own in shown[:400]]
    for album in range(10):  # Each of its texts differs in a number.
        blurb = " ".join(f"{word}{album}x" for word in ("our", "trip", "to", "town"))
        texts += [f"{blurb} {album * 12 + day}" for day in range(12)]
    sentences = Sentences(texts, np.arange(520), np.ones(520, bool))
    evidence = gather_evidence(sentences, features - features.mean(0))
    assert (evidence.album_size[400:] == 12).all()
    assert evidence.fit[:400].mean() > 1.5 and abs(evidence.fit[400:].mean()) < 0.7


@pytest.mark.parametrize("photos, enough", [(49, False), (60, True)])
def test_siglip_judges_a_small_collection_whose_true_text_is_shared(
    tmp_path, run, siglip, photos, enough
):
    rows = read_lines(listing := make_collection(tmp_path / "photos", 260, 0))[::2]
    rows = [row for row in rows if len(set(row["tags"])) == 1][: photos + 1]
    rows[0]["split"], rows[-1]["split"] = "val", "test"  # The test photo is not audited.
    other = {"red": "green", "green": "blue", "blue": "red"}
    for row in rows[::4]:
        row["description"] = row["description"].replace(row["tags"][0], other[row["tags"][0]])
    write_lines(listing, rows)
    run(
        "prepare",
        f"--annotations={listing}",
        f"--data_dir={tmp_path}/data",
        "--nowordnet_filter",
        *siglip,
    )
    done = run(
        "audit",
        f"--data_dir={tmp_path}/data",
        f"--output={tmp_path}/a.jsonl",
        "--split=all",
        siglip[1],
    )
    found = [(row["verdict"], row["keep"]) for row in read_lines(tmp_path / "a.jsonl")]
    if enough:
        assert [keep for _, keep in found] == [index % 4 > 0 for index in range(photos)]
        assert found.count(("does not fit", False)) > 12
    else:
        assert set(found) == {("cannot tell", True)} and "needs 50 descriptions" in done.err
