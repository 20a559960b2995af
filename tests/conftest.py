"""A tiny collection, a tiny encoder, and the commands run in this process."""

import importlib
import json
import os
import random
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import tiny_siglip
from hypothesis import settings
from PIL import Image

import tf_sglstm
from tf_sglstm.evaluation.jars import java_works
from tf_sglstm.text import wordnet

os.environ.setdefault("TF_NUM_INTRAOP_THREADS", "1")  # The models are tiny, and tests run in pairs.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("XLA_FLAGS", "--xla_backend_optimization_level=0")  # It compiles sooner.
if "SGLSTM_CACHE" not in os.environ:  # Only the encoders' slow conversions outlast a run.
    os.environ["SGLSTM_CACHE"] = str(cache := Path(__file__).parent.parent / ".pytest_cache/litert")
    for stale in [*cache.glob("cache.sqlite"), *cache.glob("model-*")]:
        stale.unlink(missing_ok=True)
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

ROOT = Path(__file__).parent.parent
COLOURS = {"red": (220, 30, 30), "green": (30, 200, 30), "blue": (30, 30, 220)}
TINY = ("--emb_size=16", "--rnn_size=24", "--mm_size=24", "--batch_size=16", "--learning_rate=0.02")
TINY += ("--keep_prob_emb=0.9", "--keep_prob_rnn=0.9", "--keep_prob_mm=0.9", "--max_length=16")
needs_java = pytest.mark.skipif(not java_works(), reason="Java is not installed")


def pytest_collection_modifyitems(items):
    """The longest files go first, so that the two workers finish together."""
    longest = "experiments review review_page built_in transformer training processes kills".split()
    order = {f"test_{name}": place for place, name in enumerate(longest)}
    items.sort(key=lambda item: order.get(item.path.stem, len(order)))


@dataclass
class Done:
    code: int
    out: str
    err: str

    def json(self):
        return json.loads(self.out)


def command(name, *arguments):
    """Returns the exit code and the refusal. Any other exception, a traceback, fails the test."""
    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit) as stop:
        patch.setattr(sys, "argv", [name, *map(str, arguments)])
        importlib.import_module(f"tf_sglstm.bin.{name}").main()
    code = stop.value.code
    return (1, code) if isinstance(code, str) else (code or 0, "")


def succeed(name, *arguments):
    assert command(name, *arguments) == (0, "")


@pytest.fixture
def run(capsys):
    def call(name, *arguments, code=0):
        capsys.readouterr()
        found, message = command(name, *arguments)
        out, err = capsys.readouterr()
        assert found == code, err + message
        return Done(found, out, err + message)

    return call


@pytest.fixture
def refuse(run):
    return lambda name, *arguments: run(name, *arguments, code=1).err


