import errno
import json
import re
import shutil

import numpy as np
import pytest
from conftest import (
    command,
    make_collection,
    read_lines,
    same_weights,
    training,
    weights,
    write_lines,
)
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator

from tf_sglstm.captioning.trained import model_shapes
from tf_sglstm.dataset import input_pipeline
from tf_sglstm.dataset.folder import DataFolder
from tf_sglstm.dataset.pairs import training_pairs
from tf_sglstm.dataset.settings import PairSettings
from tf_sglstm.decoding.settings import DecodeSettings
from tf_sglstm.models.base import build_model
from tf_sglstm.models.settings import ModelSettings
from tf_sglstm.storage import atomic, locks
from tf_sglstm.text.tokenizers import Vocabulary, WordTokenizer
from tf_sglstm.training.self_critical import SelfCriticalSampler


def history(folder):
    return json.loads((folder / "training/history.json").read_text())


def test_both_stages_learn_to_describe_unseen_photos(tmp_path, run, data_dir, mlstm, sglstm):
    for model, subset in ((mlstm, "short"), (sglstm, "long")):
        flags = (f"--model_dir={model}", f"--data_dir={data_dir}", f"--subset={subset}", "--json")
        assert run("evaluate", *flags).json()["Bleu_4"] > 0.9


def test_tensorboard_shows_the_run(mlstm):
    tags = EventAccumulator(str(mlstm / "tensorboard")).Reload().Tags()["tensors"]
    scalars = "loss perplexity learning_rate gradient_norm words_per_second".split()
    others = {
        "validation/CIDEr",
        "samples/photos",
        "samples/captions",
        "_hparams_/session_start_info",
    }
    assert {f"train/{name}" for name in scalars} | others <= set(tags)


def test_an_epoch_gives_each_pair_once_with_its_own_photo(
    tmp_path, run, monkeypatch, listing, prepared_by
):
    monkeypatch.setattr("tf_sglstm.dataset.extraction.SHARD_SIZE", 16)
    monkeypatch.setattr(input_pipeline, "WINDOW", 3)
    run("prepare", f"--annotations={listing}", f"--data_dir={tmp_path}", *prepared_by)
    data = DataFolder(tmp_path)
    pairs = training_pairs(data, PairSettings(), WordTokenizer(data.vocabulary))
    stream = input_pipeline.Pipeline(data, pairs, ["pooled"], 16, [10])

    def seen(**options):
        batches = list(stream.batches(stream.plan([0, 0]), **options))
        assert all(len(set(np.count_nonzero(batch.tokens, 1))) == 1 for batch in batches)
        rows = (
            row
            for batch in batches
            for row in zip(batch.tokens, batch.inputs["pooled"], strict=True)
        )
        return [(data.vocabulary.decode(w.numpy()), p.numpy().tobytes()) for w, p in rows]

    photos, epoch = list(data.photos("train")), seen()
    stored = zip(photos, data.features(photos), strict=True)
    assert sorted(epoch) == sorted(
        (d.tokens, f.tobytes()) for p, f in stored for d in p.descriptions
    )
    assert len(stream.plan([0, 0])) > 2 and (rest := seen(skip=9)) == epoch[-len(rest) :]


def test_it_stops_early_and_keeps_the_best(tmp_path, run, data_dir):
    done = run("train", *training(data_dir, tmp_path, "--learning_rate=0", "--patience=2"))
    assert [entry["kept"] for entry in history(tmp_path)] == [True, False, False]
    assert "No gain" in done.err and "weights of epoch 1" in done.err


def test_a_model_of_short_text_is_not_validated_on_long_text(mlstm):
    """Its short texts are one form of sentence, and the long ones have words that it never sees."""
    first, *_, last = (entry["validation"]["perplexity"] for entry in history(mlstm))
    assert last < min(first, 2)


