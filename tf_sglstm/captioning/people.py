"""Keeps captions from saying things of people that a photo cannot tell, or that could hurt them.

No score can tell what is indiscreet, so these are lists of words.
"""

import re
from collections.abc import Iterator, Mapping, Sequence

from tf_sglstm.concepts.bank import Bank
from tf_sglstm.concepts.phrases import Span, is_within, places_of, replaced
from tf_sglstm.text.wordnet import FUNCTION_WORDS

ONE = "(?:man|woman|boy|girl|child|lady|person|baby|kid|toddler|guy|teen|teenager|infant|newborn)"
MANY = "(?:men|women|boys|girls|children|ladies|people|kids|guys|babies|teens|teenagers|toddlers)"
SOMEONE = re.compile(rf"\b(?:{ONE}|{MANY}|someone|he|she)\b", re.IGNORECASE)


def _any_of(words: str) -> re.Pattern[str]:
    """Matches the whole of a word with hyphens, such as "half-naked"."""
    return re.compile(rf"\b(?:\w+-)*(?:{words})(?:-\w+)*\b", re.IGNORECASE | re.VERBOSE)


# Never said: a writer often takes a child for an adult, and a name tells no age.
UNDRESS = _any_of(
    r"""(?:swim(?:ming)?|bathing)[ -]?(?:suit|wear|trunk|short|costume|brief|attire)s?
    | (?:one|two)[ -]piece(?!\ of) | (?:bikini|tankini|speedo|maillot|bra|thong|corset|diaper)s?
    | napp(?:y|ies) | under(?:wear|pants|garments?) | panties | lingerie | boxer\ shorts
    | (?:(?<=\bin\ )|(?<=wearing\ ))(?:(?!tree)\w+\ )?(?:trunks|briefs|boxers)
    | naked(?!\ mole) | nude | un(?:dress(?:ed|ing)|clothed) | (?:top|shirt)less
    | (?:no|without|not\ wearing)(?:\ an?|\ any)?\ (?:shirt|clothes|clothing|pants|top)(?:\ on)?
    | (?:shirt|clothes|pants|top)\ off"""
)
# Not said where there is a person.
BODY_OR_BELIEF = _any_of(
    r"""(?:breast|chest|nipple|thigh|butt|buttock|stomach|torso|muscle|wrinkle|scar)s? | bare
    | cleavage | belly | abs | physique | skin(?:ned)? | complexion | acne | fat | obese | slim
    | overweight | chubby | plump | skinny | slender | muscular | curvy | busty | sexy | dwarf
    | bald(?:ing)? | pregnan(?:t|cy) | disab(?:led|ility) | handicapped | autistic | blind | deaf
    | sick | ill | injur(?:ed|y) | wounded | amputee | prosthe\w+ | wheel\ ?chairs? | syndrome
    | crutch(?:es)? | bandage[sd]? | hospital(?:\ bed|\ room|\ gown)? | oxygen\ mask | cancer
    | (?:hijab|burqa|burka|niqab|abaya|turban|yarmulke|kippah|skullcap|cassock)s? | homeless
    | ethnicity | descent"""
)
# Not said of a person. They are harmless of a thing, as in "a black dog" or "an Asian elephant".
OF_A_PERSON = re.compile(
    r"""\b(?:black|white|brown|dark|thin|heavy(?:set)?|large|big|short|fit
    | attractive|beautiful|pretty|handsome|gorgeous|ugly|frail|african(?:[ -]american)?
    | (?:(?:east|south)\ )?asian|caucasian|hispanic|latin[ao]|arab|indian|chinese|japanese|korean
    | mexican|native\ american|middle[ -]eastern|indigenous|aboriginal|tribal|muslim|islamic
    | jewish|christian|catholic|orthodox|hindu|sikh|buddhist|amish|religious)\b""",
    re.IGNORECASE | re.VERBOSE,
)
ADJECTIVES = r"(?:,? (?:young|old|older|elderly|little|teenage|male|female|blonde?|[\w-]+ed))*"
BY_RELIGION_OR_HEALTH = {
    "monk|nun|priest|rabbi|imam|pilgrim|patient": "person",
    "(?:monk|nun|priest|rabbi|imam|pilgrim|patient)s": "people",
}
TRADES = "(?:business|police|fire|fisher|camera|sales|sports|horse|crafts|work|gentle)?"
NEUTRAL = {
    f"{TRADES}(?:wo)?man|lady|guy|bride|groom|bridesmaid|cowboy|(?:fe)?male": "person",
    f"{TRADES}(?:wo)?men|ladies|guys|brides|bridesmaids|cowboys|(?:fe)?males": "people",
    "(?:school)?(?:boy|girl)|son|daughter": "child",
    "(?:school)?(?:boy|girl)s|sons|daughters": "children",
    "mother|father|mom|mum|dad": "parent",
    "mothers|fathers": "parents",
    "grandmother|grandfather|grandma|grandpa": "grandparent",
    "wife|husband|girlfriend|boyfriend": "partner",
    "brother|sister": "sibling",
    "brothers|sisters": "siblings",
    "actress": "actor",
    "waitress|waiter": "server",
    "ballerina": "dancer",
    "ballerinas": "dancers",
    "[Aa] person and (?:a )?person": "two people",
    "[Aa] child and (?:a )?child": "two children",
}
PRONOUNS = {
    rf"him|her(?=[.,]|$| (?:{'|'.join(sorted(FUNCTION_WORDS - {'very', 'other'}))})\b)": "them",
    "his|her": "their",
    "himself|herself": "themselves",
}


