"""What is kept on disk or worked in blocks equals the same done whole, in memory."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from test_evaluation import corpus

from tf_sglstm import InputError
from tf_sglstm.evaluation import metrics
from tf_sglstm.storage import parsing, scratch

KEYS = st.sampled_from(["a", "A", "é", "\ud800", "", "1", 1, ("a", 1), ("a", "1")])
PAIRS = st.lists(st.tuples(KEYS, st.integers()), max_size=25)


@pytest.fixture(autouse=True, scope="module")
def small_pages():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(scratch, "PAGE", 3)
        yield


@given(PAIRS)
def test_a_list_on_disk(pairs):
    ours = scratch.DiskList(pairs)
    assert list(ours) == pairs == [ours[index] for index in range(-len(ours), 0)]
    assert list(zip(ours, ours, strict=True)) == list(zip(pairs, pairs, strict=True))


@given(PAIRS)
def test_a_dictionary_on_disk_can_change_under_a_loop(pairs):
    ours = scratch.DiskDict(pairs)
    for key, value in ours.items():
        if value % 2:
            del ours[key]
        else:
            ours[key] = value + 2
    wanted = {key: value + 2 for key, value in dict(pairs).items() if not value % 2}
    assert list(ours.items()) == list(wanted.items()) and len(ours) == len(wanted)
    assert [ours.get(key) for key, _ in pairs] == [wanted.get(key) for key, _ in pairs]


@given(PAIRS)
def test_groups_and_counts_on_disk(pairs):
    groups, wanted, keys = scratch.DiskGroups(), {}, [key for key, _ in pairs]
    for key, value in pairs:
        groups.add(key, value)
        wanted.setdefault(key, []).append(value)
    assert list(groups.items()) == list(wanted.items()) and groups.get("absent") == []
    assert list(scratch.DiskCounter(keys).items()) == list(Counter(keys).items())


def test_scores_in_blocks(monkeypatch):
    captions, references = corpus()

    def counts():
        names = ["Bleu_4", "ROUGE_L", "CIDEr", "chrF"]
        return metrics.Scorer(references, java=False).tally(captions, names).counts

    whole = counts()
    monkeypatch.setattr(metrics, "BLOCK", 7)
    for name, blocks in counts().items():
        np.testing.assert_allclose(blocks, whole[name])


@pytest.mark.parametrize("ending", [b"\n", b"\r\n"])
@pytest.mark.parametrize("line", [1, 2, 819, 820, 5000])
def test_a_bad_byte_is_placed_on_its_line_in_any_buffer(tmp_path, line, ending):
    path = tmp_path / "texts"
    path.write_bytes((b"some text" + ending) * (line - 1) + b"caf\xe9 noir" + ending + b"more")
    with pytest.raises(InputError, match=f"line {line}: not utf-8"):
        parsing.read_text(path)
