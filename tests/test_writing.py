"""The writing in photos: what is read, when, and where it must not go."""

import dataclasses
import os
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from doors import Doors
from PIL import ExifTags, Image, ImageDraw, ImageFont

from tf_sglstm import Captioner
from tf_sglstm.captioning.config import CaptionerConfig
from tf_sglstm.captioning.manifest import BUILT_IN
from tf_sglstm.captioning.pure_captioner import PureCaptioner
from tf_sglstm.concepts import writing

NOTE = "Harbour Garage\nTotal 84.20"


def note():
    image = Image.new("RGB", (320, 128), "white")
    ImageDraw.Draw(image).text((20, 20), NOTE, "black", ImageFont.load_default(32), spacing=16)
    return image


@pytest.fixture
def folder(tmp_path, monkeypatch, capsys):
    """It holds a note, and every photo passes the gate."""
    folder = Doors(tmp_path, monkeypatch, capsys).folder
    monkeypatch.setattr(writing, "suggests_writing", lambda pooled: np.ones(len(pooled), bool))
    note().save(folder / "note.png")
    return folder


def described(photos, **choices):
    return Captioner.load(edits=False, fast=True, **choices).describe(photos)


def broken_reader():
    raise RuntimeError("out of order")


def test_writing_is_read_and_changes_nothing_else(folder):
    [found], [plain] = described(folder), described(folder, read_writing=False)
    assert (found.writing, plain.writing) == (NOTE, "")
    assert dataclasses.replace(found, writing="") == plain
    assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"


def test_a_large_turned_photo_is_read_upright(folder):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    note().resize((3200, 1280)).rotate(90, expand=True).save(folder / "large.jpg", exif=exif)
    assert writing.read(folder / "large.jpg") == NOTE


def test_a_thin_strip_is_not_enlarged(folder):
    writing.read(note())  # Loading the reader is not measured.
    tracemalloc.start()
    text, (_, peak) = writing.read(Image.new("RGB", (300, 1))), tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert not text and peak < 1e8


def test_a_photo_is_read_once_whatever_its_name(folder, monkeypatch):
    described(folder)
    monkeypatch.setattr(writing, "_reader", broken_reader)
    renamed = (folder / "note.png").rename(folder / "other.png")
    assert [each.writing for each in described([renamed, renamed.read_bytes()])] == [NOTE, NOTE]


def test_a_failure_is_said_stops_nothing_and_is_not_remembered(folder, monkeypatch, caplog):
    with monkeypatch.context() as patch:
        patch.setattr(writing, "_reader", broken_reader)
        [found] = described(folder)
    assert found.caption and not found.writing
    assert "note.png: its writing cannot be read (out of order)" in caplog.text
    assert described(folder)[0].writing == NOTE


def test_the_fingerprint_says_whether_writing_is_read(folder):
    reads, skips = (
        PureCaptioner(CaptionerConfig(BUILT_IN, read_writing=r, fast=True)) for r in (True, False)
    )
    assert reads.fingerprint != skips.fingerprint
    assert reads.model.fingerprint == skips.model.fingerprint


def test_an_everyday_photo_fails_the_gate_and_imports_no_reader():
    program = f"""
import sys, numpy
from tf_sglstm.concepts import writing
assert not writing.suggests_writing(numpy.load({str(BUILT_IN / "concepts.npz")!r})["usual"][None])
assert not sys.modules.keys() & {{"rapidocr", "cv2", "onnxruntime", "av"}}
"""
    subprocess.run([sys.executable, "-c", program], check=True)