def test_it_outlasts_a_dip_while_perplexity_falls(tmp_path, monkeypatch, run, data_dir):
    epochs = iter([(0.14, 60), (0.1, 50), (0.1, 40), (0.1, 35), (0.2, 36), (0.1, 37), (0.1, 38)])
    monkeypatch.setattr(
        "tf_sglstm.training.validation.Validator.__call__",
        lambda _: (dict(zip(("CIDEr", "perplexity"), next(epochs), strict=True)), ["a"] * 8),
    )
    done = run("train", *training(data_dir, tmp_path, "--num_epoch=20", "--patience=2"))
    assert len(history(tmp_path)) == 7 and "weights of epoch 5" in done.err


def test_more_epochs_resume_exactly_and_other_changes_are_refused(tmp_path, run, refuse, data_dir):
    whole, parts = training(data_dir, tmp_path / "whole"), training(data_dir, tmp_path / "parts")
    run("train", *whole, "--num_epoch=3")
    run("train", *parts, "--num_epoch=1")
    assert "--rnn_size was 24 and is now 8" in refuse("train", *parts, "--rnn_size=8")
    assert "--subset was all and is now long" in refuse("train", *parts, "--subset=long")
    assert "Resuming" in run("train", *parts, "--num_epoch=3").err
    assert same_weights(tmp_path / "whole", tmp_path / "parts")


