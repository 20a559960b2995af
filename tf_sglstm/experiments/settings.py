"""Settings of an experiment."""

from dataclasses import dataclass

from tf_sglstm.evaluation.settings import METRICS
from tf_sglstm.options import Settings, option


@dataclass(frozen=True)
class ExperimentSettings(Settings):
    """The experiment"""

    seeds: int = option(1, "Train each run with this many seeds, for a mean and a spread.", 1, 100)
    runs: tuple[str, ...] = option((), "Only these runs of the preset, comma-separated.")
    test_subset: str = option("all", "References to score on.", choices=("all", "short", "long"))
    metric: str = option("METEOR", "Chooses a vectorizer, and tunes reranking.", choices=METRICS)
    tune_decoding: bool = option(False, "Choose each run's decoding by validation CIDEr.")
    true_captions: str = option("", "A file of true captions, for the guidance preset's ceiling.")
    spice: bool = option(False, "Also compute SPICE. See BUILD.md.")
    from_scratch: bool = option(True, "Do not continue the built-in model. robust turns it off.")
    demo: bool = option(False, "Without --annotations, draw pictures and make up their text.")
    members: int = option(3, "Models in the ensemble of robust and best.", 1, 100)
    critical_epochs: int = option(0, "Self-critical epochs for each of those models.", 0)
    original_schedules: bool = option(False, "Train mRNN and NIC by SGD, as their sources do.")
    built_in: bool = option(True, "Weigh each model against the built-in one, for its verdict.")
    fast: bool = option(False, "Leave the describer out: an adapted model always writes itself.")
    describer_weights: str = option("", "The describer's files on disk. Default: downloaded.")
    show_outside_photos: bool = option(False, "Let pages show photos outside the photo folder.")
    gallery_size: int = option(300, "Test photos in the report.", 0)