def people_in(text: str, bank: Bank) -> list[Span]:
    """Returns the words for people. "Baby" is none in "a baby bear"."""
    listed = (match.span() for match in SOMEONE.finditer(text))
    nouns = {(noun.start, noun.end) for noun in bank.nouns_under("person", text)}
    return sorted(nouns | {span for span in listed if not _is_of_a_thing(span, text, bank)})


def indiscreet_words(text: str, bank: Bank, shows_people: bool) -> Iterator[Span]:
    """Yields the words on someone's body, race, religion, health or undress."""
    yield from (match.span() for match in UNDRESS.finditer(text))
    starts = {start for start, _ in people_in(text, bank)}
    for match in BODY_OR_BELIEF.finditer(text) if shows_people or starts else ():
        if not _is_in_a_longer_name(match.span(), text, bank):  # as in "bald eagle"
            yield match.span()
    for match in OF_A_PERSON.finditer(text):
        gap = re.match(rf"{ADJECTIVES},? ", text[match.end() :])
        if gap and match.end() + gap.end() in starts:
            yield match.span()


def without_roles(text: str, bank: Bank, names: Sequence[str]) -> str:
    """Says "person" for a word that names someone by their religion or their health."""
    return _substituted(text, BY_RELIGION_OR_HEALTH, bank, names)


def without_pronouns(text: str) -> str:
    """Says "them" and "their" for him, his and her."""
    return _substituted(text, PRONOUNS, None, ())


def without_gender(text: str, bank: Bank | None, names: Sequence[str]) -> str:
    """Says "person" and "child". `names` stay as they are."""
    qualifying = r"(?:fe)?male(?= (?!(?:is|in|on|with|and|\w+ing)\b)\w)"
    text = _substituted(text, {qualifying: "", "he|she": "the person"}, None, names)
    return without_pronouns(_substituted(text, NEUTRAL, bank, names))


def _substituted(
    text: str, replacements: Mapping[str, str], bank: Bank | None, names: Sequence[str]
) -> str:
    """A capital counts only at a sentence's start, so that the Isle of Man keeps its name."""
    for words, others in replacements.items():
        pattern = rf"(?:(?:^|(?<=[.!?] ))(?i:{words})|(?<![\w-])(?:{words}))(?![\w-])"
        named = [span for name in names for span in places_of(name, text)]
        for match in reversed(list(re.finditer(pattern, text))):
            is_thing = bank and _is_of_a_thing(match.span(), text, bank)
            if not (is_thing or is_within(match.span(), named)):
                cased = others.capitalize() if match[0][0].isupper() else others
                text = replaced(text, match.span(), cased)
    return text


def _is_in_a_longer_name(span: Span, text: str, bank: Bank) -> bool:
    mentions = [(each.start, each.end) for each in bank.mentions(text)]
    return span not in mentions and is_within(span, mentions)


def _is_of_a_thing(span: Span, text: str, bank: Bank) -> bool:
    """True if the word only qualifies a thing or an animal: "cowboy hat", "monk seal"."""
    animals = (noun.start for noun in bank.nouns_under("animal", text) if not noun.is_plural)
    persons = [(noun.start, noun.end) for noun in bank.nouns_under("person", text)]
    is_longer = _is_in_a_longer_name(span, text, bank) and not is_within(span, persons)
    return is_longer or span[1] + 1 in animals
