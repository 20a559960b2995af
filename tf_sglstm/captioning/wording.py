"""The user's choice of words for finished captions: --no_gender and --subject."""

import dataclasses
import re
from collections.abc import Sequence

from tf_sglstm.captioning import people
from tf_sglstm.captioning.result import Caption
from tf_sglstm.concepts.bank import Bank, Mention
from tf_sglstm.concepts.phrases import COLOURS, FRAME, as_clause, phrases_of
from tf_sglstm.text.wordnet import FUNCTION_WORDS

ARTICLES = ("a", "an", "the", "one")


def reworded(
    found: Caption, no_gender: bool, subject: str, bank: Bank | None, names: Sequence[str]
) -> Caption:
    """Returns the caption with its candidates, doubtful phrases and keywords in those words."""
    guiding = (word for each in found.candidates for word in each.concepts or ())
    names = [*names, *(word for word in guiding if not word.islower())]

    def neutral(text: str) -> str:
        return people.without_gender(text, bank, names) if no_gender else text

    def worded(text: str) -> str:
        return with_subject(neutral(text), subject, bank) if subject else neutral(text)

    changed = found.reworded(worded)
    return dataclasses.replace(
        changed,
        doubtful=tuple(each for each in map(neutral, found.doubtful) if each in changed.caption),
        keywords=tuple(
            dict.fromkeys(neutral(k).lower() if k.islower() else k for k in found.keywords)
        ),
        subject=subject,
    )


def with_subject(text: str, subject: str, bank: Bank | None) -> str:
    """Puts exact words in the place of the noun that they stand for, with its adjectives.

    "ohwx dog" takes the first dog's place, and "ohwx" that of the first noun. Where there is no
    such noun, the words go before the sentence.
    """
    if re.search(rf"(?<!\w){re.escape(subject)}(?!\w)", text):
        return text
    if not (bank and (noun := _noun_for(subject, text, bank))):
        return f"{subject}, {as_clause(text)}"
    start = noun.start
    for word in reversed(list(re.finditer(r"\S+", text[:start]))):
        lower = word[0].lower()
        if lower in ARTICLES:  # In "Gerald the giraffe" the name goes too.
            is_named = re.fullmatch(r"(?:[A-Z]\w* )+", text[: word.start()]) and lower == "the"
            return ("" if is_named else text[: word.start()]) + subject + text[noun.end :]
        is_noun = any(each.end == word.end() and lower not in COLOURS for each in bank.nouns(text))
        if is_noun or (lower in FUNCTION_WORDS and lower != "and"):
            break
    return text[:start] + subject + text[noun.end :]


def _noun_for(subject: str, text: str, bank: Bank) -> Mention | None:
    start = frame.end() if (frame := FRAME.match(text)) else 0
    nouns = [noun for noun in bank.nouns(text) if noun.start >= start and not noun.is_plural]
    nouns = [
        noun for noun in nouns if not text.startswith(" of ", noun.end)
    ]  # "a couple of people"
    if not (named := bank.nouns(subject)):
        return next((noun for noun in nouns if noun.end <= phrases_of(text)[0][1]), None)
    line, person = bank.lineage(named[-1].concept), bank.find("person")
    wanted = person if person in line else line[0]  # A writer may call a woman a hiker.
    fitting = (n for n in nouns if wanted in bank.lineage(n.concept) or n.concept in line)
    return next(fitting, None)
