"""Keeps captions from saying things of people that a photo cannot tell, or that could hurt them."""

import re
from collections.abc import Iterator, Mapping

from tf_sglstm.concepts.bank import Bank
from tf_sglstm.concepts.phrases import Span, replaced

ONE = "(?:man|woman|boy|girl|child|lady|person|baby|kid|toddler|guy|teenager)"
MANY = "(?:men|women|boys|girls|children|ladies|people|kids|guys|babies|teenagers)"
ANYONE = re.compile(rf"\b(?:{ONE}|{MANY}|someone|another|others?)\b", re.IGNORECASE)
# No score can tell what is indiscreet, so these are lists. A writer takes a child for an adult too
# often to allow swimwear or undress for adults.
PRIVATE = re.compile(
    r"""\b(?:
    (?:swim|bathing|diving)[ -]?(?:suit|wear|trunk|short|costume|brief)s? | (?:one|two)-piece
    | (?:bikini|speedo|maillot|bra|thong|corset|diaper)s? | trunks | briefs | boxers | napp(?:y|ies)
    | under(?:wear|pants) | panties | lingerie | naked | nude | undressed | bare(?:-\w+)?
    | (?:top|shirt)less | (?:no|without(?:\ an?|\ any)?)\ (?:shirt|clothes|clothing|pants|top)
    | (?:breast|chest|nipple|thigh|butt|buttock|stomach|torso|muscle|wrinkle|scar)s?
    | cleavage | belly | abs | physique | (?:\w+-)?skin(?:ned)? | complexion | acne | obese
    | overweight | chubby | plump | skinny | muscular | curvy | busty | sexy | bald(?:ing)? | dwarf
    | pregnan(?:t|cy) | disab(?:led|ility) | handicapped | autistic | blind | deaf | sick | ill
    | injur(?:ed|y) | wounded | amputee | prosthe\w+ | wheelchairs? | crutch(?:es)? | syndrome
    | bandage[sd]? | hospital(?:\ bed|\ room|\ gown)? | oxygen\ mask | cancer | homeless
    | (?:hijab|burqa|burka|niqab|abaya|turban|yarmulke|kippah|skullcap|cassock)s?
    | ethnicity | descent
    )\b""",
    re.IGNORECASE | re.VERBOSE,
)
# These are harmless of a thing, as in "a black dog" or "an Asian elephant".
OF_A_PERSON = re.compile(
    r"""\b(?:black|white|brown|dark|fat|thin|slim|slender|heavy(?:set)?|large|big|short|fit
    | attractive|beautiful|pretty|handsome|gorgeous|ugly|frail|african(?:[ -]american)?
    | (?:(?:east|south)\ )?asian|caucasian|hispanic|latin[ao]|arab|indian|chinese|japanese|korean
    | mexican|native\ american|middle[ -]eastern|indigenous|aboriginal|tribal|muslim|islamic
    | jewish|christian|catholic|orthodox|hindu|sikh|buddhist|amish|religious)\b""",
    re.IGNORECASE | re.VERBOSE,
)
AGES = r"(?:,? (?:young|old|older|elderly|little|middle-aged|teenage|male|female))*"
BY_RELIGION_OR_HEALTH = {
    "monk|nun|priest|rabbi|imam|pilgrim|patient": "person",
    "(?:monk|nun|priest|rabbi|imam|pilgrim|patient)s": "people",
}
TRADES = "(?:business|police|fire|fisher|camera|sales|sports|horse|crafts|work|gentle)?"
NEUTRAL = {
    r"(?:fe)?male(?= (?!(?:is|in|on|with|and|\w+ing)\b)\w)": "",
    f"{TRADES}(?:wo)?man|lady|guy|bride|groom|bridesmaid|cowboy|wife|husband|(?:fe)?male": "person",
    f"{TRADES}(?:wo)?men|ladies|guys|brides|grooms|bridesmaids|cowboys|(?:fe)?males": "people",
    "(?:school)?(?:boy|girl)|son|daughter": "child",
    "(?:school)?(?:boy|girl)s|sons|daughters": "children",
    "mother|father|mom|mum|dad": "parent",
    "grandmother|grandfather|grandma|grandpa": "grandparent",
    "brother|sister": "sibling",
    "brothers|sisters": "siblings",
    "actress": "actor",
    "waitress|waiter": "server",
    "ballerina": "dancer",
    "ballerinas": "dancers",
    "he|she": "the person",
    "himself|herself": "themselves",
    "[Aa] person and (?:a )?person": "two people",
    "[Aa] child and (?:a )?child": "two children",
}


def mentions_people(text: str, bank: Bank) -> bool:
    """True if the text has a word for a person."""
    return bool(ANYONE.search(text) or bank.nouns_under("person", text))


def indiscreet_words(text: str, bank: Bank) -> Iterator[Span]:
    """Yields the words on someone's body, race, religion, health or undress."""
    yield from (match.span() for match in PRIVATE.finditer(text))
    people = {noun.start for noun in bank.nouns_under("person", text)}
    people |= {match.start() for match in ANYONE.finditer(text)}
    for match in OF_A_PERSON.finditer(text):
        gap = re.match(rf"{AGES},? ", text[match.end() :])
        if gap and match.end() + gap.end() in people:
            yield match.span()


def without_roles(text: str) -> str:
    """Says "person" for a word that names someone by their religion or their health."""
    return _substituted(text, BY_RELIGION_OR_HEALTH)


def without_pronouns(text: str) -> str:
    """Says "them" and "their" for him, his and her."""
    as_object = r"him|her(?=[.,]|$| (?:in|on|at|and|with|that|is)\b)"
    return _substituted(text, {as_object: "them", "his|her": "their"})


def without_gender(text: str) -> str:
    """Says "person" and "child"."""
    return without_pronouns(_substituted(text, NEUTRAL))


def _substituted(text: str, replacements: Mapping[str, str]) -> str:
    """A capital counts only at a sentence's start, so that the Isle of Man keeps its name."""
    for words, others in replacements.items():
        pattern = rf"(?:(?:^|(?<=[.!?] ))(?i:{words})|(?<![\w-])(?:{words}))(?![\w-])"
        for match in reversed(list(re.finditer(pattern, text))):
            text = replaced(
                text, match.span(), others.capitalize() if match[0][0].isupper() else others
            )
    return text
