"""SigLIP (Zhai et al. 2023): two Transformers that put photos and texts into one space."""

import json

import numpy as np
import tensorflow as tf

from tf_sglstm.encoders.hub import Checkpoint
from tf_sglstm.encoders.layers import Attention, Block, Dense, FeedForward, LayerNorm, Pretrained
from tf_sglstm.encoders.registry import EncoderSpec
from tf_sglstm.encoders.siglip_text import PIECES, REPOSITORY, TEXT_LENGTH, siglip_folder

IMAGE_SIZE = 224


def _feed_forward(checkpoint: Checkpoint) -> FeedForward:
    widen, narrow = (Dense.load(checkpoint.under(name)) for name in ("fc1", "fc2"))
    return FeedForward(widen, narrow, lambda x: tf.nn.gelu(x, approximate=True))


def block(checkpoint: Checkpoint, heads: int) -> Block:
    query, key, value, output = (
        Dense.load(checkpoint.under(f"self_attn.{part}_proj")) for part in "q k v out".split()
    )
    return Block(
        LayerNorm(checkpoint.under("layer_norm1")),
        Attention(query, key, value, output, heads),
        LayerNorm(checkpoint.under("layer_norm2")),
        _feed_forward(checkpoint.under("mlp")),
    )


def _open(weights: str, tower: str, precision: str) -> tuple[Checkpoint, int, int]:
    """One tower's arrays, and its numbers of blocks and heads."""
    folder = siglip_folder(weights)
    config = json.loads((folder / "config.json").read_bytes())[f"{tower}_config"]
    blocks, heads = config.get("num_hidden_layers", 12), config.get("num_attention_heads", 12)
    return Checkpoint.open(folder, precision).under(f"{tower}_model"), blocks, heads


class PhotoTower(Pretrained):
    def __init__(self, weights: str = "", precision: str = "float32") -> None:
        super().__init__()
        checkpoint, blocks, heads = _open(weights, "vision", precision)
        self.patch = checkpoint["embeddings.patch_embedding.weight"].shape[-1]
        self.embed = Dense.load(checkpoint.under("embeddings.patch_embedding"))
        self.positions = self.frozen(checkpoint["embeddings.position_embedding.weight"])
        self.blocks = [block(checkpoint.under(f"encoder.layers.{i}"), heads) for i in range(blocks)]
        self.norm = LayerNorm(checkpoint.under("post_layernorm"))
        # The head pools the patches by attending to them from one learned query.
        self.probe = self.frozen(checkpoint["head.probe"][0])
        parts = (np.split(checkpoint[f"head.attention.in_proj_{n}"], 3) for n in ("weight", "bias"))
        # The query of a constant probe is a constant, which LiteRT must be able to work out.
        precisions = ["float32" if precision == "int8" else precision, precision, precision]
        query, key, value = (
            Dense(weight.copy, bias, own)
            for weight, bias, own in zip(*parts, precisions, strict=True)
        )
        output = Dense.load(checkpoint.under("head.attention.out_proj"))
        self.pool = Attention(query, key, value, output, heads)
        self.head_norm = LayerNorm(checkpoint.under("head.layernorm"))
        self.head = _feed_forward(checkpoint.under("head.mlp"))

    def call(self, pixels: tf.Tensor) -> dict[str, tf.Tensor]:
        tokens, width = self.positions.shape
        side = IMAGE_SIZE // self.patch
        patches = tf.nn.space_to_depth(pixels / 127.5 - 1, self.patch)
        x = tf.cast(self.embed(tf.reshape(patches, [-1, 3 * self.patch**2])), tf.float32)
        x = tf.reshape(tf.reshape(x, [-1, tokens, width]) + self.positions, [-1, width])
        for block in self.blocks:
            x = block(x, tokens=tokens)
        x = self.norm(x)
        probes = tf.tile(self.probe, [tf.shape(pixels)[0], 1])
        pooled = self.pool(probes, x, queries=1, keys=tokens)
        pooled += self.head(self.head_norm(pooled))
        return {
            "pooled": tf.math.l2_normalize(pooled, -1),
            "patches": tf.reshape(x, [-1, side, side, width]),
        }


class TextTower(Pretrained):
    def __init__(self, weights: str = "", precision: str = "float32") -> None:
        super().__init__()
        checkpoint, blocks, heads = _open(weights, "text", precision)
        self.embedding = self.frozen(checkpoint[PIECES])
        self.positions = self.frozen(checkpoint["embeddings.position_embedding.weight"])
        self.blocks = [block(checkpoint.under(f"encoder.layers.{i}"), heads) for i in range(blocks)]
        self.norm = LayerNorm(checkpoint.under("final_layer_norm"))
        self.head = Dense.load(checkpoint.under("head"))

    def call(self, ids: tf.Tensor) -> tf.Tensor:
        """Unit embeddings [texts, width]. The padding is not masked, and its last token is read."""
        return self.read(tf.gather(self.embedding.value, ids))

    def read(self, pieces: tf.Tensor) -> tf.Tensor:
        """Like `call`, from the pieces' embeddings [texts, TEXT_LENGTH, width]."""
        x = tf.reshape(pieces + self.positions, [-1, pieces.shape[-1]])
        for block in self.blocks:
            x = block(x, tokens=TEXT_LENGTH, last_only=block is self.blocks[-1])
        return tf.math.l2_normalize(tf.cast(self.head(self.norm(x)), tf.float32), -1)


SPEC = EncoderSpec(
    PhotoTower, IMAGE_SIZE, f"hf://{REPOSITORY}", "RGB, -1 to 1", half_precision=True
)
