"""Settings of text and splits."""

import math
from dataclasses import dataclass

from tf_sglstm.options import Settings, option
from tf_sglstm.text.languages import names_english


@dataclass(frozen=True)
class TextSettings(Settings):
    """Text and splits"""

    language: str = option(
        "en",
        "The text's language, such as de or zh. With en, another is noticed. english insists.",
    )
    clean: bool = option(True, "Remove links, notices, camera details, handles and advertising.")
    wordnet_filter: bool = option(True, "Keep rare words out unless WordNet knows them (English).")
    min_count: int = option(3, "Times a token must occur in training to be in the vocabulary.", 1)
    frequent_count: int = option(10, "A word in this many distinct texts needs no WordNet.", 1)
    short_below: int = option(10, "A description with fewer words than this is short.", 1)
    split_seed: int = option(0, "Seeds the splits that are not given.", 0, math.inf)
    val_size: int = option(0, "Validation photos to draw. 0: a tenth, up to 1,000.", 0)
    test_size: int = option(0, "Test photos to draw. 0: a tenth, up to 2,000.", 0)
    split_by_owner: bool = option(False, "Keep each owner's photos in one split.")
    keep_albums: bool = option(False, "The same for owners and albums, where enough are known.")

    @property
    def filters_by_wordnet(self) -> bool:
        return self.wordnet_filter and names_english(self.language)
