"""Settings of a vision-language model that writes the captions."""

import re
from dataclasses import dataclass

from tf_sglstm.errors import InputError
from tf_sglstm.options import Settings, option


@dataclass(frozen=True)
class WriterSettings(Settings):
    """A vision-language model as the writer (any key goes in SGLSTM_WRITER_KEY)"""

    writer: str = option("", "An OpenAI-compatible server, such as http://localhost:11434/v1.")
    writer_model: str = option("", "The model's name on that server.")
    writer_below: float = option(
        1.0, "Send only photos whose fit is below this, and those that are mostly writing.", 0, 1
    )
    writer_style: str = option(
        "caption",
        "What the describer or a server writes.",
        choices=("caption", "alt_text", "title", "long"),
    )
    writer_language: str = option("English", "The language to write in. Only English has a fit.")
    writer_prompt: str = option("", "Your own request, in place of the style's.")
    writer_answers: int = option(3, "Most answers to choose among, for each photo.", 1, 20)
    writer_timeout: float = option(300.0, "Seconds to wait for one answer.", 0.1)

    def __post_init__(self) -> None:
        super().__post_init__()
        for_a_server = [name for name in self.changed() if name != "writer_style"]
        if for_a_server and not (self.writer and self.writer_model):
            missing = "--writer_model=NAME" if self.writer else "--writer=URL"
            raise InputError(f"--{for_a_server[0]} needs {missing}.")
        if self.writer and not re.fullmatch(r"https?://[^/@\s?#]+(/[^\s?#]*)?", self.writer):
            raise InputError(
                "--writer must be an address such as http://localhost:11434/v1, with no password "
                "or query. A key goes in the environment variable SGLSTM_WRITER_KEY."
            )
