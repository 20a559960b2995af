"""What every captioner shares: an embedding, recurrent layers and a softmax."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

import keras
import numpy as np
import tensorflow as tf

from tf_sglstm.corpus.vocabulary import BOS, PAD
from tf_sglstm.errors import InputError
from tf_sglstm.layers.dropout import Dropout
from tf_sglstm.layers.gru import GRUCell
from tf_sglstm.layers.linear import Function, Linear, ProductLayer
from tf_sglstm.layers.lstm import PeepholeLSTMCell
from tf_sglstm.layers.packing import States, pack
from tf_sglstm.layers.softmax import TiedSoftmax
from tf_sglstm.settings import ModelSettings

Layer = TypeVar("Layer", bound=ProductLayer)


class CaptionModel(keras.layers.Layer):
    """A subclass says where the photo enters, through `add_layers`, `see` and `bind_output`."""

    def __init__(
        self, settings: ModelSettings, vocabulary_size: int, photo_width: int, guide_width: int = 0
    ) -> None:
        super().__init__(name=settings.model)
        self.settings = settings
        self.photo_width = photo_width
        self.guide_width = guide_width
        self.parts: list[ProductLayer] = []
        self.photo_mean, self.photo_scale = (
            self.add_weight(shape=(photo_width,), initializer=start, name=name, trainable=False)
            for name, start in (("photo_mean", "zeros"), ("photo_scale", "ones"))
        )
        self.cells = [self._add_cell(index) for index in range(settings.num_rnn_layers)]
        width = self.add_layers()
        self.softmax = self.add(
            TiedSoftmax,
            "softmax",
            (None, width),
            vocabulary_size,
            emb_size=settings.emb_size,
            tied=settings.tied_softmax,
        )
        self.built = True

    def add_layers(self) -> int:
        """Adds the model's own layers and returns the width of what the softmax is given."""
        raise NotImplementedError

    def see(self, photo: tf.Tensor, guide: tf.Tensor) -> tuple[tf.Tensor, list[States]]:
        """Once a text: the context that every step is given, and each cell's first states."""
        raise NotImplementedError

    def bind_output(self, dropout: Dropout) -> Function:
        """The function from the context, e_t and h_t to the softmax's input."""
        raise NotImplementedError

    def add(self, kind: type[Layer], name: str, shape: Any, units: int, **options: Any) -> Layer:
        scale, precision = self.settings.init_scale, self.settings.precision
        layer = kind(units, init_scale=scale, precision=precision, name=name, **options)
        layer.build(shape)
        self.parts.append(layer)
        return layer

    def add_projection(self, width: int) -> int:
        """A tied softmax needs an input as wide as the embedding."""
        if not self.settings.tied_softmax:
            self.projection = None
            return width
        self.projection = self.add(Linear, "projection", (None, width), self.settings.emb_size)
        return self.settings.emb_size

    def bind_projection(self) -> Function:
        return self.projection.bind() if self.projection else tf.identity

    def _add_cell(self, index: int) -> PeepholeLSTMCell | GRUCell:
        settings, name = self.settings, f"rnn_{index}"
        shape = (None, settings.rnn_size if index else settings.emb_size)
        if settings.model == "mrnn" and settings.rnn_type == "GRU":
            return self.add(GRUCell, name, shape, settings.rnn_size)
        tanh = settings.output_tanh
        return self.add(PeepholeLSTMCell, name, shape, settings.rnn_size, output_tanh=tanh)

    def zero_states(self, photo: tf.Tensor) -> list[States]:
        zeros = tf.zeros([tf.shape(photo)[0], self.settings.rnn_size])
        return [[zeros] * len(cell.state_size) for cell in self.cells]

    def start(self, photo: tf.Tensor, guide: tf.Tensor) -> Any:
        """The decoding state before the first word."""
        return self.see((photo - self.photo_mean) * self.photo_scale, guide)

    def bind_cells(self) -> Function:
        """Where rows share an input, `spread` copies its products out to them."""
        steps = [cell.bind() for cell in self.cells]

        def step(h: tf.Tensor, states: list[States], spread: Function = tf.identity) -> Any:
            states = list(states)
            for index, cell in enumerate(steps):
                h, states[index] = cell(h, states[index], tf.identity if index else spread)
            return h, states

        return step

    def bind_step(self) -> Function:
        """The function from words [rows] and a state to logits [rows, vocabulary] and a state."""
        cells, output, logits = self.bind_cells(), self.bind_output(Dropout()), self.softmax.bind()

        def step(words: tf.Tensor, state: Any) -> tuple[tf.Tensor, Any]:
            context, states = state
            distinct, places = tf.unique(words)  # Many beams have just written the same word.
            h, states = cells(self.softmax.embed(distinct), states, lambda x: tf.gather(x, places))
            return logits(output(context, self.softmax.embed(words), h)), (context, states)

        return step

    def word_losses(
        self, words: tf.Tensor, photo: tf.Tensor, guide: tf.Tensor, dropout: Dropout
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Each real word's negative log-likelihood in nats, and the text that it belongs to.

        `words` [texts, steps] holds each text, its end sign and then padding.
        """
        packing = pack(tf.reduce_sum(tf.cast(words != PAD, tf.int32), 1))
        previous = tf.pad(words, [[0, 0], [1, 0]], constant_values=BOS)
        texts = packing.places[:, 0]
        context, states = self.start(photo, guide)
        e = self.softmax.embed(tf.gather_nd(previous, packing.places))
        h = e = dropout(e, self.settings.keep_prob_emb)  # [words, emb_size]
        for cell, first in zip(self.cells, states, strict=True):
            first = [tf.gather(state, packing.order) for state in first]
            h = dropout(cell.unroll(h, packing.sizes, first), self.settings.keep_prob_rnn)
        logits = self.softmax.bind()(self.bind_output(dropout)(tf.gather(context, texts), e, h))
        labels = tf.gather_nd(words, packing.places)
        return tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits), texts

    def named_weights(self) -> dict[str, keras.Variable]:
        """Under the names that a model folder uses."""
        named = {f"{part.name}/{w.name}": w for part in self.parts for w in part.weights}
        return {**named, "photo_mean": self.photo_mean, "photo_scale": self.photo_scale}

    def arrays(self) -> dict[str, np.ndarray]:
        return {name: weight.numpy() for name, weight in self.named_weights().items()}

    def assign(self, arrays: Mapping[str, np.ndarray], source: Path | str = "") -> None:
        for name, weight in self.named_weights().items():
            found = arrays.get(name)
            if found is None or found.shape != tuple(weight.shape) or found.dtype.kind != "f":
                has = "none" if found is None else f"{found.dtype} {list(found.shape)}"
                raise InputError(
                    f"{source} does not fit the model: {name} should be {list(weight.shape)}, "
                    f"but it has {has}."
                )
            weight.assign(found.astype(np.float32, copy=False))
