import gzip

import numpy as np
import pytest
from conftest import training, weights
from gensim.models import KeyedVectors

from tf_sglstm import InputError
from tf_sglstm.guidance.vectorizer import Vectorizer
from tf_sglstm.guidance.word_vectors import read_word_vectors
from tf_sglstm.text.vocabulary import Vocabulary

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
