"""SigLIP (Zhai et al. 2023): two Transformers that put photos and texts into one space."""

import json
import string
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import keras
import numpy as np
import safetensors
import tensorflow as tf

from tf_sglstm.encoders.hub import weights_folder
from tf_sglstm.encoders.spec import EncoderSpec

REPOSITORY = "google/siglip-base-patch16-224"
FILES = ("config.json", "model.safetensors", "spiece.model")
IMAGE_SIZE = 224
TEXT_LENGTH = 64
EOS = 1  # It also pads.

# Gives the checkpoint's array of this name.
Checkpoint = Callable[[str], np.ndarray]


class Pretrained(keras.layers.Layer):
    """A layer whose weights come from a checkpoint and are never trained."""

    def __init__(self) -> None:
        super().__init__(trainable=False)
        self.built = True

    def frozen(self, array: np.ndarray) -> keras.Variable:
        return self.add_weight(shape=array.shape, initializer=lambda *_, **__: array)


class Dense(Pretrained):
    def __init__(self, weight: np.ndarray, bias: np.ndarray) -> None:
        super().__init__()
        self.kernel, self.bias = self.frozen(weight.T), self.frozen(bias)

    @classmethod
    def load(cls, checkpoint: Checkpoint, name: str) -> "Dense":
        return cls(checkpoint(f"{name}.weight"), checkpoint(f"{name}.bias"))

    def call(self, x: tf.Tensor) -> tf.Tensor:
        return tf.nn.bias_add(tf.matmul(x, self.kernel), self.bias)


class LayerNorm(Pretrained):
    def __init__(self, checkpoint: Checkpoint, name: str) -> None:
        super().__init__()
        self.scale = self.frozen(checkpoint(f"{name}.weight"))
        self.offset = self.frozen(checkpoint(f"{name}.bias"))

    def call(self, x: tf.Tensor) -> tf.Tensor:
        mean, variance = tf.nn.moments(x, -1, keepdims=True)
        return tf.nn.batch_normalization(x, mean, variance, self.offset, self.scale, 1e-6)


class FeedForward(Pretrained):
    def __init__(self, checkpoint: Checkpoint, name: str) -> None:
        super().__init__()
        self.widen = Dense.load(checkpoint, f"{name}.fc1")
        self.narrow = Dense.load(checkpoint, f"{name}.fc2")

    def call(self, x: tf.Tensor) -> tf.Tensor:
        return self.narrow(tf.nn.gelu(self.widen(x), approximate=True))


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
        return self.join(tf.reshape(tf.transpose(mixed, [0, 2, 1, 3]), [-1, width]))


class Block(Pretrained):
    def __init__(self, checkpoint: Checkpoint, name: str, heads: int) -> None:
        super().__init__()
        query, key, value, output = (
            Dense.load(checkpoint, f"{name}.self_attn.{part}_proj") for part in "q k v out".split()
        )
        self.attention = Attention(query, key, value, output, heads)
        self.first_norm = LayerNorm(checkpoint, f"{name}.layer_norm1")
        self.second_norm = LayerNorm(checkpoint, f"{name}.layer_norm2")
        self.feed_forward = FeedForward(checkpoint, f"{name}.mlp")

    def call(self, x: tf.Tensor, *, tokens: int, last_only: bool = False) -> tf.Tensor:
        """With `last_only`, only each item's last token is computed."""
        memory = self.first_norm(x)
        wanted = slice(tokens - 1, None, tokens)
        x, asking = (x[wanted], memory[wanted]) if last_only else (x, memory)
        x += self.attention(asking, memory, queries=1 if last_only else tokens, keys=tokens)
        return x + self.feed_forward(self.second_norm(x))


def _open(folder: Path, tower: str) -> tuple[Checkpoint, int, int]:
    """One tower's arrays, and its numbers of blocks and heads."""
    config = json.loads((folder / "config.json").read_bytes())[f"{tower}_config"]
    file: Any = safetensors.safe_open(folder / "model.safetensors", "np")
    blocks, heads = config.get("num_hidden_layers", 12), config.get("num_attention_heads", 12)
    return lambda name: file.get_tensor(f"{tower}_model.{name}"), blocks, heads


