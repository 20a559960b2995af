"""pycocoevalcap's two Java programs: the tokenizer of the COCO evaluation, and METEOR."""

import atexit
import contextlib
import functools
import re
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path
from subprocess import PIPE

import numpy as np
from pycocoevalcap.meteor import meteor
from pycocoevalcap.tokenizer import ptbtokenizer

from tf_sglstm.text.tokens import sentences

PUNCTUATION = frozenset(ptbtokenizer.PUNCTUATIONS)
BRACKETS = dict(zip("()[]{}", ("-lrb-", "-rrb-", "-lsb-", "-rsb-", "-lcb-", "-rcb-"), strict=True))
# Java would otherwise take its decimal mark and its encoding from the user's locale.
JAVA = ("java", "-Duser.language=en", "-Duser.country=US", "-Dfile.encoding=UTF-8")
# METEOR 1.5's settings for English. The stages are exact, stem, synonym and paraphrase.
ALPHA, BETA, GAMMA, DELTA = 0.85, 0.2, 0.6, 0.75
STAGE_WEIGHTS = np.array([1.0, 0.6, 0.8, 0.6])


def java_works() -> bool:
    return _answers(shutil.which("java"))


@functools.cache
def _answers(java: str | None) -> bool:
    """macOS has a `java` that only says to install Java."""
    return (
        bool(java) and not subprocess.run([str(java), "-version"], capture_output=True).returncode
    )


def java_version() -> int:
    """The major one: 8 for "1.8.0", and 17 for "17.0.2". 0 if Java does not say."""
    said = subprocess.run(["java", "-version"], capture_output=True, text=True).stderr
    found = re.search(r'version "(?:1\.)?(\d+)', said)
    return int(found[1]) if found else 0


def tokenize_all(texts: Sequence[str], java: bool = True) -> list[str]:
    """Lower-cased, without punctuation: by Stanford's tokenizer, or else NLTK's version of it."""
    # A line break or ||| would shift every later caption against its photo.
    lines = [" ".join(re.sub(r"\|{2,}|[\x00-\x1f]", " ", text).split()) for text in texts]
    tokens = _stanford(lines) if java and java_works() else map(_treebank, lines)
    return [" ".join(word for word in words if word not in PUNCTUATION) for words in tokens]


def _stanford(lines: list[str]) -> list[list[str]]:
    """pycocoevalcap's jar, fed through a pipe: its own wrapper writes into the install folder."""
    jar = Path(ptbtokenizer.__file__).with_name(ptbtokenizer.STANFORD_CORENLP_3_4_1_JAR)
    tokenizer = ("edu.stanford.nlp.process.PTBTokenizer", "-preserveLines", "-lowerCase")
    text = "".join(f"{line} .\n" if not line else f"{line}\n" for line in lines)
    done = subprocess.run(
        [*JAVA, "-cp", str(jar), *tokenizer],
        input=text.encode(errors="replace"),
        capture_output=True,
    )
    output = done.stdout.decode().removesuffix("\n").split("\n")
    if done.returncode or len(output) != max(1, len(lines)):
        raise OSError(f"Java's PTB tokenizer failed: {done.stderr.decode(errors='replace')[-300:]}")
    return [line.split() for line in output[: len(lines)]]


@functools.lru_cache(maxsize=50_000)
def _treebank(line: str) -> list[str]:
    from nltk.tokenize import NLTKWordTokenizer

    split = NLTKWordTokenizer().tokenize
    return [BRACKETS.get(word, word) for part in sentences(line.lower()) for word in split(part)]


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


def meteor_counts(candidate: str, references: Sequence[str]) -> list[float]:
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


def meteor_score(totals: np.ndarray) -> np.ndarray:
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