def spawn(name, *arguments, **environment):
    """`name` is a command's, or a list of arguments for Python."""
    start = ["-m", f"tf_sglstm.bin.{name}"] if isinstance(name, str) else name
    return subprocess.Popen(
        [sys.executable, *map(str, [*start, *arguments])],
        env={**os.environ, "PYTHONPATH": str(ROOT), **environment},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def finish(process):
    try:
        out, err = process.communicate(timeout=300)
    finally:
        process.kill()
    assert "Traceback" not in err, err
    return Done(process.returncode, out, err)


def read_lines(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def write_lines(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def weights(model_dir):
    return dict(np.load(model_dir / "weights.npz"))


def same_weights(first, second):
    ours, theirs = weights(first), weights(second)
    return ours.keys() == theirs.keys() and all((ours[k] == theirs[k]).all() for k in ours)


def picture(top, bottom, seed=0):
    pixels = np.repeat([COLOURS[top], COLOURS[bottom]], 16 * 32, 0).reshape(32, 32, 3)
    noise = np.random.default_rng(seed).integers(-25, 25, pixels.shape)
    return Image.fromarray((pixels + noise).astype(np.uint8))


def make_collection(folder, train=120, held_out=18):
    """Two bands of colour, each photo with a short and a long description of them."""
    folder.mkdir(parents=True, exist_ok=True)
    rng, rows = random.Random(0), []
    for index, split in enumerate(["train"] * train + ["val", "test"] * held_out):
        top, bottom = rng.choices(list(COLOURS), k=2)
        name = f"{index:04}-{top}-{bottom}.png"
        picture(top, bottom, index).save(folder / name)
        long = f"Here we can see a {top} sky high above a wide {bottom} field."
        for text in (f"A {top} sky over {bottom} land", long):
            rows.append({"image": name, "description": text, "split": split, "tags": [top, bottom]})
    return write_lines(folder / "descriptions.jsonl", rows)


def save_encoder(folder, seed=0):
    import tensorflow as tf

    module = tf.Module()
    module.kernel = tf.Variable(np.random.default_rng(seed).normal(0, 0.5, (48, 20)).astype("f"))
    module.__call__ = tf.function(
        lambda x: tf.tanh(
            tf.reshape(tf.nn.avg_pool(x, 8, 8, "VALID") - 0.4, [-1, 48]) @ module.kernel
        ),
        input_signature=[tf.TensorSpec([None, 32, 32, 3])],
        autograph=False,
    )
    tf.saved_model.save(module, str(folder))
    return f"--encoder={folder}"


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    """The flag that names a SavedModel encoder."""
    return save_encoder(tmp_path_factory.mktemp("encoder"))


@pytest.fixture(scope="session")
def prepared_by(encoder):
    return encoder, "--image_size=32", "--nowordnet_filter"


@pytest.fixture(scope="session")
def listing(tmp_path_factory):
    return make_collection(tmp_path_factory.mktemp("photos"))


@pytest.fixture(scope="session")
def data_dir(tmp_path_factory, listing, prepared_by):
    folder = tmp_path_factory.mktemp("data")
    succeed("prepare", f"--annotations={listing}", f"--data_dir={folder}", *prepared_by)
    return folder


@pytest.fixture(scope="session")
def siglip(tmp_path_factory):
    """The flags that name a tiny SigLIP."""
    return (
        "--encoder=siglip",
        f"--encoder_weights={tiny_siglip.save(tmp_path_factory.mktemp('siglip'))}",
    )


@pytest.fixture(scope="session")
def tiny_describer(tmp_path_factory):
    """The folder of a describer with random weights, for --describer_weights."""
    from tiny_describer import save

    return save(tmp_path_factory.mktemp("describer"))


@pytest.fixture(scope="session")
def siglip_data(tmp_path_factory, listing, siglip):
    folder = tmp_path_factory.mktemp("siglip_data")
    succeed(
        "prepare", f"--annotations={listing}", f"--data_dir={folder}", "--nowordnet_filter", *siglip
    )
    return folder


def training(data_dir, model_dir, *more):
    return (f"--data_dir={data_dir}", f"--model_dir={model_dir}", *TINY, *more)


@pytest.fixture(scope="session")
def mlstm(tmp_path_factory, data_dir):
    folder = tmp_path_factory.mktemp("mlstm")
    succeed(
        "train", *training(data_dir, folder, "--subset=short", "--num_epoch=15", "--patience=0")
    )
    return folder


@pytest.fixture(scope="session")
def sglstm(tmp_path_factory, data_dir, mlstm):
    folder = tmp_path_factory.mktemp("sglstm")
    guided = ("--model=sglstm", f"--guide_dir={mlstm}", "--vectorizer=corpus-tfidf")
    more = ("--subset=long", "--num_epoch=20", "--patience=0")
    succeed("train", *training(data_dir, folder, *guided, *more))
    return folder


@pytest.fixture(scope="session")
def shared():
    if not os.environ.get("SGLSTM_TEST_DATA"):
        pytest.skip("SGLSTM_TEST_DATA is not set")
    return Path(os.environ["SGLSTM_TEST_DATA"])


@pytest.fixture(scope="session")
def needs_wordnet():
    try:
        wordnet.load()
    except tf_sglstm.InputError:
        pytest.skip("WordNet is not installed and cannot be downloaded")


@pytest.fixture(scope="module")
def chromium():
    from playwright.sync_api import sync_playwright

    if not (path := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def browser(chromium):
    """A page, and the list of its console errors and network requests."""
    page, faults = chromium.new_page(), []
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(str(error)))
    local = ("file:", "data:", "blob:")
    page.on("request", lambda r: r.url.startswith(local) or faults.append(r.url))
    yield page, faults
    page.close()


@pytest.fixture
def doors(tmp_path, monkeypatch, capsys):
    from doors import Doors

    return Doors(tmp_path, monkeypatch, capsys)
