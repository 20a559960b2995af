import gzip
import json
import random

import numpy as np
import pytest
from conftest import COLOURS, TINY, make_collection, read_lines, training, weights, write_lines
from gensim.models import KeyedVectors

from tf_sglstm import InputError
from tf_sglstm.concepts.bank import Bank, Concept
from tf_sglstm.dataset.folder import DataFolder
from tf_sglstm.dataset.settings import PairSettings
from tf_sglstm.encoders.settings import EncoderSettings
from tf_sglstm.experiments import guiding_texts
from tf_sglstm.experiments.report_tables import guidance_table
from tf_sglstm.guidance.vectorizer import Vectorizer
from tf_sglstm.guidance.word_vectors import read_word_vectors
from tf_sglstm.text.tokenizers import Vocabulary

GLOVE = "dog 1 2\n.\u00a0.\u00a0. 9 9\ncafé 3 4\nDog 7 7\n"
VECTORS = {"a": np.array([1.0, 0]), "dog": np.array([0, 2.0])}


@pytest.mark.parametrize(
    "name", ["glove.txt", "word2vec.txt", "crlf.txt", "glove.txt.gz", "word2vec.bin", "binary.gz"]
)
def test_vector_files(tmp_path, name):
    text = {"word2vec.txt": "4 2\n" + GLOVE, "crlf.txt": "\ufeff" + GLOVE.replace("\n", "\r\n")}
    content = text.get(name, GLOVE).encode()
    (path := tmp_path / name).write_bytes(gzip.compress(content) if "gz" in name else content)
    if "bin" in name:
        table = KeyedVectors(2)
        table.add_vectors(["dog", "café"], [[1, 2], [3, 4]])
        table.save_word2vec_format(str(path), binary=True)
    vectors = read_word_vectors(path, {"dog", "café", "."})
    assert {word: vector.tolist() for word, vector in vectors.items()} == {
        "dog": [1, 2],
        "café": [3, 4],
    }


def test_a_cut_vector_file_names_the_line(tmp_path):
    (tmp_path / "cut.txt").write_text("dog 1 2\ncat 3\n")
    with pytest.raises(InputError, match="cut.txt, line 2"):
        read_word_vectors(tmp_path / "cut.txt", {"dog"})


def test_fusions_worked_by_hand():
    vocabulary, texts = Vocabulary(["a", "dog", "zzz"]), [["a", "dog"], ["a"], ["a", "zzz"]]
    words = np.array([[3, 4, 4, 5, 2, 0], [5, 1, 2, 0, 0, 0]])
    average = Vectorizer.fit(vocabulary.words, VECTORS, "ave", texts)(words)
    np.testing.assert_allclose(average, [[1 / 3, 4 / 3], [0, 0]], rtol=1e-6)
    a, dog = np.log(4 / 3), 2 * np.log(4)
    weighted = Vectorizer.fit(vocabulary.words, VECTORS, "tfidf", texts)(words)
    np.testing.assert_allclose(weighted, [[a / (a + dog), 2 * dog / (a + dog)], [0, 0]], rtol=1e-6)


@pytest.mark.parametrize("vectorizer, width", [("glove-tfidf", 300), ("embedding-ave", 16)])
def test_an_sglstm_takes_its_width_from_the_vectors(
    tmp_path, run, data_dir, mlstm, vectorizer, width
):
    (tmp_path / "glove.txt").write_text("".join(f"{w}{' 0.5' * 300}\n" for w in ("red", "sky")))
    guided = (
        f"--guide_dir={mlstm}",
        f"--vectorizer={vectorizer}",
        f"--word_vectors={tmp_path}/glove.txt",
    )
    run(
        "train", *training(data_dir, tmp_path / "model", "--model=sglstm", "--num_epoch=1", *guided)
    )
    assert weights(tmp_path / "model")["0/guiding/W_t"].shape == (width, 24)


