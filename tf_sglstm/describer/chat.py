"""Asks the describer about a photo: to write, and how likely it finds a given answer."""

import functools
import itertools
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from tf_sglstm.describer.tree import ROOT, TokenTree

BEFORE_PHOTO = "<|im_start|>User:<fake_token_around_image><global-img>"
AFTER_PHOTO, END = "<fake_token_around_image>", "<end_of_utterance>"
# Left to itself it begins "In this image we can see". So it takes the likeliest of these.
FIRST_WORDS = ("A", "An", "Two", "Three", "Four", "Several")
# Not the full stop of an initial or of "St.", which stand in names.
SENTENCE_END = re.compile(r"""(?<!\b[A-Z])(?<!\b[A-Z][a-z])[.!?]["”]?(?=\s|$)""")
# The Llama's middle blocks tell best whether a phrase is true. Chosen by cross-validation.
PROBED_BLOCKS = range(12, 24, 2)


class Prompt(NamedTuple):
    """A request, and the words that the answer is made to begin with."""

    request: str
    opening: str = ""
    choice: int = 0  # 1 takes the second likeliest word after the first, for another wording


class Token(NamedTuple):
    """One token of an answer, as the describer judges it."""

    end: int  # its place in the answer's text
    log_probability: float
    entropy: float  # of all the tokens that could stand there
    values: np.ndarray | None = None  # its attention values in PROBED_BLOCKS, for the checker


class PhotoChat:
    """Every request is a first one: none sees another, or its answer."""

    def __init__(self, tree: TokenTree, pixels: np.ndarray) -> None:
        """Chats that share a tree can `write_together`."""
        self.tree, self._describer, self._pixels = tree, tree.describer, pixels

    @functools.cached_property
    def _photo(self) -> int:
        """Added on first use, so that the Llama reads each photo apart, with its own requests."""
        node = self.tree.add(ROOT, self._describer.encode(BEFORE_PHOTO))
        node = self.tree.add_embeddings(node, self._describer.see(self._pixels))
        return self.tree.add(node, self._describer.encode(AFTER_PHOTO))

    def begin(self, prompts: Sequence[Prompt]) -> list["Answer"]:
        """Returns each prompt's answer as far as its opening, or else its first word."""
        starts = [self._answer_to(prompt.request) for prompt in prompts]
        ids = [self._describer.encode(f" {word}")[0] for word in FIRST_WORDS]
        likeliest = self.tree.next_tokens(starts)[:, ids].argmax(1)
        return [
            Answer(self.tree, start, prompt, prompt.opening or FIRST_WORDS[word])
            for prompt, start, word in zip(prompts, starts, likeliest, strict=True)
        ]

    def write(self, prompts: Sequence[Prompt], most_tokens: int, most_sentences: int) -> list[str]:
        """Returns each answer with its opening."""
        write_together(answers := self.begin(prompts), most_tokens, most_sentences)
        return [answer.text for answer in answers]

    def tokens_of(self, answers: Sequence[tuple[str, str]]) -> list[list[Token]]:
        """Returns the tokens of each request's answer. Those that it wrote cost nothing more."""
        describer, tree = self._describer, self.tree
        all_ids = [describer.encode(f" {text}") for _, text in answers]
        all_nodes = [
            [tree.add(self._answer_to(request), ids[:count]) for count in range(len(ids))]
            for (request, _), ids in zip(answers, all_ids, strict=True)
        ]
        found = []
        for ids, nodes in zip(all_ids, all_nodes, strict=True):
            chances = tree.next_tokens(nodes)
            ends = [len(describer.decode(ids[: n + 1])) - 1 for n in range(len(ids))]
            entropies = -(np.exp(chances) * chances).sum(1)
            own = chances[np.arange(len(ids)), ids]
            values: Iterable[np.ndarray | None] = itertools.repeat(None)
            if describer.is_pinned and len(nodes) > 1:  # The Llama never reads the last token.
                values = [*tree.values_of(nodes[1:], PROBED_BLOCKS), None]
            found.append(list(map(Token, ends, own.tolist(), entropies.tolist(), values)))
        return found

    def _answer_to(self, request: str) -> int:
        """Returns the node after which the answer begins."""
        return self.tree.add(self._photo, self._describer.encode(f"{request}{END}\nAssistant:"))


class Answer:
    """An answer that grows by its likeliest token."""

    def __init__(self, tree: TokenTree, start: int, prompt: Prompt, opening: str) -> None:
        self.tree, self.prompt, self._start = tree, prompt, start
        self._ids = tree.describer.encode(f" {opening}")
        self._opening, self._given = tree.describer.decode(self._ids), len(self._ids)
        [self._end] = tree.describer.encode(END)

    @property
    def text(self) -> str:
        """All of it so far, with its opening."""
        return self.tree.describer.decode(self._ids).strip()

    def last_node(self) -> int:
        """Puts it into the tree, and returns where it ends."""
        return self.tree.add(self._start, self._ids)

    def extend(self, chances: np.ndarray) -> None:
        """Adds a token, by the log-probabilities of all."""
        if len(self._ids) == self._given:  # The first after the opening may not be the likeliest.
            for _ in range(self.prompt.choice):
                chances[chances.argmax()] = -np.inf
            while self.prompt.opening and self._lengthens_word(int(chances.argmax())):
                chances[chances.argmax()] = -np.inf
        self._ids.append(int(chances.argmax()))

    def is_finished(self, most_sentences: int) -> bool:
        """True if it has ended, or has that many sentences after its opening."""
        own = self.tree.describer.decode(self._ids).removeprefix(self._opening)
        return self._ids[-1] == self._end or len(SENTENCE_END.findall(own)) >= most_sentences

    def _lengthens_word(self, token: int) -> bool:
        return bool(re.match(r"[\w'’-]", self.tree.describer.decode([token])))


def write_together(answers: Sequence[Answer], most_tokens: int, most_sentences: int) -> None:
    """Finishes answers in one tree. A step reads all the weights, however few answers it serves."""
    for _ in range(most_tokens):
        if not answers:
            return
        found = answers[0].tree.next_tokens([answer.last_node() for answer in answers])
        for answer, chances in zip(answers, found, strict=True):
            answer.extend(chances)
        answers = [answer for answer in answers if not answer.is_finished(most_sentences)]
