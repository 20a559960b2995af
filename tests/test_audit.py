import random

import numpy as np
import pytest
from conftest import read_lines, succeed, write_lines
from sklearn.metrics import roc_auc_score

from tf_sglstm.audit.evidence import gather_evidence
from tf_sglstm.data.folder import DataFolder
from tf_sglstm.data.pairs import training_photos
from tf_sglstm.data.settings import PairSettings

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
    assert any("repeated under" in row["reason"] for row in verdicts)


def test_a_pair_never_vouches_for_itself():
    """With more features than photos, an in-fold model would fit this pure noise perfectly."""
    rng = np.random.default_rng(0)
    texts = [" ".join(rng.choice(WORDS, 4)) for _ in range(300)]
    fit = gather_evidence(
        texts, np.arange(300), rng.normal(size=(300, 400)).astype("f"), np.ones(300, bool)
    ).fit
    assert abs(fit.mean()) < 0.2 and 0.8 < fit.std() < 1.2


def test_prepare_reads_the_verdicts_back(audited, run):
    folder, verdicts, _ = audited
    flags = (f"--annotations={folder}/audit.jsonl", "--nowordnet_filter", "--dry_run", "--json")
    summary = run("prepare", *flags).json()
    assert summary["descriptions"] == sum(row["keep"] for row in verdicts)
    assert list(summary["dropped"]) == ["keep is false"]


def test_overrules_from_the_page_reach_training(tmp_path, audited, browser, run):
    (folder, verdicts, _), (page, faults) = audited, browser
    page.goto((folder / "audit.html").as_uri())
    assert page.get_by_text(BLURB).count() == 1
    page.locator("#section2 + .cards input").first.uncheck()
    page.locator("#section3 + .cards input").first.check()
    with page.expect_download() as download:
        page.click("#save")
    download.value.save_as(saved := tmp_path / "overrules.jsonl")
    dropped, restored = (row["image"] for row in read_lines(saved))
    settings = PairSettings(verdicts=(str(folder / "audit.jsonl"), str(saved)))
    used = {photo.name for photo in training_photos(DataFolder(folder / "data"), settings)}
    assert used == {row["image"] for row in verdicts if row["keep"]} - {dropped} | {restored}
    run(
        "audit",
        f"--data_dir={folder}/data",
        f"--output={tmp_path}/new.jsonl",
        f"--verdicts={saved}",
    )
    assert used == {row["image"] for row in read_lines(tmp_path / "new.jsonl") if row["keep"]}
    assert faults == []
