"""Every setting, in frozen dataclasses that check themselves. `bin` makes a flag of each field."""

import dataclasses
import math
from dataclasses import dataclass
from typing import Any

from tf_sglstm.errors import InputError

METRICS = ("Bleu_1", "Bleu_2", "Bleu_3", "Bleu_4", "METEOR", "ROUGE_L", "CIDEr")
FORMATS = tuple("auto coco karpathy token csv tsv xlsx json jsonl folder tf_mrnn".split())
SUBSETS = ("all", "short", "long", "half1", "half2", "few", "rest")
VECTORIZERS = tuple(
    f"{source}-{fusion}"
    for source in ("glove", "corpus", "embedding")
    for fusion in ("tfidf", "ave")
)
SIZES = {
    "small": {"emb_size": 256, "rnn_size": 512, "mm_size": 512},
    "paper": {"emb_size": 1024, "rnn_size": 2048, "mm_size": 2048},
}


def option(
    default: Any,
    about: str,
    low: float | None = None,
    high: float | None = None,
    choices: tuple[str, ...] = (),
) -> Any:
    """With no `high`, a number need only fit into 32 bits."""
    metadata = {"about": about, "low": low, "high": high, "choices": choices}
    return dataclasses.field(default=default, metadata=metadata)


@dataclass(frozen=True)
class Settings:
    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value, rules = getattr(self, field.name), field.metadata
            if isinstance(field.default, tuple):  # absl gives a list, and Python may give one word.
                value = (value,) if isinstance(value, str) else tuple(value)
                object.__setattr__(self, field.name, value)
            for item in value if isinstance(value, tuple) else [value]:
                if wanted := _wanted(item, **rules):
                    raise InputError(f"--{field.name} must be {wanted}, but is {item!r}.")


def _wanted(
    value: Any, about: str, low: float | None, high: float | None, choices: tuple[str, ...]
) -> str:
    """What the value should be, or nothing if it will do."""
    if choices and value not in choices:
        return "one of " + ", ".join(choices)
    largest = high or (2**31 - 1 if isinstance(value, int) else 1e38)
    if low is None or low <= value <= largest:
        return ""
    return f"{low} to {largest}" if high or value > largest else f"{low} or more"


@dataclass(frozen=True)
class ReadSettings(Settings):
    """Reading annotation files"""

    format: str = option("auto", "The files' format.", choices=FORMATS)
    encoding: str = option("utf-8", "The files' text encoding, such as cp1252 or utf-16.")
    image_column: str = option("", "The column that names the photo, if its name is unusual.")
    text_column: tuple[str, ...] = option((), "A column of text. Repeat for several.")
    allow_pickle: bool = option(False, "Read TF-mRNN's .npy lists. A pickle can run code.")


@dataclass(frozen=True)
class SourceSettings(Settings):
    """The collection"""

    annotations: tuple[str, ...] = option((), "A file or folder of text. Repeat to join several.")
    val_annotations: tuple[str, ...] = option((), "Annotations that are the validation split.")
    test_annotations: tuple[str, ...] = option((), "Annotations that are the test split.")
    image_dir: str = option("", "Where the photos are. Default: beside the annotations.")
    vf_dir: str = option("", "TF-mRNN's text feature files, used instead of an encoder.")
    vocab_path: str = option("", "A vocabulary file to use instead of building one.")
    features_from: str = option("", "Another data folder, whose features need no encoding again.")
    strict: bool = option(False, "Stop at a missing or broken photo instead of skipping it.")


@dataclass(frozen=True)
class TextSettings(Settings):
    """Text and splits"""

    clean: bool = option(True, "Remove links, notices, camera details, handles and advertising.")
    wordnet_filter: bool = option(True, "Keep rare words out unless WordNet knows them (English).")
    min_count: int = option(3, "Times a token must occur in training to be in the vocabulary.", 1)
    frequent_count: int = option(10, "A word in this many distinct texts needs no WordNet.", 1)
    short_below: int = option(10, "A description with fewer words than this is short.", 1)
    split_seed: int = option(0, "Seeds the splits that are not given.", 0, math.inf)
    val_size: int = option(0, "Validation photos to draw. 0: a tenth, up to 1,000.", 0)
    test_size: int = option(0, "Test photos to draw. 0: a tenth, up to 2,000.", 0)
    split_by_owner: bool = option(False, "Keep each owner's photos in one split.")


