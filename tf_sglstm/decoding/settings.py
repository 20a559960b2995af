"""Settings of decoding."""

from dataclasses import dataclass

from tf_sglstm.errors import InputError
from tf_sglstm.options import DECODING, Settings, option

NEVER = -1e9  # the score of what a caption may not hold


@dataclass(frozen=True)
class DecodeSettings(Settings):
    """Decoding (a model remembers those that it was trained with)"""

    AFFECTS = DECODING

    beam_size: int = option(3, "Beams a photo. At least --n_best are used.", 1, 1000)
    n_best: int = option(1, "Candidates to return for each photo.", 1, 1000)
    min_length: int = option(1, "Fewest tokens in a caption.", 1, 1000)
    max_length: int = option(50, "Most tokens in a caption.", 1, 1000)
    length_penalty: float = option(0.0, "Rank by log-likelihood / length ** this.", 0, 10)
    no_repeat_ngram: int = option(0, "No run of this many tokens occurs twice. 0: off.", 0, 100)
    banned_words: tuple[str, ...] = option((), "Words never to write, comma-separated.")
    opening: str = option("", "Words that every caption starts with.")
    diversity: float = option(0.0, "Penalty on a beam's second, third... choice of word.", 0)
    sample: bool = option(False, "Draw captions at random instead of searching.")
    temperature: float = option(1.0, "Divides the logits when sampling.", 0.01)
    top_k: int = option(0, "Sample among this many best words. 0: all.", 0)
    top_p: float = option(1.0, "Sample among the best words that hold this probability.", 1e-6, 1)
    seed: int = option(0, "Seeds sampling.", 0)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.min_length > self.max_length:
            raise InputError(
                f"--min_length={self.min_length} is above --max_length={self.max_length}."
            )
