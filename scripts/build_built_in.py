"""Rebuilds the built-in model.

    python scripts/build_built_in.py COCO WORK_DIR [--model_dir=DIR]

COCO holds captions.jsonl, images/ and text_only.jsonl, as the model's card describes them. WORK_DIR
becomes a data folder, which keeps the features and the text embeddings for the next run.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path

from absl import logging

from tf_sglstm.captioning.manifest import BUILT_IN
from tf_sglstm.data.folder import DataFolder
from tf_sglstm.pretraining.simulated_text import names_from_wordnet
from tf_sglstm.pretraining.train import METHODS, Corpus, pretrain

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("coco", type=Path)
    parser.add_argument("work_dir", type=Path)
    parser.add_argument("--model_dir", type=Path, default=BUILT_IN)
    parser.add_argument("--method", choices=METHODS, default=METHODS[0])
    parser.add_argument("--steps", type=int, default=4000)
    given = parser.parse_args()
    logging.set_verbosity(logging.INFO)

    prepare = [sys.executable, "-m", "tf_sglstm.bin.prepare", "--encoder=siglip"]
    places = [f"--annotations={given.coco / 'captions.jsonl'}", f"--data_dir={given.work_dir}"]
    subprocess.run([*prepare, "--nowordnet_filter", *places], check=True)
    data, lines = DataFolder(given.work_dir), (given.coco / "text_only.jsonl").read_bytes()
    text_only = [json.loads(line)["captions"] for line in lines.splitlines()]
    corpus = Corpus.read(data, text_only, given.method)
    cider = pretrain(data, corpus, names_from_wordnet(), given.model_dir, given.steps)
    print(f"{given.model_dir} scores CIDEr {cider:.3f} on the validation photos.")
