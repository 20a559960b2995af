"""The small DINOv2 (Oquab et al. 2023)."""

import math

import numpy as np
import tensorflow as tf

from tf_sglstm.encoders.hub import MODEL_FILES, Checkpoint, weights_folder
from tf_sglstm.encoders.layers import Attention, Block, Dense, FeedForward, LayerNorm, Pretrained
from tf_sglstm.encoders.registry import IMAGENET_DEVIATION, IMAGENET_MEAN, EncoderSpec

REPOSITORY = "facebook/dinov2-small"
SIDE, WIDTH = 16, 384  # of its grid of patches
PATCH, BLOCKS, HEADS = 14, 12, 6


def _gelu(x: tf.Tensor) -> tf.Tensor:
    """`tf.nn.gelu` takes erfc, which is several times as slow."""
    return 0.5 * x * (1 + tf.math.erf(x * 0.5**0.5))


def _block(checkpoint: Checkpoint) -> Block:
    def scaled(name: str, layer_scale: str) -> Dense:
        layer, scale = checkpoint.under(name), checkpoint[f"{layer_scale}.lambda1"]
        weight = layer["weight"] * scale[:, None]
        return Dense(weight.copy, layer["bias"] * scale, checkpoint.precision)

    query, key, value = (
        Dense.load(checkpoint.under(f"attention.attention.{part}"))
        for part in ("query", "key", "value")
    )
    widen, narrow = Dense.load(checkpoint.under("mlp.fc1")), scaled("mlp.fc2", "layer_scale2")
    return Block(
        LayerNorm(checkpoint.under("norm1")),
        Attention(query, key, value, scaled("attention.output.dense", "layer_scale1"), HEADS),
        LayerNorm(checkpoint.under("norm2")),
        FeedForward(widen, narrow, _gelu),
    )


def _resized(positions: np.ndarray) -> np.ndarray:
    """For SIDE x SIDE patches. PyTorch's bicubic kernel differs, but folders hold this one's."""
    side = math.isqrt(len(positions))
    grid = tf.image.resize(positions.reshape(side, side, WIDTH), (SIDE, SIDE), "bicubic")
    return np.reshape(grid, (SIDE**2, WIDTH))


class DinoV2(Pretrained):
    def __init__(self, weights: str = "", precision: str = "float32") -> None:
        super().__init__()
        checkpoint = Checkpoint.open(weights_folder(REPOSITORY, MODEL_FILES, weights), precision)
        positions = checkpoint["embeddings.position_embeddings"][0]
        self.embed = Dense.load(checkpoint.under("embeddings.patch_embeddings.projection"))
        self.class_token = self.frozen(checkpoint["embeddings.cls_token"] + positions[0])
        self.positions = self.frozen(_resized(positions[1:]))
        self.blocks = [_block(checkpoint.under(f"encoder.layer.{i}")) for i in range(BLOCKS)]
        self.norm = LayerNorm(checkpoint.under("layernorm"))

    def call(self, pixels: tf.Tensor) -> dict[str, tf.Tensor]:
        patches = tf.nn.space_to_depth((pixels - IMAGENET_MEAN) / IMAGENET_DEVIATION, PATCH)
        x = tf.cast(self.embed(tf.reshape(patches, [-1, 3 * PATCH**2])), tf.float32)
        x = tf.reshape(x, [-1, SIDE**2, WIDTH]) + self.positions
        x = tf.concat([tf.tile(self.class_token, [tf.shape(pixels)[0], 1, 1]), x], 1)
        x = tf.reshape(x, [-1, WIDTH])
        for block in self.blocks:
            x = block(x, tokens=1 + SIDE**2)
        tokens = tf.reshape(self.norm(x), [-1, 1 + SIDE**2, WIDTH])
        return {
            "pooled": tf.concat([tokens[:, 0], tf.reduce_mean(tokens[:, 1:], 1)], -1),
            "patches": tf.reshape(tokens[:, 1:], [-1, SIDE, SIDE, WIDTH]),
        }


SPEC = EncoderSpec(
    DinoV2, SIDE * PATCH, f"hf://{REPOSITORY}", "RGB, standardised", half_precision=True
)
