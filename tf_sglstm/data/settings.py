"""Settings that choose training pairs."""

from dataclasses import dataclass

from tf_sglstm.options import FILE, Settings, option

SUBSETS = ("all", "short", "long", "half1", "half2", "few", "rest")


@dataclass(frozen=True)
class PairSettings(Settings):
    """Which pairs to train on"""

    subset: str = option(
        "all",
        "By length (short, long), a random half, or --small_set photos (few) and the rest.",
        choices=SUBSETS,
    )
    small_set: int = option(1600, "Photos in the subset 'few'.", 1)
    max_num_steps: int = option(100, "Longer texts are cut, at a sentence's end if possible.", 2)
    verdicts: tuple[str, ...] = option(
        (), "An sglstm-audit file to honour. Later ones overrule.", affects=FILE
    )