@dataclass(frozen=True)
class EncoderSettings(Settings):
    """The photo encoder"""

    encoder: str = option(
        "",
        "inception_v3, resnet50, dinov2-small, vgg16, a TF Hub handle or a SavedModel folder. "
        "Default: the model's own, or inception_v3 for new data.",
    )
    encoder_weights: str = option("", "The encoder's weights on disk, or 'random' for a trial.")
    image_size: int = option(224, "The input size of a Hub or SavedModel encoder.", 8, 2048)


@dataclass(frozen=True)
class ModelSettings(Settings):
    """The model"""

    model: str = option("mlstm", "The architecture.", choices=("mlstm", "sglstm", "mrnn", "nic"))
    emb_size: int = option(1024, "Width of the word embedding.", 1, 16384)
    rnn_size: int = option(2048, "Width of the recurrent layer.", 1, 16384)
    mm_size: int = option(2048, "Width of the multimodal layer.", 1, 16384)
    num_rnn_layers: int = option(1, "Stacked recurrent layers.", 1, 16)
    rnn_type: str = option("GRU", "mrnn's cell. The others use LSTM.", choices=("GRU", "LSTM"))
    multimodal_type: str = option("mrnn", "Where mrnn sees the photo.", choices=("mrnn", "init"))
    output_tanh: bool = option(True, "h = o * tanh(C), as TF-mRNN. Off: h = o * C, as printed.")
    tied_softmax: bool = option(True, "Reuse the embedding as the softmax's weights, as TF-mRNN.")
    standardize: bool = option(True, "Centre and scale photo features by the training set's.")
    keep_prob_emb: float = option(0.5, "Share kept by dropout on the embedding.", 0.01, 1)
    keep_prob_rnn: float = option(0.5, "Share kept by dropout on the recurrent layer.", 0.01, 1)
    keep_prob_mm: float = option(0.5, "Share kept by dropout on the multimodal layer.", 0.01, 1)
    init_scale: float = option(0.05, "Weights start uniform within this of zero.", 0)
    precision: str = option("float32", "Type of matrix products.", choices=("float32", "bfloat16"))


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
    verdicts: tuple[str, ...] = option((), "An sglstm-audit file to honour. Later ones overrule.")


@dataclass(frozen=True)
class TrainSettings(Settings):
    """Training"""

    optimizer: str = option("rms", "ori is SGD.", choices=("ori", "ada", "adam", "rms"))
    learning_rate: float = option(0.001, "The starting rate.", 0)
    lr_decay_keep: int = option(300_000, "Steps before the rate first falls.", 0)
    lr_decay_iter: int = option(10_000, "Steps between falls.", 1)
    lr_decay: float = option(0.85, "What each fall multiplies the rate by.", 0, 1)
    max_grad_norm: float = option(10.0, "The global gradient norm is clipped to this.", 1e-9)
    l2: float = option(0.0, "The paper's lambda, on the squared norm of the parameters.", 0)
    average_decay: float = option(0.998, "Keep a moving average of the weights. 0: off.", 0, 0.9999)
    batch_size: int = option(64, "Descriptions a step, over all replicas.", 1)
    buckets: tuple[int, ...] = option((30, 60), "Step counts that divide the length buckets.", 1)
    num_epoch: int = option(60, "Most passes over the data.", 1)
    max_steps: int = option(0, "Most steps. 0: no limit.", 0)
    patience: int = option(5, "Epochs to wait for a better score or perplexity. 0: no limit.", 0)
    select_by: str = option("CIDEr", "Picks the best epoch.", choices=("perplexity", *METRICS))
    max_val_photos: int = option(1000, "Validation photos used after each epoch.", 1)
    seed: int = option(0, "Seeds the weights, the data order and dropout.", 0)
    self_critical: bool = option(False, "Optimise CIDEr. Needs --pre_trained_model_path.")
    pre_trained_model_path: str = option("", "A model folder to start from.")
    fine_tune_factor: float = option(0.2, "Scales the rate when starting from a model.", 0)
    checkpoint_secs: float = option(300.0, "Also save within an epoch, this often.", 0)
    keep_checkpoints: int = option(2, "Recent checkpoints kept on disk.", 1)
    log_every: int = option(50, "Steps between progress reports.", 1)


