"""Converts a large network to LiteRT with 8-bit weights, in little time and memory.

LiteRT's converter copies every weight several times. So it is given a graph whose weights are
inputs, and each matrix is then read, rounded to 8 bits and put in its input's place.
"""

from collections.abc import Callable, Mapping
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.tools import flatbuffer_utils

from tf_sglstm.encoders import litert
from tf_sglstm.encoders.layers import Dense

LEAST_WEIGHT = 1e-30  # A row of smaller ones is all zeros. LiteRT refuses a step near 0.


def convert(
    what: str,
    network: keras.Layer,
    function: Callable[..., Any],
    specs: Mapping[str, tf.TensorSpec],
) -> bytes:
    """Returns `function` of the named `specs` as a LiteRT model. It calls `network`, in int8.

    Each row of a product's input gets 8 bits as the model runs.
    """
    layers = [layer for layer in network._flatten_layers() if isinstance(layer, Dense)]
    layers = [layer for layer in layers if layer.precision == "int8"]
    weights = {f"weight_{n}": _rounded(layer.read_weight()) for n, layer in enumerate(layers)}

    def with_weights_as_inputs(**inputs: tf.Tensor) -> Any:
        for layer, name in zip(layers, weights, strict=True):
            layer.kernel = inputs.pop(name)
        return function(**inputs)

    shapes = {name: tf.TensorSpec(levels.shape) for name, (levels, _) in weights.items()}
    graph = litert.convert(what, with_weights_as_inputs, {**specs, **shapes})
    model = flatbuffer_utils.convert_bytearray_to_object(graph)
    [subgraph], [signature] = model.subgraphs, model.signatureDefs
    contents = {}
    for given in signature.inputs:
        if (name := given.name.decode()) in weights:
            levels, steps = weights[name]
            contents[_make_constant(model, subgraph.tensors[given.tensorIndex], steps)] = levels
    signature.inputs = [given for given in signature.inputs if given.name.decode() in specs]
    subgraph.inputs = [given.tensorIndex for given in signature.inputs]
    for operator in subgraph.operators:
        if isinstance(operator.builtinOptions, schema.FullyConnectedOptionsT):
            operator.builtinOptions.asymmetricQuantizeInputs = True
    return _packed(model, contents)


def _rounded(weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the levels [outputs, inputs], and the size of one level for each output."""
    largest = np.abs(weight).max(1)
    steps = np.where(largest > LEAST_WEIGHT, largest / 127, np.float32(1))
    return np.rint(weight / steps[:, None]).astype(np.int8, order="C"), steps


def _make_constant(
    model: schema.ModelT, tensor: schema.TensorT, steps: np.ndarray
) -> schema.BufferT:
    """Returns the buffer that is to hold the tensor's levels."""
    tensor.type, tensor.buffer = schema.TensorType.INT8, len(model.buffers)
    tensor.quantization = schema.QuantizationParametersT(
        scale=steps, zeroPoint=np.zeros(len(steps), np.int64)
    )
    model.buffers.append(schema.BufferT())
    return model.buffers[-1]


def _packed(model: schema.ModelT, contents: Mapping[schema.BufferT, np.ndarray]) -> bytes:
    """The contents follow the flatbuffer, since packing them into it would copy them thrice."""

    def graph_with_contents_from(offset: int) -> bytes:
        for buffer, levels in contents.items():
            buffer.offset, buffer.size = offset, levels.nbytes
            offset += levels.nbytes
        return bytes(flatbuffer_utils.convert_object_to_bytearray(model))

    start = len(graph_with_contents_from(1))  # Its length does not depend on the offsets.
    return b"".join([graph_with_contents_from(start), *(each.data for each in contents.values())])
