"""Which model captions, and how."""

import dataclasses
import os
from dataclasses import dataclass
from pathlib import Path

from tf_sglstm.captioning.writers.settings import WriterSettings
from tf_sglstm.encoders.settings import EncoderSettings
from tf_sglstm.errors import InputError

MAX_KEYWORDS = 12


@dataclass(frozen=True)
class CaptionerConfig:
    """All that a process needs to caption photos as another would."""

    model_dir: Path
    encoder: EncoderSettings = EncoderSettings()
    writer: WriterSettings = WriterSettings()
    runtime: str = ""  # By default LiteRT, where the encoder runs in it anyway.
    precision: str = "float32"
    rerank: bool = True
    with_fit: bool = True  # A caller that shows none saves a third of some models' time.
    ignore_verdict: bool = False
    names: str = ""
    keyword_list: str = ""
    max_keywords: int = MAX_KEYWORDS
    read_writing: bool = True
    data_dir: str = ""
    fast: bool | None = None  # False asks for the describer. None leaves it to the model folder.
    describer_weights: str = ""
    no_gender: bool = False
    subject: str = ""

    def __post_init__(self) -> None:
        if type(self.max_keywords) is not int or self.max_keywords < 0:
            raise InputError(
                f"--max_keywords must be a whole number from 0 up, but is {self.max_keywords!r}."
            )

    def with_absolute_paths(self) -> "CaptionerConfig":
        """Returns a copy for a worker, which may run in another folder."""
        return dataclasses.replace(
            self,
            model_dir=self.model_dir.absolute(),
            encoder=self.encoder.with_absolute_paths(),
            describer_weights=self.describer_weights and os.path.abspath(self.describer_weights),
            names=self.names and os.path.abspath(self.names),
            keyword_list=self.keyword_list and os.path.abspath(self.keyword_list),
            data_dir=self.data_dir and os.path.abspath(self.data_dir),
        )
