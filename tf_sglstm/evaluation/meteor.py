"""pycocoevalcap's METEOR jar, kept running, and the corpus score from its counts."""

import atexit
import contextlib
import functools
import re
import subprocess
from collections.abc import Sequence
from pathlib import Path
from subprocess import PIPE

import numpy as np
from pycocoevalcap.meteor import meteor

from tf_sglstm.evaluation.tokenizer import JAVA

# METEOR 1.5's settings for English. The stages are exact, stem, synonym and paraphrase.
ALPHA, BETA, GAMMA, DELTA = 0.85, 0.2, 0.6, 0.75
STAGE_WEIGHTS = np.array([1.0, 0.6, 0.8, 0.6])


@functools.cache
def _process() -> subprocess.Popen[str]:
    """It takes seconds to load its paraphrases, so one process serves the whole run."""
    jar = Path(meteor.__file__).with_name(meteor.METEOR_JAR)
    # By itself it cannot find its paraphrases under a path that holds a space.
    options = ("-stdio", "-l", "en", "-norm", "-a", str(jar.parent / "data/paraphrase-en.gz"))
    command = [*JAVA, "-Xmx2G", "-jar", str(jar), "-", "-", *options]
    process = subprocess.Popen(
        command, stdin=PIPE, stdout=PIPE, stderr=PIPE, bufsize=1, encoding="utf-8", errors="replace"
    )
    atexit.register(process.kill)
    return process


def counts(candidate: str, references: Sequence[str]) -> list[float]:
    """The jar's 23 counts for one tokenized caption. They add up over a corpus."""
    process = _process()
    assert process.stdin and process.stdout and process.stderr
    with contextlib.suppress(BrokenPipeError):
        process.stdin.write(" ||| ".join(("SCORE", *references, candidate)) + "\n")
    reply = process.stdout.readline()
    if not re.fullmatch(r"([\d.E]+\s+){23}", reply):
        _process.cache_clear()
        process.kill()
        said = (re.findall(r".*(?:Error|Exception).*", reply + process.stderr.read()) or [""])[0]
        raise OSError(f"METEOR's Java process, which needs 2 GiB of memory, stopped. {said[:300]}")
    values = [float(value) for value in reply.split()]
    if values[:2] == values[21:] and values[20] == 1:
        values[20] = 0  # A complete match in one chunk has no fragmentation.
    return values


def score(totals: np.ndarray) -> np.ndarray:
    """METEOR from counts [..., 23]. Pairs of counts are the candidate's and the reference's."""
    lengths, function_words = totals[..., 0:2], totals[..., 2:4]
    stages = totals[..., 4:20].reshape(*totals.shape[:-1], 4, 2, 2)  # stage, content or not, side
    matched = np.einsum("...ijk,i,j->...k", stages, STAGE_WEIGHTS, [DELTA, 1 - DELTA])
    weighted = DELTA * (lengths - function_words) + (1 - DELTA) * function_words
    with np.errstate(divide="ignore", invalid="ignore"):
        precision, recall = np.moveaxis(matched / weighted, -1, 0)
        mean = precision * recall / (ALPHA * precision + (1 - ALPHA) * recall)
        fragmentation = totals[..., 20] / totals[..., 21:23].mean(-1)
        return np.nan_to_num(mean * (1 - GAMMA * fragmentation**BETA))