@dataclass(frozen=True)
class GuideSettings(Settings):
    """Guidance"""

    guide_dir: str = option("", "The trained mLSTM that writes an sgLSTM's guiding text.")
    vectorizer: str = option("glove-tfidf", "Word vectors and their fusion.", choices=VECTORIZERS)
    word_vectors: tuple[str, ...] = option((), "A GloVe or word2vec file. table2 takes several.")


@dataclass(frozen=True)
class DecodeSettings(Settings):
    """Decoding (a model remembers those that it was trained with)"""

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


@dataclass(frozen=True)
class ConceptSettings(Settings):
    """Concept detection"""

    method: str = option("neivote", "The detector.", choices=("neivote", "hierse"))
    tags: str = option("", "An annotation file whose tags and owners are joined to the photos.")
    neighbours: int = option(0, "Voters a photo. 0: the square root of the tagged, up to 1,000.", 0)
    vote: str = option("relevance", "The authors' code, or plain.", choices=("relevance", "count"))
    concept_list: str = option("", "HierSE's concepts, one a line. Default: from the corpus.")
    concept_score: str = option(
        "mean",
        "How reranking joins a sentence's matches. mean is the paper's.",
        choices=("mean", "sum"),
    )
    num_concepts: int = option(20, "Concepts a photo.", 1)


@dataclass(frozen=True)
class AuditSettings(Settings):
    """The audit"""

    keep_above: float = option(0.5, "Keep a sentence this likely to be true.", 1e-6, 1 - 1e-6)


@dataclass(frozen=True)
class ExperimentSettings(Settings):
    """The experiment"""

    seeds: int = option(1, "Train each run with this many seeds, for a mean and a spread.", 1, 100)
    runs: tuple[str, ...] = option((), "Only these runs of the preset, comma-separated.")
    test_subset: str = option("all", "References to score on.", choices=("all", "short", "long"))
    metric: str = option("METEOR", "Chooses a vectorizer, and tunes reranking.", choices=METRICS)
    spice: bool = option(False, "Also compute SPICE. See BUILD.md.")
    members: int = option(3, "Models in the ensemble of robust and best.", 1, 100)
    critical_epochs: int = option(0, "Self-critical epochs for each of those models.", 0)
    original_schedules: bool = option(False, "Train mRNN and NIC by SGD, as their sources do.")
    gallery_size: int = option(300, "Test photos in the report.", 0)


@dataclass(frozen=True)
class CrawlSettings(Settings):
    """The crawl"""

    query: str = option("", "Words to find in titles, descriptions and tags.")
    licenses: tuple[str, ...] = option(
        (), "Flickr's licence numbers, comma-separated. Default: all."
    )
    min_upload_date: str = option("2004-01-01", "The first day, in UTC.")
    max_upload_date: str = option("", "The last day. Default: when the crawl began.")
    max_photos: int = option(0, "Stop after this many photos. 0: no limit.", 0)
    workers: int = option(8, "Downloads at once.", 1, 64)
    calls_per_hour: float = option(3400.0, "API calls an hour. Flickr allows a key 3,600.", 1)
    timeout: float = option(60.0, "Seconds that one whole reply may take.", 0.01)
    retries: int = option(5, "Further tries after a passing failure.", 0, 1000)
    backoff: float = option(2.0, "Seconds before the first retry. Each wait doubles.", 0)
    api_url: str = option("https://api.flickr.com/services/rest/", "The API's address.")
