"""Settings of a model."""

from dataclasses import dataclass

from tf_sglstm.errors import InputError
from tf_sglstm.models.registry import MODELS
from tf_sglstm.options import Settings, option
from tf_sglstm.text.tokenizers import TOKENIZERS

SIZES = {
    "small": {"emb_size": 256, "rnn_size": 512, "mm_size": 512},
    "paper": {"emb_size": 1024, "rnn_size": 2048, "mm_size": 2048},
}


@dataclass(frozen=True)
class ModelSettings(Settings):
    """The model"""

    model: str = option("mlstm", "The architecture.", choices=tuple(MODELS))
    tokenizer: str = option(
        "word", "Lower-case words, or subwords that keep case.", choices=tuple(TOKENIZERS)
    )
    num_subwords: int = option(4000, "Most subwords to learn.", 1, 1_000_000)
    use_text: bool = option(False, "Guide the model by each photo's own title, tags or text.")
    emb_size: int = option(1024, "Width of the embedding, and of the Transformer.", 1, 16384)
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
    num_blocks: int = option(3, "The Transformer's blocks.", 1, 64)
    num_heads: int = option(4, "The Transformer's attention heads.", 1, 256)
    keep_prob_blocks: float = option(0.9, "Share kept by dropout in the Transformer.", 0.01, 1)
    init_scale: float = option(0.05, "Weights start uniform within this of zero.", 0)
    precision: str = option("float32", "Dtype of the products.", choices=("float32", "bfloat16"))

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.model == "transformer" and self.emb_size % self.num_heads:
            raise InputError(
                f"--emb_size={self.emb_size} must be a multiple of --num_heads={self.num_heads}."
            )
