"""Copies a trained model into the package as its Flickr8k model, in float16.

python scripts/ship_model.py MODEL_DIR
"""

import sys
from pathlib import Path

from tf_sglstm.captioning.manifest import FLICKR8K_MODEL
from tf_sglstm.captioning.model_folder import load_model, save_model

if __name__ == "__main__":
    save_model(load_model(Path(sys.argv[1]), reranker=False), FLICKR8K_MODEL, "float16")
