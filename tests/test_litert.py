"""Captioning without TensorFlow, the export for devices, and the encoders' precisions."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from conftest import finish, spawn

from tf_sglstm.dataset.folder import DataFolder
from tf_sglstm.encoders import litert
from tf_sglstm.encoders.encoder import Encoder
from tf_sglstm.encoders.litert import LiteFunction
from tf_sglstm.encoders.settings import EncoderSettings
from tf_sglstm.photos.pixels import load_photo

WITHOUT_TENSORFLOW = """if True:
    import sys
    sys.modules["tensorflow"] = None
    from tf_sglstm.bin.caption import main
    main()
"""


@pytest.fixture
def photos(listing):
    return sorted(listing.parent.glob("*.png"))[:20]


def test_a_cached_conversion_needs_no_tensorflow_and_writes_the_same(
    tmp_path, run, sglstm, encoder, photos
):
    decoding = ("--n_best=2", "--length_penalty=0.7", "--no_repeat_ngram=2", "--banned_words=wide")
    flags = (f"--model_dir={sglstm}", encoder, *decoding, *photos)
    wanted = run("caption", *flags, f"--output={tmp_path}/tensorflow.json").out
    new = [tmp_path / "first.png", tmp_path / "second.png"]  # The cache has not met these.
    for path in new:
        path.write_bytes(photos[0].read_bytes() + os.urandom(8))
    run("caption", *flags, new[0], "--runtime=litert")
    lite = run("caption", *flags, "--runtime=litert", f"--output={tmp_path}/lite.json")
    assert lite.out == wanted
    done = finish(spawn(["-c", WITHOUT_TENSORFLOW], *flags, new[1], "--runtime=litert"))
    captions = [line.split("\t")[1] for line in done.out.splitlines()]
    assert len(captions) == 21 and captions[-1] == captions[0]
    ours, theirs = (
        json.loads((tmp_path / f"{n}.json").read_text()) for n in ("lite", "tensorflow")
    )
    assert [row["guiding_text"] for row in ours] == [row["guiding_text"] for row in theirs]
    assert [row["score"] for row in ours] == pytest.approx(
        [row["score"] for row in theirs], abs=1e-3
    )
    assert (
        "not work with --sample"
        in run("caption", *flags, "--runtime=litert", "--sample", code=1).err
    )


def test_the_export_for_devices_writes_the_same(tmp_path, run, mlstm, encoder, photos):
    run("export", f"--model_dir={mlstm}", encoder, f"--output={tmp_path}/model.tflite")
    model = LiteFunction(tmp_path / "model.tflite")
    texts = [model(pixels=load_photo(path, 32)[None])["text"] for path in photos]
    lines = run("caption", f"--model_dir={mlstm}", encoder, *photos).out.splitlines()
    written = [text[text > 0].tobytes().decode().strip() for text in texts]
    assert written == [line.split("\t")[1] for line in lines] and len(set(written)) > 3


@pytest.mark.parametrize("precision", ["bfloat16", "float16", "int8"])
def test_a_faster_precision_is_near_float32(siglip, photos, precision):
    pixels = np.stack([load_photo(path, 224) for path in photos[:3]])
    exact, fast = (
        Encoder(EncoderSettings("siglip", siglip[1].partition("=")[2], encoder_precision=each))
        for each in ("float32", precision)
    )
    assert fast.identity.matches(exact.identity) and fast.identity.precision == precision
    for name, wanted in exact(pixels).items():
        error = np.linalg.norm(np.float32(fast(pixels)[name]) - wanted)
        assert 0 < error < 0.1 * np.linalg.norm(np.float32(wanted))


def test_a_folder_records_its_precision_and_keeps_it(tmp_path, run, listing, siglip, siglip_data):
    assert DataFolder(siglip_data).encoder.precision == "int8"
    flags = (f"--annotations={listing}", f"--data_dir={tmp_path}", "--nowordnet_filter", *siglip)
    assert run("prepare", *flags, "--encoder_precision=float32", "--json").json()["encoded"] == 156
    assert run("prepare", *flags, "--json").json()["encoded"] == 0
    assert DataFolder(tmp_path).encoder.precision == "float32"
    assert DataFolder(tmp_path).fingerprint != DataFolder(siglip_data).fingerprint


def test_a_damaged_conversion_is_made_again(tmp_path):
    content = litert.convert("it", lambda x: {"y": x * 2}, {"x": tf.TensorSpec([1])})
    path, made = tmp_path / f"model-{'0' * 16}.tflite", []
    for damage in (False, False, True):
        if damage:
            path.write_bytes(content[:-8] + b"12345678")
        assert litert.cached(path, lambda: made.append(1) or content)(x=np.float32([2]))["y"] == 4
    assert len(made) == 2


def test_the_conversions_used_longest_ago_make_room(tmp_path, monkeypatch):
    content = litert.convert("it", lambda x: {"y": x * 2}, {"x": tf.TensorSpec([1])})
    monkeypatch.setattr(litert, "MOST_BYTES", 2 * len(content))
    paths = [tmp_path / f"model-{digit * 16}.tflite" for digit in "012"]
    for moment, path in enumerate(paths):
        litert.cached(path, lambda: content)
        for file in tmp_path.glob(f"{path.stem}.*"):
            os.utime(file, (moment, moment))
    assert [path.exists() for path in paths] == [False, True, True]


@pytest.mark.skipif(not os.path.exists("/proc/self/smaps"), reason="This is not Linux")
def test_weights_are_not_held_twice(tmp_path):
    weights, x = np.random.default_rng(0).normal(size=(2, 1000, 1000)).astype("f")
    path = tmp_path / "a product.tflite"
    path.write_bytes(litert.convert("it", lambda x: x @ weights, {"x": tf.TensorSpec(x.shape)}))
    run = LiteFunction(path)
    for _ in range(2):
        np.testing.assert_allclose(*run(x=x).values(), x @ weights, atol=1e-3)
    mapping = Path("/proc/self/smaps").read_text().partition(str(path))[2]
    assert int(mapping.partition("Rss:")[2].split()[0]) * 1024 < weights.nbytes * 0.6
