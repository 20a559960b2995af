"""The captioners: mLSTM and sgLSTM (Xian and Tian), mRNN (TF-mRNN) and NIC (Li and Jin's)."""

import tensorflow as tf

from tf_sglstm.layers.dropout import Dropout
from tf_sglstm.layers.linear import Function, Linear
from tf_sglstm.layers.multimodal import GuidingInput, Multimodal
from tf_sglstm.layers.packing import States
from tf_sglstm.models.base import CaptionModel
from tf_sglstm.settings import ModelSettings

Start = tuple[tf.Tensor, list[States]]


class MLSTM(CaptionModel):
    """m_t = g(W_i I + W_d e_t + W_l h_t)"""

    def add_layers(self) -> int:
        widths = (self.photo_width, self.settings.emb_size, self.settings.rnn_size)
        shapes = [(None, width) for width in widths]
        self.multimodal = self.add(Multimodal, "multimodal", shapes, self.settings.mm_size)
        return self.add_projection(self.settings.mm_size)

    def see(self, photo: tf.Tensor, guide: tf.Tensor) -> Start:
        return self.multimodal.context(photo), self.zero_states(photo)

    def bind_output(self, dropout: Dropout) -> Function:
        m, project = self.multimodal.bind(), self.bind_projection()
        keep = self.settings.keep_prob_mm
        return lambda context, e, h: project(dropout(m(context, e, h), keep))


class SgLSTM(MLSTM):
    """m_t = g(W_i I + W_d e_t + W_l h_t + W_t T)"""

    def add_layers(self) -> int:
        shape = (None, self.guide_width)
        self.guiding = self.add(GuidingInput, "guiding", shape, self.settings.mm_size)
        return super().add_layers()

    def see(self, photo: tf.Tensor, guide: tf.Tensor) -> Start:
        return self.multimodal.context(photo, self.guiding(guide)), self.zero_states(photo)


class MRNN(CaptionModel):
    """m = dropout(relu(W_r h + b_r) + relu(W_v I + b_v)), and out = relu(W_m m + b_m)"""

    def add_layers(self) -> int:
        settings = self.settings
        self.W_r = self.add(Linear, "W_r", (None, settings.rnn_size), settings.mm_size)
        self.W_v = self.add(Linear, "W_v", (None, self.photo_width), settings.mm_size)
        self.W_m = self.add(Linear, "W_m", (None, settings.mm_size), settings.emb_size)
        return settings.emb_size

    def see(self, photo: tf.Tensor, guide: tf.Tensor) -> Start:
        return tf.nn.relu(self.W_v(photo)), self.zero_states(photo)

    def bind_output(self, dropout: Dropout) -> Function:
        W_r, W_m, keep = self.W_r.bind(), self.W_m.bind(), self.settings.keep_prob_mm
        return lambda context, e, h: tf.nn.relu(W_m(dropout(tf.nn.relu(W_r(h)) + context, keep)))


class InitRNN(CaptionModel):
    """TF-mRNN's `init`: the first state is relu(W I + b), and out = relu(W_m h + b_m)"""

    def add_layers(self) -> int:
        width = sum(sum(cell.state_size) for cell in self.cells)
        self.W_v = self.add(Linear, "W_v", (None, self.photo_width), width)
        self.W_m = self.add(Linear, "W_m", (None, self.settings.rnn_size), self.settings.emb_size)
        return self.settings.emb_size

    def see(self, photo: tf.Tensor, guide: tf.Tensor) -> Start:
        layers = tf.split(tf.nn.relu(self.W_v(photo)), len(self.cells), 1)
        states = [tf.split(layer, len(self.cells[0].state_size), 1) for layer in layers]
        return photo[:, :1], states  # The context is unused.

    def bind_output(self, dropout: Dropout) -> Function:
        W_m = self.W_m.bind()
        return lambda context, e, h: tf.nn.relu(W_m(h))


class NIC(CaptionModel):
    """The projected photo is the LSTM's first input, and the words follow."""

    def add_layers(self) -> int:
        self.W_v = self.add(Linear, "W_v", (None, self.photo_width), self.settings.emb_size)
        return self.add_projection(self.settings.rnn_size)

    def see(self, photo: tf.Tensor, guide: tf.Tensor) -> Start:
        _, states = self.bind_cells()(self.W_v(photo), self.zero_states(photo))
        return photo[:, :1], states  # The context is unused.

    def bind_output(self, dropout: Dropout) -> Function:
        project = self.bind_projection()
        return lambda context, e, h: project(h)


def build_model(
    settings: ModelSettings, vocabulary_size: int, photo_width: int, guide_width: int = 0
) -> CaptionModel:
    mrnn = InitRNN if settings.multimodal_type == "init" else MRNN
    kind = {"mlstm": MLSTM, "sglstm": SgLSTM, "mrnn": mrnn, "nic": NIC}[settings.model]
    return kind(settings, vocabulary_size, photo_width, guide_width)
