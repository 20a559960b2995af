"""A stopped sglstm-caption carries on, and never reuses a caption that no longer holds."""

import os
import shutil

import pytest
from conftest import make_collection, picture

from tf_sglstm import Captioner
from tf_sglstm.captioning import journal
from tf_sglstm.encoders.encoder import BATCH_SIZE

PHOTOS = 3 * BATCH_SIZE + 5


@pytest.fixture
def caption(tmp_path, run, monkeypatch, mlstm, encoder):
    """Runs the command, stopped after `batches` if given. Also returns how many it captioned."""
    make_collection(tmp_path / "photos", PHOTOS, 0).unlink()
    (tmp_path / "photos/0003-bad.jpg").write_text("no photo")
    shutil.copytree(mlstm, tmp_path / "model")
    real = Captioner._caption

    def call(*more, batches=None):
        sizes = []

        def counted(self, loaded, *rest):
            if len(sizes) == batches:
                raise KeyboardInterrupt
            sizes.append(len(loaded))
            return real(self, loaded, *rest)

        monkeypatch.setattr(Captioner, "_caption", counted)
        flags = (f"--model_dir={tmp_path}/model", encoder, tmp_path / "photos", *more)
        return run("caption", *flags, code=130 if batches else 1), sum(sizes)

    return call


def test_only_the_rest_is_captioned(tmp_path, caption):
    whole, _ = caption(f"--output={tmp_path}/whole.json", "--n_best=2")
    flags = (f"--output={tmp_path}/out/a.json", "--n_best=2")
    _, first = caption(*flags, batches=2)
    assert not (tmp_path / "out/a.json").exists()
    again, rest = caption(*flags)
    assert first + rest == PHOTOS and (again.out, again.err) == (whole.out, whole.err)
    assert (tmp_path / "out/a.json").read_bytes() == (tmp_path / "whole.json").read_bytes()
    assert os.listdir(tmp_path / "out") == ["a.json"]


def test_text_files_carry_on_too(tmp_path, caption):
    _, first = caption("--write_txt", batches=2)
    again, rest = caption("--write_txt")
    assert first + rest == len(list(tmp_path.glob("photos/*.txt"))) == PHOTOS
    assert "existing" not in again.err and not list(tmp_path.glob("photos/.*"))


@pytest.mark.parametrize("change", ["flag", "model", "photo", "torn", "edited"])
def test_what_no_longer_holds_is_captioned_again(tmp_path, caption, change):
    flags = [f"--output={tmp_path}/a.csv"]
    caption(*flags, batches=2)
    [kept] = tmp_path.glob(".*journal")
    first, second = kept.read_bytes().splitlines(keepends=True)
    if change == "flag":
        flags.append("--max_length=4")
    elif change == "model":
        (tmp_path / "model/weights.npz").touch()
    elif change == "photo":
        picture("red", "red", 999).save(next(tmp_path.glob("photos/0020-*")))
    else:
        kept.write_bytes(
            first + (second[:-1] if change == "torn" else second.replace(b"sky", b"x"))
        )
    reused = 0 if change in ("flag", "model") else BATCH_SIZE - 1
    assert caption(*flags, batches=1)[1] + caption(*flags)[1] == PHOTOS - reused
    assert caption(*flags, f"--output={tmp_path}/b.csv")[1] == PHOTOS
    assert (tmp_path / "a.csv").read_bytes() == (tmp_path / "b.csv").read_bytes()


def test_a_second_writer_is_refused(tmp_path, caption):
    with journal.resuming(iter, tmp_path / "a.csv", tmp_path, None):
        done, count = caption(f"--output={tmp_path}/a.csv")
    assert f"Another process is writing to {tmp_path}/a.csv" in done.err and not count
