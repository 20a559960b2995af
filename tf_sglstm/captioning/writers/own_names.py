"""Puts the people, pet and place of a photo's own text into a finished sentence.

A name takes the place of the sentence's subject and of nothing else. Where it is not clear which
of those in the sentence it belongs to, the sentence stays as it is. A writer guesses "his" and
"her" from looks, so those are not said of someone who is named.
"""

import re
from collections.abc import Sequence

from tf_sglstm.captioning.people import MANY, ONE, without_pronouns
from tf_sglstm.concepts.bank import STATED_ABOVE, Mention
from tf_sglstm.concepts.evidence import Evidence
from tf_sglstm.concepts.phrases import FRAME
from tf_sglstm.guidance.photo_text import PhotoText
from tf_sglstm.guidance.roles import place_phrase, title_names
from tf_sglstm.text.wordnet import FUNCTION_WORDS

MOST_NAMES = 4
PETS = ("dog", "cat", "horse", "rabbit")
ADJECTIVES = rf"(?:(?!(?:{'|'.join(sorted(FUNCTION_WORDS))}) )[a-z-]+(?: and|,)? ){{0,3}}?"
ANYONE = re.compile(rf"\b(?:{ONE}|{MANY}|someone|another|others?)\b", re.IGNORECASE)
# A subject is whole where a verb or a preposition follows: not in "a baby goat" or "a man who".
ENDS = r"(?= (?:is|are|has|have|in|on|at|with|near|next|\w+ing|\w+s|sit|stand|play|pose|walk)\b)"
OPENING = re.compile(rf"(?i:an?|the|one) {ADJECTIVES}")
ONE_PERSON = re.compile(rf"{OPENING.pattern}{ONE}{ENDS}")
TWO_PEOPLE = re.compile(
    rf"(?:{OPENING.pattern}(?:{ONE} and (?:an? )?{ADJECTIVES}{ONE}|couple(?: of {MANY})?)"
    rf"|(?i:two) {ADJECTIVES}{MANY}){ENDS}"
)
GROUP = re.compile(
    rf"(?:{OPENING.pattern}(?:group|crowd) of|(?i:several|many)) {ADJECTIVES}{MANY}{ENDS}"
)


def with_own_names(caption: str, own: PhotoText, evidence: Evidence) -> str:
    """Returns the caption with each name of `own` that has a clear role in it."""
    caption = with_subject_named(caption, own, evidence)
    place = place_phrase(own)
    name = re.sub(r"^\w+ (?:the )?", "", place)
    is_said = re.search(rf"(?<!\w){re.escape(name)}(?!\w)", caption)
    return caption if not place or is_said else f"{caption.rstrip('.')} {place}."


def with_subject_named(caption: str, own: PhotoText, evidence: Evidence) -> str:
    """Like `with_own_names`, without the place."""
    frame = match[0] if (match := FRAME.match(caption)) else ""
    return frame + _named(caption[len(frame) :], own, evidence)


def listed(names: Sequence[str]) -> str:
    """Returns "Ida, Tom and Anna"."""
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _named(sentence: str, own: PhotoText, evidence: Evidence) -> str:
    people, animals = (evidence.bank.nouns_under(kind, sentence) for kind in ("person", "animal"))
    has_people = people or ANYONE.search(sentence)
    if has_people and own.people:
        return _with_people(sentence, own.people, people)
    # A title does not say whether its name is a person's or a pet's, so the photo must.
    if has_people and evidence.person > 0 and not (animals or _may_show_a_pet(evidence)):
        return _with_people(sentence, _names_in_title(own, evidence), people)
    is_alone = len(animals) == 1 and evidence.person <= 0 and not (has_people or own.people)
    pets = [noun for kind in PETS for noun in evidence.bank.nouns_under(kind, sentence)]
    if is_alone and pets and _is_subject(pets[0], sentence):
        names = _names_in_title(own, evidence)
        # A name of two words is likelier its owner's, or its breed's.
        if len(names) == 1 and " " not in names[0] and names[0] not in sentence:
            return f"{names[0]} the {sentence[pets[0].start :]}"
    return sentence


def _with_people(sentence: str, names: Sequence[str], nouns: Sequence[Mention]) -> str:
    """`nouns` are the sentence's words for people that the bank knows."""
    if not 0 < len(names) <= MOST_NAMES or any(name in sentence for name in names):
        return sentence
    if group := GROUP.match(sentence):
        return f"{group[0]}, including {listed(names)},{sentence[group.end() :]}"

    def is_everyone(end: int) -> bool:
        return not ANYONE.search(sentence, end) and all(noun.start < end for noun in nouns)

    subject = (ONE_PERSON if len(names) == 1 else TWO_PEOPLE).match(sentence)
    if subject and len(names) <= 2 and is_everyone(subject.end()):
        rest = sentence[subject.end() :]
        if len(names) == 2:  # "A couple is sitting" and "A couple sits" need a plural verb.
            rest = re.sub(r"^ is\b", " are", rest)
        is_ungrammatical = len(names) == 2 and re.match(r" \w+s\b", rest)
        return sentence if is_ungrammatical else listed(names) + without_pronouns(rest)
    if len(names) == len(nouns) == 1 and _is_subject(noun := nouns[0], sentence):
        role, rest = sentence[: noun.end], sentence[noun.end :]
        is_one = role.endswith(("er", "ist", "naut", "chef"))  # unlike a choir or a family
        if is_one and is_everyone(noun.end) and re.match(rf"{ENDS}|\.$", rest):
            comma = "" if rest == "." else ","
            return f"{listed(names)}, {role[0].lower()}{role[1:]}{comma}{without_pronouns(rest)}"
    return sentence


def _names_in_title(own: PhotoText, evidence: Evidence) -> list[str]:
    """None if one may be a thing's, as Caesar Salad is."""
    names = title_names(own)
    seen = (evidence.confidences[m.concept] for n in names for m in evidence.bank.mentions(n))
    return [] if max(seen, default=0) >= STATED_ABOVE else names


def _is_subject(noun: Mention, sentence: str) -> bool:
    return not noun.is_plural and bool(OPENING.fullmatch(sentence, 0, noun.start))


def _may_show_a_pet(evidence: Evidence) -> bool:
    kinds = (index for index in map(evidence.bank.find, PETS) if index is not None)
    return any(evidence.confidences[index] >= STATED_ABOVE for index in kinds)
