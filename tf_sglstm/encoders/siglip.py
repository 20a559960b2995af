"""SigLIP (Zhai et al. 2023): two Transformers that put photos and texts into one space."""

import json

import numpy as np
import tensorflow as tf

from tf_sglstm.encoders.hub import Checkpoint
from tf_sglstm.encoders.layers import Dense, Pretrained
from tf_sglstm.encoders.siglip_text import REPOSITORY, TEXT_LENGTH, siglip_folder
from tf_sglstm.encoders.spec import EncoderSpec

IMAGE_SIZE = 224


class LayerNorm(Pretrained):
    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__()
        self.scale, self.offset = self.frozen(checkpoint["weight"]), self.frozen(checkpoint["bias"])

    def call(self, x: tf.Tensor) -> tf.Tensor:
        mean, variance = tf.nn.moments(x, -1, keepdims=True)
        return tf.nn.batch_normalization(x, mean, variance, self.offset, self.scale, 1e-6)


class FeedForward(Pretrained):
    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__()
        self.widen = Dense.load(checkpoint.under("fc1"))
        self.narrow = Dense.load(checkpoint.under("fc2"))

    def call(self, x: tf.Tensor) -> tf.Tensor:
        return tf.cast(self.narrow(tf.nn.gelu(self.widen(x), approximate=True)), tf.float32)


class Attention(Pretrained):
    """Its inputs are flat, [items * tokens, width], so that oneDNN fuses each product's bias."""

    def __init__(self, query: Dense, key: Dense, value: Dense, output: Dense, heads: int) -> None:
        super().__init__()
        self.query, self.key, self.value, self.join = query, key, value, output
        self.heads = heads

    def call(self, x: tf.Tensor, memory: tf.Tensor, *, queries: int, keys: int) -> tf.Tensor:
        width = x.shape[-1]
        depth = width // self.heads

        def by_head(flat: tf.Tensor, tokens: int) -> tf.Tensor:  # [items, heads, tokens, depth]
            return tf.transpose(tf.reshape(flat, [-1, tokens, self.heads, depth]), [0, 2, 1, 3])

        query, key = by_head(self.query(x), queries), by_head(self.key(memory), keys)
        shares = tf.nn.softmax(tf.matmul(query, key, transpose_b=True) * depth**-0.5)
        mixed = tf.matmul(shares, by_head(self.value(memory), keys))
        joined = self.join(tf.reshape(tf.transpose(mixed, [0, 2, 1, 3]), [-1, width]))
        return tf.cast(joined, tf.float32)


class Block(Pretrained):
    def __init__(self, checkpoint: Checkpoint, heads: int) -> None:
        super().__init__()
        query, key, value, output = (
            Dense.load(checkpoint.under(f"self_attn.{part}_proj")) for part in "q k v out".split()
        )
        self.attention = Attention(query, key, value, output, heads)
        self.first_norm = LayerNorm(checkpoint.under("layer_norm1"))
        self.second_norm = LayerNorm(checkpoint.under("layer_norm2"))
        self.feed_forward = FeedForward(checkpoint.under("mlp"))

    def call(self, x: tf.Tensor, *, tokens: int, last_only: bool = False) -> tf.Tensor:
        """With `last_only`, only each item's last token is computed."""
        memory = self.first_norm(x)
        wanted = slice(tokens - 1, None, tokens)
        x, asking = (x[wanted], memory[wanted]) if last_only else (x, memory)
        x += self.attention(asking, memory, queries=1 if last_only else tokens, keys=tokens)
        return x + self.feed_forward(self.second_norm(x))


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
        self.blocks = [Block(checkpoint.under(f"encoder.layers.{i}"), heads) for i in range(blocks)]
        self.norm = LayerNorm(checkpoint.under("post_layernorm"))
        # The head pools the patches by attending to them from one learned query.
        self.probe = self.frozen(checkpoint["head.probe"][0])
        parts = (np.split(checkpoint[f"head.attention.in_proj_{n}"], 3) for n in ("weight", "bias"))
        query, key, value = map(Dense, *parts, [precision] * 3)
        output = Dense.load(checkpoint.under("head.attention.out_proj"))
        self.pool = Attention(query, key, value, output, heads)
        self.head_norm = LayerNorm(checkpoint.under("head.layernorm"))
        self.head = FeedForward(checkpoint.under("head.mlp"))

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
        self.embedding = self.frozen(checkpoint["embeddings.token_embedding.weight"])
        self.positions = self.frozen(checkpoint["embeddings.position_embedding.weight"])
        self.blocks = [Block(checkpoint.under(f"encoder.layers.{i}"), heads) for i in range(blocks)]
        self.norm = LayerNorm(checkpoint.under("final_layer_norm"))
        self.head = Dense.load(checkpoint.under("head"))

    def call(self, ids: tf.Tensor) -> tf.Tensor:
        """Unit embeddings [texts, width]. The padding is not masked, and its last token is read."""
        x = tf.gather(self.embedding.value, ids) + self.positions
        x = tf.reshape(x, [-1, x.shape[-1]])
        for block in self.blocks:
            x = block(x, tokens=TEXT_LENGTH, last_only=block is self.blocks[-1])
        return tf.math.l2_normalize(tf.cast(self.head(self.norm(x)), tf.float32), -1)


SPEC = EncoderSpec(
    PhotoTower, IMAGE_SIZE, f"hf://{REPOSITORY}", "RGB, -1 to 1", half_precision=True
)
