"""What each --writer_style asks for."""

import re
from typing import NamedTuple

from tf_sglstm.concepts.phrases import phrases_of

TITLE_WORDS = range(3, 9)


class Style(NamedTuple):
    """A large model on a server can follow a request that the describer cannot."""

    server_request: str
    describer_request: str
    most_tokens: int
    most_sentences: int


ONE_SENTENCE = "Provide a one-sentence caption for the provided image."
SHORT_CAPTION = "Write a short caption for this image."
STYLES = {
    "caption": Style(ONE_SENTENCE, SHORT_CAPTION, 60, 1),
    "alt_text": Style(
        "Write alt text for this image, in one or two plain sentences.",
        "Write alt text for this image, in two plain sentences.",
        90,
        2,
    ),
    "title": Style(
        "Give this image a title of at most six words. Answer with the title alone.",
        SHORT_CAPTION,  # It makes titles up, so the caption is shortened instead.
        30,
        1,
    ),
    "long": Style(
        "Describe this image in three to five sentences. Say only what is visible.",
        "Describe this image in detail: the setting, the light, the colors, the clothes and the "
        "framing.",
        300,
        5,
    ),
}


def as_title(caption: str) -> str:
    """Returns its first phrases, without the first article, "is" and the full stop."""
    forms = [
        re.sub(r"^(?:An?|The) (?=[^A-Z])| (?:is|are)(?= )", "", caption[:end])
        for _, end in phrases_of(caption)
    ]
    telling = [form for form in forms if len(form.split()) >= TITLE_WORDS.start] or forms[-1:]
    title = max((f for f in telling if len(f.split()) in TITLE_WORDS), key=len, default=telling[0])
    return title[0].upper() + title[1:]
