"""What WordNet is asked: whether a word is English, its lemma and its ancestors."""

import contextlib
import functools
import io
import re
import socket
import warnings
from importlib.resources import files
from typing import Any

from tf_sglstm.errors import InputError

COMMON_WORDS = frozenset((files("tf_sglstm.text") / "common_words.txt").read_text("ascii").split())
# WordNet has only nouns, verbs, adjectives and adverbs.
FUNCTION_WORDS = frozenset(
    """a an the this that these those my your his her its our their mine yours hers ours theirs
    i me you he him she it we us they them myself yourself himself herself itself ourselves
    yourselves themselves who whom whose which what whoever whatever whichever when where why how
    whenever wherever whereas whereby wherein and or but nor so yet if unless because although
    though while whilst whether since until till than as of in on at to for from by with without
    within into onto upon about above across after against along alongside amid amidst among
    amongst around atop before behind below beneath beside besides between beyond despite down
    during except inside near off out outside over past per through throughout toward towards under
    underneath unlike up versus via am is are was were be been being do does did have has had can
    cannot could may might must shall should will would ought not no all any both each either
    neither every few many more most much other others another several some such anybody anyone
    anything everybody everyone everything nobody none nothing somebody someone something else there
    here then very too also just oh hey wow""".split()
)


@functools.cache
def load() -> Any:
    import nltk
    from nltk.corpus import wordnet

    def present() -> bool:
        with contextlib.suppress(LookupError), warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about the multilingual part, which is not used
            return bool(wordnet.morphy("dogs"))
        return False

    said = io.StringIO()
    if not present():
        previous = socket.getdefaulttimeout()
        socket.setdefaulttimeout(20)
        try:
            nltk.download("wordnet", quiet=True, print_error_to=said)
        except (OSError, ValueError) as error:
            said.write(str(error))
        finally:
            socket.setdefaulttimeout(previous)
    if not present():
        message = " ".join(said.getvalue().replace("[nltk_data]", "").split()).rstrip(".")
        raise InputError(
            f"NLTK's WordNet is not installed and could not be downloaded. NLTK says: {message}. "
            "Or set NLTK_DATA to a folder that holds corpora/wordnet.zip. Preparing data can do "
            "without it: pass --nowordnet_filter."
        )
    return wordnet


@functools.lru_cache(maxsize=100_000)
def is_english(word: str) -> bool:
    """Known to WordNet in some inflection, a function word, or one of those stretched: soooo."""
    forms = {word, re.sub(r"(.)\1{2,}", r"\1", word), re.sub(r"(.)\1{2,}", r"\1\1", word)}
    return any(form in FUNCTION_WORDS or load().morphy(form) for form in forms)


@functools.lru_cache(maxsize=500_000)
def lemma(word: str) -> str:
    """The base form in most use: dogs is dog and running is run, but bed stays bed."""
    word = word.lower().removesuffix("'s")
    if word in FUNCTION_WORDS:
        return word
    wordnet = load()
    uses = {
        (form, part): sum(entry.count() for entry in wordnet.lemmas(form, part))
        for part in "nv"
        for form in wordnet._morphy(word, part)  # morphy() gives only the first
    }
    return str(max(uses, key=lambda key: (uses[key], -len(key[0])))[0]) if uses else word