def test_a_standardised_guide_is_centred_and_of_the_asked_length():
    rng = np.random.default_rng(0)
    plain = Vectorizer(rng.normal(3, 0.1, (9, 4)).astype("f"), np.float32([0, *range(1, 9)]))
    texts = rng.integers(1, 9, (200, 3))
    vectorizer = plain.standardized(np.concatenate([texts, [[0, 0, 0]]]), norm=6)
    fused = vectorizer(texts).numpy()
    np.testing.assert_allclose([fused.mean(0), fused.std(0)], [[0] * 4, [3] * 4], atol=1e-3)
    assert not vectorizer([[0, 0, 0]]).numpy().any()


def test_the_guidance_table_pairs_the_seeds_and_gives_students_interval():
    def details(*ciders):
        seeds = [{"Bleu_4": 0.1, "CIDEr": cider} for cider in ciders]
        return {"details": {"seeds": seeds, "unseen": {"seeds": [{}] * 3}}}

    table = guidance_table(
        {"sglstm-shuffled": details(5, 1, 3), "sglstm": details(6, 3, 6), "baseline-nearest": {}}
    )
    gain = table.rows[1][table.header.index("Gain")]
    assert (gain.value, gain.small) == (2, "-0.484 to 4.484")  # 2 ± 4.303 / sqrt(3)


def test_t_is_not_ignored(tmp_path, run, prepared_by):
    """Each description names a colour that its photo does not show, and that only T can give."""
    rows = read_lines(listing := make_collection(tmp_path / "photos", 120, 20))
    rng, true = random.Random(1), []
    for row in rows[1::2]:
        colour = rng.choice(list(COLOURS))
        row["description"] = f"It was a very {colour} day for all of us out there."
        true.append({"image": row["image"], "description": f"So {colour}"})
    (tmp_path / "vectors").write_text("red 1 0\ngreen 0 1\nblue -1 -1\n")
    flags = (
        *("--preset=guidance", f"--work_dir={tmp_path}/work", *TINY, *prepared_by, "--seeds=1"),
        f"--annotations={write_lines(listing, rows)}",
        f"--word_vectors={tmp_path}/vectors",
        "--num_epoch=8",
    )
    assert "not run sglstm-true: no --true_captions" in run("experiment", *flags, "--dry_run").out
    flags += ("--runs=sglstm-shuffled,sglstm-true", f"--true_captions={tmp_path}/true.jsonl")
    write_lines(tmp_path / "true.jsonl", true[:120])
    assert "has nothing for the test or val photos" in run("experiment", *flags, code=1).err
    write_lines(tmp_path / "true.jsonl", true)
    run("experiment", *flags)
    wanted = {row["image"]: row["description"].split()[1] for row in true}

    def share_right(name):
        written = json.loads((tmp_path / f"work/captions/{name}.json").read_text())
        return np.mean([wanted[row["file_name"]] in row["caption"] for row in written])

    assert share_right("sglstm-true") == 1 and share_right("sglstm-shuffled") < 0.7


def test_the_concept_bank_guides_whatever_encoder_the_model_has(
    monkeypatch, siglip, siglip_data, data_dir
):
    data = DataFolder(siglip_data)
    photos = list(data.photos())
    pooled = data.features(photos)
    concepts = [Concept(f"thing{number}") for number in range(8)]
    bank = Bank(concepts, 9 * pooled[:8], np.zeros(8), pooled[:1], pooled[0], pooled[0])
    tiny = EncoderSettings(encoder_weights=siglip[1].partition("=")[2])
    monkeypatch.setattr(guiding_texts.Bank, "load", lambda folder: bank)
    monkeypatch.setattr(guiding_texts.ModelManifest, "load", lambda folder: data)
    monkeypatch.setattr(guiding_texts, "EncoderSettings", lambda: tiny)
    cosines = pooled @ pooled[:8].T
    for folder in (data, DataFolder(data_dir)):
        texts = guiding_texts.concepts(folder, PairSettings())
        chosen = [int(texts[photo.name].split()[0].removeprefix("thing")) for photo in photos]
        # Pictures of the same colours are all but tied.
        np.testing.assert_allclose(cosines[range(len(photos)), chosen], cosines.max(1), atol=1e-5)
    halves = [guiding_texts.concepts(data, PairSettings(subset=f"half{n}")) for n in (1, 2)]
    held_out = {photo.name for photo in photos if photo.split != "train"}
    assert halves[0].keys() & halves[1].keys() == held_out and halves[0] | halves[1] == texts