def test_nan_and_a_full_disk_keep_the_last_good_model(
    tmp_path, monkeypatch, run, refuse, data_dir, mlstm
):
    flags = training(
        data_dir, shutil.copytree(mlstm, tmp_path / "model"), "--subset=short", "--patience=0"
    )
    assert "last good model is kept" in refuse("train", *flags, "--learning_rate=1e38")

    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    real = atomic.write_arrays

    def write_arrays(*arguments):
        with monkeypatch.context() as patch:
            patch.setattr("os.fsync", full)
            real(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(atomic, "write_arrays", write_arrays)
        assert re.search(r"\.npz: No space left", refuse("train", *flags))
    assert same_weights(mlstm, tmp_path / "model") and not list(tmp_path.rglob("*partial"))
    assert "at step 120" in run("train", *flags, "--num_epoch=16").err


@pytest.mark.parametrize(
    "flags, message",
    [
        (["--model=sglstm"], "needs --guide_dir"),
        (["--model=sglstm", "--guide_dir=x"], "needs one --word_vectors"),
        (["--self_critical"], "--pre_trained_model_path"),
        (["--batch_size=0"], "--batch_size must be 1 or more"),
        (["--learning_rate=nan"], "--learning_rate must be"),
        (["--buckets=a"], "--buckets"),
        (["--size=huge"], "--size"),
        (["--preset=none"], "--preset"),
        (["--flagfile=none"], "none"),
        (["--num_epochs=3"], "num_epochs"),
        (["--data_dir=none"], "not a finished data folder"),
        (["--opening=zebra"], "--opening"),
    ],
)
def test_flags_are_checked_first(tmp_path, refuse, data_dir, flags, message):
    assert message in refuse("train", *training(data_dir, tmp_path, *flags))


def test_a_second_writer_and_other_files_are_refused(tmp_path, refuse, data_dir):
    with locks.claim(tmp_path / "model", "model"):
        assert "Another process" in refuse("train", *training(data_dir, tmp_path / "model"))
    assert "holds other files" in refuse("train", *training(data_dir, tmp_path))


def test_other_data_and_too_few_short_texts_are_refused(
    tmp_path, run, refuse, listing, prepared_by, mlstm
):
    run(
        "prepare",
        f"--annotations={listing}",
        f"--data_dir={tmp_path}/data",
        "--short_below=3",
        *prepared_by,
    )
    assert "--short_below" in refuse(
        "train", *training(tmp_path / "data", tmp_path / "new", "--subset=short")
    )
    assert "the data differs" in refuse(
        "train", *training(tmp_path / "data", mlstm, "--subset=short")
    )


def test_fine_tuning_adds_words_and_keeps_known_ones(tmp_path, run, prepared_by, sglstm):
    rows = read_lines(listing := make_collection(tmp_path / "photos", 20, 3))
    write_lines(listing, [{**row, "description": "Zebra red zebra"} for row in rows])
    run("prepare", f"--annotations={listing}", f"--data_dir={tmp_path}/data", *prepared_by)
    folders = (f"--data_dir={tmp_path}/data", f"--model_dir={tmp_path}/model")
    run(
        "train",
        *folders,
        f"--pre_trained_model_path={sglstm}",
        "--fine_tune_factor=0",
        "--num_epoch=1",
    )
    old, new = (Vocabulary.load(path / "vocabulary.txt") for path in (sglstm, tmp_path / "model"))
    assert new.words == [*old.words, "zebra"]
    for name, array in weights(sglstm).items():
        np.testing.assert_array_equal(weights(tmp_path / "model")[name][: len(array)], array)


def test_the_reward_counts_eos(data_dir):
    data = DataFolder(data_dir)
    pairs = training_pairs(data, PairSettings("short"), words := WordTokenizer(data.vocabulary))
    shapes = model_shapes(words, data.encoder, None)
    model = build_model(ModelSettings(emb_size=2, rnn_size=2, mm_size=2), shapes)

    [text] = pairs.padded(np.array([0]))
    unfinished = np.where(text == 2, 0, text)
    whole, cut = SelfCriticalSampler(model, words, pairs, DecodeSettings()).rewards(
        0, np.stack([text, unfinished])
    )
    assert whole == pytest.approx(10) and cut < 9.9


def test_self_critical_training_raises_cider(tmp_path, run, data_dir):
    run("train", *training(data_dir, tmp_path / "first", "--subset=short", "--num_epoch=3"))
    critical = ("--self_critical", f"--pre_trained_model_path={tmp_path}/first", "--patience=0")
    run(
        "train",
        *training(data_dir, tmp_path / "next", "--subset=short", "--num_epoch=10", *critical),
    )
    before, after = (
        max(e["validation"]["CIDEr"] for e in history(tmp_path / n)) for n in ("first", "next")
    )
    assert after > 1.2 * before


@pytest.mark.parametrize("preset", ["mrnn", "mrnn_init"])
def test_tf_mrnn_configurations_and_validator(tmp_path, run, data_dir, preset):
    named = (f"--data_dir={data_dir}", f"--model_root={tmp_path}", "--model_name=m")
    sizes = ("--emb_size=8", "--rnn_size=8", "--mm_size=8", "--num_epoch=2", "--max_length=9")
    run("train", f"--preset={preset}", *named, *sizes)
    flags = json.loads((tmp_path / "m/training/run.json").read_text())["flags"]
    assert (flags["optimizer"], flags["learning_rate"], flags["rnn_size"]) == ("ori", 1, 8)
    assert (
        "no checkpoint in the range"
        in command("evaluate", *named, "--watch", "--eval_stat=900 999 5")[1]
    )
    assert command("evaluate", *named, "--watch", "--eval_stat=1 571 1") == (0, "")
    for entry in history(tmp_path / "m"):
        results = tmp_path / "m/decode_val_result"
        assert len(json.loads((results / f"generated_{entry['step']}.json").read_text())) == 18
        assert (
            f"Bleu_1: {entry['validation']['Bleu_1']:.3f}"
            in (results / f"result_{entry['step']}.txt").read_text()
        )


def test_robust_says_that_it_does_not_audit_and_a_missing_gpu_is_named(
    tmp_path, monkeypatch, run, data_dir
):
    monkeypatch.setenv("TF_CONFIG", "{}")
    monkeypatch.setattr("tf_sglstm.devices.expects_gpu", lambda: True)
    monkeypatch.setattr("tensorflow.config.get_visible_devices", lambda kind=None: [])
    monkeypatch.setattr("tf_sglstm.progress.SECONDS_BETWEEN_LINES", 0)
    err = run("train", "--preset=robust", *training(data_dir, tmp_path, "--num_epoch=1")).err
    assert "does not audit" in err and "can use no GPU" in err and "mlstm on the CPU" in err
    assert re.search(r"Epoch 1: 2 of 15 steps, [\d.,]+ a second, \d\d:\d\d left", err)
