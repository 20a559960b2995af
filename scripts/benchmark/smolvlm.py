"""SmolVLM as a captioner, at its cheapest: one 512-pixel tile and a short answer."""

import sys
from collections.abc import Sequence
from pathlib import Path

import torch
from PIL import Image
from transformers import AutoModelForImageTextToText, AutoProcessor

from scripts.benchmark.timing import Task

REPOSITORY = "HuggingFaceTB/SmolVLM-256M-Instruct"
LARGER = "HuggingFaceTB/SmolVLM-500M-Instruct"
PROMPT = "Provide a one-sentence caption for the provided image."  # the best of three on validation
BATCH_SIZE = 4


class SmolVlm:
    def __init__(
        self, repository: str = REPOSITORY, dtype: str = "float32", most_tokens: int = 24
    ) -> None:
        self._processor = AutoProcessor.from_pretrained(repository, do_image_splitting=False)
        self._model = AutoModelForImageTextToText.from_pretrained(repository, dtype=dtype)
        self._most_tokens = most_tokens
        self._model.to("cuda" if torch.cuda.is_available() else "cpu")
        content = [{"type": "image"}, {"type": "text", "text": PROMPT}]
        self._prompt = self._processor.apply_chat_template(
            [{"role": "user", "content": content}], add_generation_prompt=True
        )

    def __call__(self, paths: Sequence[Path]) -> list[str]:
        photos = [[Image.open(path).convert("RGB")] for path in paths]
        inputs = self._processor(
            text=[self._prompt] * len(paths), images=photos, return_tensors="pt"
        )
        tokens = self._model.generate(
            **inputs.to(self._model.device), max_new_tokens=self._most_tokens, do_sample=False
        )
        written = tokens[:, inputs["input_ids"].shape[1] :]
        return self._processor.batch_decode(written, skip_special_tokens=True)


def caption(paths: list[Path], dtype: str) -> dict[str, Task]:
    model, batch = SmolVlm(dtype=dtype), paths[:BATCH_SIZE]
    return {"photos_per_s": Task(lambda: model(batch), len(batch))}


def describe(paths: list[Path], dtype: str) -> dict[str, Task]:
    """The describer's own model, which writes one unchecked caption of each photo in one batch."""
    model = SmolVlm(LARGER, dtype)
    return {"photos_per_s": Task(lambda: model(paths), len(paths))}


if __name__ == "__main__":
    print(SmolVlm(LARGER)([Path(sys.argv[1])]))
