"""Measures each stage's peak memory and time on a simulated collection.

    python scripts/measure_memory.py TEXTS.jsonl OUT --count=1000000

Each photo is a few random pixels, and a random projection makes up its features. Its description
is distinct, cut from the sentences of TEXTS.jsonl to FlickrNYC's lengths. A tenth are test photos.
The model is tiny, so that it hides nothing that grows. The same command resumes.
"""

import argparse
import json
import os
import random
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image

from tf_sglstm.storage import atomic, parsing
from tf_sglstm.text.tokens import sentences

# Table I: the fewest and most words, and the photos. Its last class has no upper end.
LENGTHS = {(1, 5): 94_180, (6, 10): 85_691, (11, 15): 45_291, (16, 25): 37_108, (26, 120): 43_895}
SIDE, WIDTH = 8, 128
TINY = "--emb_size=32 --rnn_size=32 --mm_size=32 --tokenizer=subword --num_subwords=500"
STAGES = {
    "prepare": f"--annotations=texts.jsonl --data_dir=data --encoder=./encoder --image_size={SIDE}",
    "train": f"--data_dir=data --model_dir=model --max_steps=1000 --max_length=8 {TINY}",
    "evaluate": "--data_dir=data --model_dir=model",
    "caption": "--model_dir=model --encoder=./encoder --beam_size=1 --output=captions.csv photos",
    "audit": "--data_dir=data --output=verdicts.jsonl",
}


def descriptions(source: Path) -> Iterator[str]:
    rows = map(json.loads, filter(None, parsing.read_text(source).split("\n")))
    pool = [part.split() for row in rows for part in sentences(row["description"])]
    rng, seen = random.Random(0), set()
    while True:
        span, text = rng.choices(list(LENGTHS), list(LENGTHS.values()))[0], ""
        while not text or text in seen:
            count, words = rng.randint(*span), list[str]()
            while len(words) < count:
                sentence = rng.choice(pool)
                words += sentence[rng.randrange(len(sentence)) if count < 11 else 0 :]
            text = " ".join(words[:count])
        seen.add(text)
        yield text


def photos_with_text(count: int, source: Path) -> Iterator[dict[str, str]]:
    rng = np.random.default_rng(0)
    for index, text in zip(range(count), descriptions(source), strict=False):
        path = Path("photos", str(index // 1000), f"{index}.bmp")
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(rng.integers(0, 256, (SIDE, SIDE, 3), np.uint8)).save(path)
        yield {"image": str(path), "description": text, "split": "" if index % 10 else "test"}


def make_collection(count: int, source: Path) -> None:
    import tensorflow as tf

    module = tf.Module()
    module.kernel = tf.Variable(tf.random.stateless_normal([SIDE * SIDE * 3, WIDTH], [0, 0]))
    module.__call__ = tf.function(
        lambda pixels: tf.reshape(pixels - 0.5, [-1, SIDE * SIDE * 3]) @ module.kernel,
        input_signature=[tf.TensorSpec([None, SIDE, SIDE, 3])],
        autograph=False,
    )
    tf.saved_model.save(module, "encoder")
    atomic.write_json_lines(Path("texts.jsonl"), photos_with_text(count, source))


def measure(stage: str) -> dict[str, float]:
    command = [sys.executable, "-m", f"tf_sglstm.bin.{stage}", *STAGES[stage].split()]
    with open(f"{stage}.out", "w") as output:
        _, status, usage = os.wait4(subprocess.Popen(command, stdout=output).pid, 0)
    if status:
        sys.exit(f"{stage} failed.")
    return {"GiB": usage.ru_maxrss / 2**20, "processor seconds": usage.ru_utime + usage.ru_stime}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("texts", type=lambda name: Path(name).absolute())
    parser.add_argument("output", type=Path)
    parser.add_argument("--count", type=int, default=100_000)
    options = parser.parse_args()
    options.output.mkdir(parents=True, exist_ok=True)
    os.chdir(options.output)
    os.environ["SGLSTM_CACHE"] = os.path.abspath("cache")  # The user's would fill with gigabytes.
    if not Path("texts.jsonl").exists():
        # In another process, because a child's peak would start from this one's.
        with ProcessPoolExecutor(1) as pool:
            pool.submit(make_collection, options.count, options.texts).result()
    for stage in STAGES:
        if not (record := Path(f"{stage}.json")).exists():
            atomic.write_json(record, measure(stage))
        print(stage, parsing.read_json(record), flush=True)


if __name__ == "__main__":
    main()
