"""The models, by the name that --model takes. Listing them imports no TensorFlow."""

from typing import NamedTuple

GUIDE_VECTOR = "guide_vector"  # [photos, width]: the paper's T, which such a model needs
GUIDE_TOKENS = "guide_tokens"  # [photos, steps]: a guiding text, if there is one


class ModelEntry(NamedTuple):
    builder: str  # the module and the name of what makes it from its settings and shapes
    guide_input: str = ""


MODELS = {
    "mlstm": ModelEntry("tf_sglstm.models.architectures:MLSTM"),
    "sglstm": ModelEntry("tf_sglstm.models.architectures:SgLSTM", GUIDE_VECTOR),
    "mrnn": ModelEntry("tf_sglstm.models.architectures:make_mrnn"),
    "nic": ModelEntry("tf_sglstm.models.architectures:NIC"),
    "transformer": ModelEntry("tf_sglstm.models.transformer:Transformer", GUIDE_TOKENS),
}
