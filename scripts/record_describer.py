"""Records what Hugging Face Transformers computes, for tests/test_describer.py to compare with.

    python -m scripts.record_describer

It needs the peers: pip install '.[peer]'.
"""

import json
import runpy
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from transformers import AutoModelForImageTextToText, AutoProcessor

ROOT = Path(__file__).parent.parent
REPOSITORY = "HuggingFaceTB/SmolVLM-500M-Instruct"
REQUEST, PHOTO = "Write a short caption for this image.", "docs/examples/coffee.jpg"


def tiny() -> dict[str, Any]:
    """Returns the log-probabilities after each word of a text that follows a random picture."""
    with tempfile.TemporaryDirectory() as folder:
        runpy.run_path(str(ROOT / "tests/tiny_describer.py"))["save"](Path(folder))
        model = AutoModelForImageTextToText.from_pretrained(folder)
    pixels = np.random.default_rng(1).integers(0, 256, (32, 32, 3))
    before, after = [3, 1], [5, 11, 7, 12, 20, 1]
    logits = model(
        input_ids=torch.tensor([before + [model.config.image_token_id] * 4 + after]),
        pixel_values=torch.tensor(pixels / 127.5 - 1).float().permute(2, 0, 1)[None, None],
    ).logits[0, -len(after) :]
    chances = logits.log_softmax(1).double().numpy().round(5).tolist()
    return {"before": before, "after": after, "log_probabilities": chances}


def published() -> dict[str, Any]:
    """Returns the greedy answer that begins with "A", and each token's log-probability."""
    processor = AutoProcessor.from_pretrained(REPOSITORY, do_image_splitting=False)
    model = AutoModelForImageTextToText.from_pretrained(REPOSITORY, dtype="float32")
    turn = {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": REQUEST}]}
    prompt = processor.apply_chat_template([turn], add_generation_prompt=True) + " A"
    inputs = processor(text=prompt, images=[Image.open(ROOT / PHOTO)], return_tensors="pt")
    found = model.generate(
        **inputs,
        max_new_tokens=30,
        do_sample=False,
        return_dict_in_generate=True,
        output_logits=True,
    )
    ids = found.sequences[0, -len(found.logits) :]
    chances = [step[0].log_softmax(0)[i].item() for step, i in zip(found.logits, ids, strict=True)]
    return {
        "request": REQUEST,
        "photo": PHOTO,
        "answer": "A" + processor.decode(ids, skip_special_tokens=True),
        "log_probabilities": np.round(chances[:-1], 4).tolist(),
    }


if __name__ == "__main__":
    with torch.no_grad():
        recorded = {"tiny": tiny(), "published": published()}
    (ROOT / "tests/fixtures/describer.json").write_text(json.dumps(recorded) + "\n")
