"""Asks the describer about one photo: to write, and how likely it finds a given answer."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tf_sglstm.describer.model import Describer
from tf_sglstm.describer.tree import ROOT, TokenTree

BEFORE_PHOTO = "<|im_start|>User:<fake_token_around_image><global-img>"
AFTER_PHOTO, END = "<fake_token_around_image>", "<end_of_utterance>"
# Left to itself it begins "In this image we can see". So it takes the likeliest of these.
FIRST_WORDS = ("A", "An", "Two", "Three", "Four", "Several")
# Not the full stop of an initial or of "St.", which stand in names.
SENTENCE_END = re.compile(r"""(?<!\b[A-Z])(?<!\b[A-Z][a-z])[.!?]["”]?(?=\s|$)""")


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


class PhotoChat:
    """Every request is a first one: none sees another, or its answer."""

    def __init__(self, describer: Describer, photo_tokens: np.ndarray) -> None:
        self._describer, self._tree = describer, TokenTree(describer)
        node = self._tree.add(ROOT, describer.encode(BEFORE_PHOTO))
        node = self._tree.add_embeddings(node, photo_tokens)
        self._photo = self._tree.add(node, describer.encode(AFTER_PHOTO))

    def write(self, prompts: Sequence[Prompt], most_tokens: int, most_sentences: int) -> list[str]:
        """Returns each answer with its opening. They grow together, by the likeliest token."""
        describer, tree = self._describer, self._tree
        starts = [self._answer_to(prompt.request) for prompt in prompts]
        answers = [
            describer.encode(f" {prompt.opening or self._first_word(start)}")
            for prompt, start in zip(prompts, starts, strict=True)
        ]
        given = [describer.decode(answer) for answer in answers]
        [end], writing = describer.encode(END), list(range(len(prompts)))
        for step in range(most_tokens):
            nodes = [tree.add(starts[row], answers[row]) for row in writing]
            for row, chances in zip(list(writing), tree.next_tokens(nodes), strict=True):
                is_detour = step == 0 and prompts[row].choice
                token = np.argsort(-chances)[prompts[row].choice] if is_detour else chances.argmax()
                if step == 0 and prompts[row].opening:
                    token = self._new_word(chances)
                answers[row].append(int(token))
                own = describer.decode(answers[row]).removeprefix(given[row])
                if token == end or len(SENTENCE_END.findall(own)) >= most_sentences:
                    writing.remove(row)
            if not writing:
                break
        return [describer.decode(answer).strip() for answer in answers]

    def tokens_of(self, answers: Sequence[tuple[str, str]]) -> list[list[Token]]:
        """Returns the tokens of each request's answer. Those that it wrote cost nothing more."""
        describer, tree = self._describer, self._tree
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
            found.append(list(map(Token, ends, own.tolist(), entropies.tolist())))
        return found

    def odds_of_yes(self, questions: Sequence[str]) -> np.ndarray:
        """Returns for each question the log-odds of "Yes" against "No"."""
        chances = self._tree.next_tokens([self._answer_to(question) for question in questions])
        yes, no = (self._describer.encode(word)[0] for word in (" Yes", " No"))
        return chances[:, yes] - chances[:, no]

    def _answer_to(self, request: str) -> int:
        """Returns the node after which the answer begins."""
        return self._tree.add(self._photo, self._describer.encode(f"{request}{END}\nAssistant:"))

    def _first_word(self, start: int) -> str:
        [chances] = self._tree.next_tokens([start])
        return max(FIRST_WORDS, key=lambda word: chances[self._describer.encode(f" {word}")[0]])

    def _new_word(self, chances: np.ndarray) -> int:
        """Returns the likeliest token that does not lengthen the word before it."""
        tokens = map(int, np.argsort(-chances))
        return next(t for t in tokens if not re.match(r"[\w'’-]", self._describer.decode([t])))
