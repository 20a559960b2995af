"""The one error that commands show without a traceback."""

import re


class InputError(ValueError):
    """Something the user can fix. The message names the file, the place and the cause."""


def first_line(error: BaseException) -> str:
    """A library's error, short enough to quote, and without TensorFlow's node names."""
    lines = re.sub(r"\{\{\w*node .*?\}\} ?", "", str(error)).strip().splitlines()
    return lines[0][:300] if lines else type(error).__name__


def shown(value: object, longest: int = 200) -> str:
    """A user's value, short enough to quote."""
    text = str(value)
    return text if len(text) <= longest else f"{text[:longest]}..."
