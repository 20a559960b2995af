"""Settings of the review app."""

from dataclasses import dataclass

from tf_sglstm.captioning.config import MAX_KEYWORDS
from tf_sglstm.options import Settings, option


@dataclass(frozen=True)
class ReviewSettings(Settings):
    """The review"""

    model_dir: str = option("", "The model. Default: the experiment's, the library's, or builtin.")
    fast: bool = option(False, "Write with the small model only, and not with the describer.")
    no_gender: bool = option(False, 'Say "person" and "child", not man, woman, boy or girl.')
    subject: str = option("", 'Exact words to put in the subject\'s place, such as "ohwx dog".')
    describer_weights: str = option("", "The describer's files on disk. Default: downloaded.")
    image_dir: str = option("", "Where the experiment's photos are, if they have moved.")
    encoder: str = option("", "The model's encoder, if that is a SavedModel.")
    encoder_weights: str = option("", "The encoder's weights on disk.")
    fit: bool = option(True, "With another encoder, run SigLIP too, for fit and for search.")
    names: str = option("", "Your own list of things and places to look for, one name a line.")
    keyword_list: str = option("", "Your own keywords, one a line, or a tree indented with tabs.")
    max_keywords: int = option(MAX_KEYWORDS, "Most keywords a photo.", low=0)
    read_writing: bool = option(True, "Read the text in the photos that seem to have some.")
    use_text: bool = option(False, "Let each photo's own text guide its caption.")
    exclude: tuple[str, ...] = option((), "Leave out the files and folders that match this glob.")
    ignore_verdict: bool = option(False, "Use a model although its experiment found it bad.")
    show_outside_photos: bool = option(False, "Show photos outside the photo folder.")
