"""Tokenizes captions for scoring, as the COCO evaluation does."""

import functools
import re
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from pycocoevalcap.tokenizer import ptbtokenizer

from tf_sglstm.text.tokens import sentences

PUNCTUATION = frozenset(ptbtokenizer.PUNCTUATIONS)
BRACKETS = dict(zip("()[]{}", ("-lrb-", "-rrb-", "-lsb-", "-rsb-", "-lcb-", "-rcb-"), strict=True))
# Java would otherwise take its decimal mark and its encoding from the user's locale.
JAVA = ("java", "-Duser.language=en", "-Duser.country=US", "-Dfile.encoding=UTF-8")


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