class PhotoTower(Pretrained):
    def __init__(self, weights: str = "") -> None:
        super().__init__()
        checkpoint, blocks, heads = _open(weights_folder(REPOSITORY, FILES, weights), "vision")
        kernel = checkpoint("embeddings.patch_embedding.weight")  # [width, 3, patch, patch]
        self.patch = kernel.shape[-1]
        flat = kernel.transpose(0, 2, 3, 1).reshape(len(kernel), -1)
        self.embed = Dense(flat, checkpoint("embeddings.patch_embedding.bias"))
        self.positions = self.frozen(checkpoint("embeddings.position_embedding.weight"))
        self.blocks = [Block(checkpoint, f"encoder.layers.{i}", heads) for i in range(blocks)]
        self.norm = LayerNorm(checkpoint, "post_layernorm")
        # The head pools the patches by attending to them from one learned query.
        self.probe = self.frozen(checkpoint("head.probe")[0])
        parts = (np.split(checkpoint(f"head.attention.in_proj_{n}"), 3) for n in ("weight", "bias"))
        query, key, value = map(Dense, *parts)
        output = Dense.load(checkpoint, "head.attention.out_proj")
        self.pool = Attention(query, key, value, output, heads)
        self.head_norm = LayerNorm(checkpoint, "head.layernorm")
        self.head = FeedForward(checkpoint, "head.mlp")

    def call(self, pixels: tf.Tensor) -> dict[str, tf.Tensor]:
        tokens, width = self.positions.shape
        side = IMAGE_SIZE // self.patch
        patches = tf.nn.space_to_depth(pixels / 127.5 - 1, self.patch)
        x = self.embed(tf.reshape(patches, [-1, 3 * self.patch**2]))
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


def plain_text(text: str) -> str:
    """SigLIP learned from lower-case text without punctuation."""
    return " ".join(text.lower().translate(str.maketrans("", "", string.punctuation)).split())


def logit_scale_and_bias(weights: str = "") -> tuple[float, float]:
    """A pair's logit is its cosine times the scale, plus the bias."""
    path = weights_folder(REPOSITORY, FILES, weights) / "model.safetensors"
    file: Any = safetensors.safe_open(path, "np")
    return float(np.exp(file.get_tensor("logit_scale")[0])), float(file.get_tensor("logit_bias")[0])


class TextTower(Pretrained):
    def __init__(self, weights: str = "") -> None:
        import sentencepiece

        super().__init__()
        folder = weights_folder(REPOSITORY, FILES, weights)
        checkpoint, blocks, heads = _open(folder, "text")
        pieces = (folder / "spiece.model").read_bytes()
        self.tokenizer = sentencepiece.SentencePieceProcessor(model_proto=pieces)
        self.embedding = self.frozen(checkpoint("embeddings.token_embedding.weight"))
        self.positions = self.frozen(checkpoint("embeddings.position_embedding.weight"))
        self.blocks = [Block(checkpoint, f"encoder.layers.{i}", heads) for i in range(blocks)]
        self.norm = LayerNorm(checkpoint, "final_layer_norm")
        self.head = Dense.load(checkpoint, "head")

    def token_ids(self, texts: Sequence[str]) -> np.ndarray:
        """[texts, TEXT_LENGTH]"""
        ids = np.full((len(texts), TEXT_LENGTH), EOS, np.int32)
        for row, text in zip(ids, texts, strict=True):
            pieces = self.tokenizer.encode(plain_text(text))[: TEXT_LENGTH - 1]
            row[: len(pieces)] = pieces
        return ids

    def call(self, ids: tf.Tensor) -> tf.Tensor:
        """Unit embeddings [texts, width]. The padding is not masked, and its last token is read."""
        x = tf.gather(self.embedding.value, ids) + self.positions
        x = tf.reshape(x, [-1, x.shape[-1]])
        for block in self.blocks:
            x = block(x, tokens=TEXT_LENGTH, last_only=block is self.blocks[-1])
        return tf.math.l2_normalize(self.head(self.norm(x)), -1)


SPEC = EncoderSpec(PhotoTower, IMAGE_SIZE, f"hf://{REPOSITORY}", "RGB, -1 to 1", xla_rows=4)
