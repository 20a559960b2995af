"""Simulates the text that comes with a photo: words that fit, words that do not, and names."""

import random
import re
from collections.abc import Sequence

from gensim.parsing.preprocessing import STOPWORDS

from tf_sglstm.guidance.own_text import COMMON_WORDS
from tf_sglstm.text import wordnet

SHARES = {"none": 0.30, "fitting": 0.28, "foreign": 0.20, "notice": 0.06, "name": 0.16}
PLACE_SHARE = 0.2  # of names. It is all of them for a photo of the outdoors with nobody to name.
NAME_TEXTS = (
    "{name}|{name}|{name}|{name}!|{name}, {age} today!|Happy birthday {name}|{name} again"
    "|Our {name}|Meet {name}|This is {name}.|{name} at {age}|{name}, {year}|My friend {name}"
    "|{name} on Sunday|Good morning, {name}|We love you {name}|{name} turns {age}|Little {name}"
).split("|")
PLACE_TEXTS = (
    "Trip to {name}|A day in {name}|Holiday in {name}, {year}|Taken in {name}|Visiting {name}"
    "|Seen in {name}.|Summer in {name}|Our week in {name}|Greetings from {name}|In {name}, {year}"
    "|{word} in {name}|{word} in {name}|{word} in {name}, {year}|Our {word} in {name}"
).split("|")
NOTICES = (
    "Photo by {name}|Copyright {year} {name}|© {name}. All rights reserved.|IMG_{year}|DSC{year}"
    "|Please do not use without permission|Follow me on {name}|Credit: {name}|Untitled|{year}"
    "|Thanks for your comments and faves!|Best viewed large|Shot with a {name} {age}00|Day {age}"
    "|What a great weekend|{name} Photography|Prints are for sale|I miss those days"
    "|{word}|{word}!|{word} {year}|{word} with friends|{word} at home|Our {word}"
).split("|")
PET = re.compile(r"^(?:An?|The) (?:[a-z]+ ){0,3}?(dog|puppy|cat|kitten|horse) ")
PERSON = re.compile(
    r"^(?:An?|The) (?:young |little |old |older |small )?(?:man|woman|boy|girl|child|lady|person) "
    r"(?=is |[a-z]+(?:ing|s) |in |on |with )"
)
OUTDOORS = re.compile(r"\b(?:street|beach|city|park|station|building|river|road|airport|tower)\b")


def content_words(text: str) -> list[str]:
    words = dict.fromkeys(re.findall(r"[a-z]+", text.lower()))
    return [word for word in words if word not in STOPWORDS and len(word) > 1]


def few_words(text: str, count: int, draw: random.Random) -> list[str]:
    words = content_words(text)
    return draw.sample(words, min(count, len(words)))


class TextSimulator:
    def __init__(self, captions: Sequence[str], names: Sequence[str], seed: int) -> None:
        self._captions, self._names, self._draw = captions, names, random.Random(seed)
        self._words = sorted(COMMON_WORDS)

    def __call__(self, caption: str, siblings: Sequence[str]) -> tuple[str, str]:
        """A target and its photo's text. `siblings` are the same photo's other captions."""
        draw = self._draw
        [kind] = draw.choices(list(SHARES), list(SHARES.values()))
        fitting = self._excerpt(draw.choice(siblings)) if siblings else ""
        foreign = self._excerpt(draw.choice(self._captions))
        if kind == "fitting":
            return caption, self._mixed(fitting, draw.choice([foreign, self._fill(NOTICES)]))
        if kind == "notice":
            return caption, self._fill(NOTICES)
        if kind == "name":
            target, text = self._named(caption)
            return target, self._mixed(text, draw.choice([fitting, self._fill(NOTICES)]))
        return caption, foreign if kind == "foreign" else ""

    def _excerpt(self, caption: str) -> str:
        """Like a description, a title or tags."""
        if self._draw.random() < 0.15:
            return caption
        words = few_words(caption, self._draw.randint(1, 5), self._draw)
        return self._draw.choice([" ", " ", ", "]).join(words)

    def _mixed(self, text: str, extra: str) -> str:
        parts = [text, extra] if self._draw.random() < 0.25 else [text]
        return " ".join(self._draw.sample(parts, len(parts))).strip()

    def _named(self, caption: str) -> tuple[str, str]:
        """The name goes into the caption only where the caption has something to give it to."""
        name = self._draw.choice(self._names)
        in_place = f"{caption[:-1]} in {name}.", self._fill(PLACE_TEXTS, name)
        if self._draw.random() < PLACE_SHARE:
            return in_place
        if pet := PET.match(caption):
            return f"{name} the {pet[1]} {caption[pet.end() :]}", self._fill(NAME_TEXTS, name)
        if person := PERSON.match(caption):
            return f"{name} {caption[person.end() :]}", self._fill(NAME_TEXTS, name)
        if OUTDOORS.search(caption):
            return in_place
        return caption, self._fill(NAME_TEXTS, name) if self._draw.random() < 0.3 else ""

    def _fill(self, templates: Sequence[str], name: str = "") -> str:
        draw = self._draw
        name = name or draw.choice(self._names)
        age, year = draw.randint(1, 15), draw.randint(1990, 2030)
        word = draw.choice(self._words)
        return draw.choice(templates).format(name=name, age=age, year=year, word=word)


def names_from_wordnet() -> list[str]:
    """Names of people and places, and foods and plants with a capital, as pets are called."""
    names = set[str]()
    for synset in wordnet.load().all_synsets("n"):
        if synset.instance_hypernyms() or synset.lexname() in ("noun.food", "noun.plant"):
            lemmas = [lemma.split("_") for lemma in synset.lemma_names()]
            names.update(words[0].capitalize() for words in lemmas)
            names.update(" ".join(w) for w in lemmas if len(w) == 2 and w[1].istitle())
    usable = (name for name in names if COMMON_WORDS.isdisjoint(name.lower().split()))
    return sorted(
        name for name in usable if re.fullmatch(r"[A-Z][a-z]{2,8}( [A-Z][a-z]{2,8})?", name)
    )
