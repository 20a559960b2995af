"""Takes out of a writer's sentence what no caption may say, however likely it is to be true."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from tf_sglstm.captioning import people
from tf_sglstm.concepts import phrases
from tf_sglstm.concepts.bank import Bank
from tf_sglstm.concepts.phrases import Span, is_within, places_of
from tf_sglstm.text.proper_names import is_in_dictionary
from tf_sglstm.text.tokens import folded

STUTTER = re.compile(r"\b([\w-]+)(?: (?:and )?\1\b)+(?![\w-])", re.IGNORECASE)
# A quotation, a number, what a sign says, or words with capitals. "TV" and "T-shirt" are no names.
WRITING_OR_NAME = re.compile(
    r"""["“][^"”]*(?:["”]|$)|(?<!\w)['‘][^'’]+['’](?!\w)|[$€£#]?\b\w*\d(?:[\w%]|[.,:/-]\w)*"""
    r"""|(?:(?<=says )|(?<=reads )(?!an? |the ))[a-z][^,."]*"""
    r"|(?<![\w'’-])(?!TV\b|[A-Z]-)(?:[A-ZÀ-Þ][\w'’&-]*(?:\.(?= [A-Z]))?(?: (?=[A-ZÀ-Þ]))?)+"
)
FEASTS = ("christmas", "easter", "halloween")  # These tell what a decoration is, and name nobody.
# A writer's remarks on the picture as such, which say nothing of what it shows.
OF_THE_PICTURE = re.compile(
    r"\b(?:in|at|on) (?:the \w+(?: \w+)? of )?(?:the|this) (?:image|picture|photo|frame)"
    r"(?=[.,]|$| (?:is|are|and|with)\b)"
)


@dataclass(frozen=True)
class Limits:
    """What one photo's captions may say."""

    bank: Bank
    given: Sequence[str] = ()  # words of the user's, and names with evidence. These always stay.
    banned: Sequence[str] = ()
    shows_people: bool = False  # even if the sentence has no word for one
    # Reads the photo's writing. With none, a writer's quotations and names are trusted.
    read_writing: Callable[[], str] | None = None

    def repaired(self, sentence: str) -> str:
        """Returns what may be said of the sentence, or "" if its first phrase may not."""
        text = self._without_stutter(people.without_roles(sentence, self.bank, self.given))
        while text and (fault := max(self._faults(text), default=None)):
            if _is_aside(text, fault):
                text = text[: fault[0]].removesuffix(", ") + text[fault[1] :]
            elif self._is_modifier(text, fault):
                text = phrases.replaced(text, fault, "")
            else:
                text = phrases.without_phrase(text, fault)
        return text

    def _without_stutter(self, text: str) -> str:
        def once(match: re.Match[str]) -> str:
            return match[0] if self._is_given(match[0]) else match[1]  # as in Bora Bora

        return STUTTER.sub(once, text)

    def _faults(self, text: str) -> Iterator[Span]:
        found = [match.span() for match in OF_THE_PICTURE.finditer(text)]
        found += people.indiscreet_words(text, self.bank, self.shows_people)
        found += self._guesses(text)
        given = [span for words in self.given for span in places_of(words, text)]
        yield from (span for span in found if not is_within(span, given))
        yield from (span for word in self.banned for span in places_of(word, text))

    def _guesses(self, text: str) -> Iterator[Span]:
        """Yields the quotations, numbers and names that were neither given nor read."""
        bank = self.bank  # Some things have a capital: a Ferris wheel.
        things = [(m.start, m.end) for m in bank.mentions(text) if not bank.is_proper[m.concept]]
        # An ordinary word has a capital where it opens a sentence.
        first = re.match(r"[A-Za-z-]*", text)
        start = first.end() if first and is_in_dictionary(first[0]) else 0
        for match in WRITING_OR_NAME.finditer(text, start) if self.read_writing else ():
            is_thing = match[0][0].isalpha() and is_within(match.span(), things)
            is_thing |= match[0].lower().partition("-")[0] in FEASTS
            if not (is_thing or self._is_given(match[0]) or self.is_read(match[0])):
                yield match.span()

    def _is_given(self, words: str) -> bool:
        return any(places_of(words, given) for given in self.given)

    def is_read(self, words: str) -> bool:
        """True if the text reader saw each word whole: "3" is not read in "32"."""
        assert self.read_writing
        seen = set(re.findall(r"\w+", folded(self.read_writing())))
        wanted = re.findall(r"\w+", folded(words))
        return bool(wanted) and (seen.issuperset(wanted) or "".join(wanted) in seen)

    def _is_modifier(self, text: str, span: Span) -> bool:
        """True if the words only qualify a noun that follows, as in "a slim young man"."""
        start, end = span
        own = max(phrase for phrase in phrases.phrases_of(text) if phrase[0] <= start)
        if not (rest := re.match(rf"{people.ADJECTIVES},? (\w+)", text[end : own[1]])):
            return False
        if own[0] == 0:  # The first phrase has no verb of its own to mistake for a noun.
            return not phrases.is_loose_end(rest[1])
        nouns = {mention.start for mention in self.bank.mentions(text)}
        is_garment = start in nouns and text[start:end].islower()  # as in "a bikini top"
        return end + rest.start(1) in nouns and not is_garment


def _is_aside(text: str, span: Span) -> bool:
    """True if commas set the words apart, as in "Machu Picchu, Peru, at dawn"."""
    before = re.search(r"(\w+), $", text[: span[0]])
    is_closed = text[span[1] :].startswith((",", "."))
    return bool(before and is_closed and not phrases.is_loose_end(before[1]))
