"""Where the describer's time goes, and how near each network comes to the processor's peak."""

import functools
import tempfile
import time
import traceback
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from PIL import Image

from tf_sglstm import Captioner
from tf_sglstm.encoders import quantizing
from tf_sglstm.encoders.layers import Dense
from tf_sglstm.encoders.litert import LiteFunction

PEAK_SHAPES = (64, 768, 3072), (256, 3072, 768), (1024, 768, 3072)  # rows, inputs, outputs


def _block_operations(tokens: int, width: int = 768, blocks: int = 12) -> float:
    """Of SigLIP's network: 12 squares of the width in weights, and attention."""
    return 2.0 * blocks * tokens * (12 * width**2 + 2 * tokens * width)


def _stage(inputs: dict[str, np.ndarray]) -> tuple[str, float]:
    """Returns which network takes these inputs, and its multiplications and additions."""
    if "embeddings" in inputs:
        tokens = len(inputs["embeddings"])
        callers = {frame.f_code.co_name for frame, _ in traceback.walk_stack(None)}
        name = "writing" if "write_together" in callers else "the photo and the requests"
        return f"Llama: {name}", 2.0 * tokens * 32 * 960 * (2 * 960 + 2 * 320 + 3 * 2560)
    if "states" in inputs:
        return "Llama: logits", 2.0 * inputs["states"].size * 49_280
    if "pieces" in inputs:  # The last block gives only keys and values, but for one token.
        return "SigLIP: captions", _block_operations(64, blocks=11) + 2 * 64 * 2 * 768**2
    if "pixels" not in inputs:
        return "The small model", 0.0
    is_describer = inputs["pixels"].ndim == 3
    name, tokens = ("The vision tower", 1024) if is_describer else ("SigLIP: the photo", 196)
    return name, _block_operations(tokens)


def _seconds(work: Callable[[], Any]) -> float:
    began = time.process_time()
    work()
    return time.process_time() - began


def _peak() -> float:
    """Returns the operations a second of one matrix product in int8, at its best shape."""
    rates = []
    for rows, inputs, outputs in PEAK_SHAPES:
        layer = Dense(np.ones((outputs, inputs), np.float32).copy, None, "int8")
        with tempfile.NamedTemporaryFile() as file:
            specs = {"x": tf.TensorSpec([rows, inputs])}
            Path(file.name).write_bytes(quantizing.convert("a product", layer, layer, specs))
            run = functools.partial(LiteFunction(Path(file.name)), x=np.ones((rows, inputs), "f"))
            rates.append(2 * rows * inputs * outputs / min(_seconds(run) for _ in range(20)))
    return max(rates)


def print_stages(paths: Sequence[Path]) -> None:
    """Prints processor seconds a photo. Each network is set against the peak."""
    captioner, run = Captioner.load(edits=False, read_writing=False), LiteFunction.__call__
    captioner.caption(Image.open(paths[0]))  # It loads the networks.
    peak = _peak()
    seconds, operations = Counter[str](), Counter[str]()

    def timed(function: LiteFunction, **inputs: np.ndarray) -> dict[str, np.ndarray]:
        (name, count), began = _stage(inputs), time.process_time()
        outputs = run(function, **inputs)
        seconds[name] += time.process_time() - began  # type: ignore[assignment]
        operations[name] += count  # type: ignore[assignment]
        return outputs

    LiteFunction.__call__ = timed  # type: ignore[method-assign, assignment]
    total = _seconds(lambda: captioner.caption(map(Image.open, paths)))
    print(f"The peak is {peak / 1e9:.0f} billion operations a second.")
    for name, own in seconds.most_common():
        print(f"{name:<36}{own / len(paths):6.2f} s{operations[name] / own / peak:6.0%}")
    print(f"{'Python':<36}{(total - seconds.total()) / len(paths):6.2f} s")
    print(f"{'All':<36}{total / len(paths):6.2f} s")
