"""SmolVLM (Marafioti et al. 2025) in Keras: a vision tower gives a Llama the photo as tokens."""

from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from tf_sglstm.encoders import siglip
from tf_sglstm.encoders.hub import Checkpoint
from tf_sglstm.encoders.layers import Dense, LayerNorm, Pretrained

Config = Mapping[str, Any]  # the checkpoint's config.json
Tensors = dict[str, tf.Tensor]


class VisionTower(Pretrained):
    """SigLIP's network, and a matrix that makes one token of each square of patches."""

    def __init__(self, checkpoint: Checkpoint, config: Config) -> None:
        super().__init__()
        own, tower = config["vision_config"], checkpoint.under("model.vision_model")
        self.patch, self.square = own["patch_size"], config["scale_factor"]
        self.side = own["image_size"] // self.patch
        self.embed = Dense.load(tower.under("embeddings.patch_embedding"))
        self.positions = self.frozen(tower["embeddings.position_embedding.weight"])
        self.blocks = [
            siglip.block(tower.under(f"encoder.layers.{i}"), own.get("num_attention_heads", 12))
            for i in range(own.get("num_hidden_layers", 12))
        ]
        self.norm = LayerNorm(tower.under("post_layernorm"))
        self.connect = Dense.load(checkpoint.under("model.connector.modality_projection.proj"))
        self.specs = {"pixels": tf.TensorSpec([own["image_size"]] * 2 + [3])}

    def call(self, inputs: Tensors) -> Tensors:
        """From one photo's pixels, 0 to 255, to its `tokens` [64, the Llama's width]."""
        x = self.embed(_squares(inputs["pixels"] / 127.5 - 1, self.patch)) + self.positions
        for block in self.blocks:
            x = block(x, tokens=self.side**2)
        grid = tf.reshape(self.norm(x), [self.side, self.side, -1])
        return {"tokens": self.connect(_squares(grid, self.square))}


def _squares(grid: tf.Tensor, side: int) -> tf.Tensor:
    """Cuts [rows, columns, depth] into squares, and gives each one's values in a row."""
    return tf.reshape(tf.nn.space_to_depth(grid[None], side), [-1, side**2 * grid.shape[-1]])


class RmsNorm(Pretrained):
    def __init__(self, checkpoint: Checkpoint, epsilon: float) -> None:
        super().__init__()
        self.scale, self.epsilon = self.frozen(checkpoint["weight"]), epsilon

    def call(self, x: tf.Tensor) -> tf.Tensor:
        mean_square = tf.reduce_mean(tf.square(x), -1, keepdims=True)
        return x * tf.math.rsqrt(mean_square + self.epsilon) * self.scale


class LlamaBlock(Pretrained):
    """Attention with rotary positions and keys shared by groups of heads, and a gated layer."""

    def __init__(self, checkpoint: Checkpoint, config: Config) -> None:
        super().__init__()
        self.heads, self.groups = config["num_attention_heads"], config["num_key_value_heads"]
        self.depth = config["head_dim"]
        self.first_norm, self.second_norm = (
            RmsNorm(checkpoint.under(f"{name}_layernorm"), config["rms_norm_eps"])
            for name in ("input", "post_attention")
        )
        self.query, self.key, self.value, self.join = (
            Dense.load(checkpoint.under(f"self_attn.{name}_proj")) for name in "qkvo"
        )
        self.gate, self.widen, self.narrow = (
            Dense.load(checkpoint.under(f"mlp.{name}_proj")) for name in ("gate", "up", "down")
        )

    def call(
        self, x: tf.Tensor, keys: tf.Tensor, values: tf.Tensor, layout: Tensors
    ) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """Takes new tokens [tokens, width] and earlier keys and values. Returns the new ones'."""

        def by_head(flat: tf.Tensor) -> tf.Tensor:  # [heads, tokens, depth]
            heads = flat.shape[-1] // self.depth
            return tf.transpose(tf.reshape(flat, [-1, heads, self.depth]), [1, 0, 2])

        def rotated(heads: tf.Tensor) -> tf.Tensor:
            first, second = tf.split(heads, 2, 2)
            return heads * layout["cosines"] + tf.concat([second, first], 2) * layout["sines"]

        normed = self.first_norm(x)
        new_keys, new_values = rotated(by_head(self.key(normed))), by_head(self.value(normed))
        keys, values = tf.concat([keys, new_keys], 1), tf.concat([values, new_values], 1)
        queries = tf.reshape(rotated(by_head(self.query(normed))), [self.groups, -1, self.depth])
        scores = tf.matmul(queries * self.depth**-0.5, keys, transpose_b=True) + layout["mask"]
        # A softmax whose sum is a matrix product. LiteRT adds that in order, so hidden tokens
        # change no rounding, and a photo's caption does not depend on the photos beside it.
        shares = tf.exp(scores - tf.reduce_max(scores, -1, keepdims=True))
        mixed = tf.matmul(shares, values) / tf.matmul(shares, layout["ones"])
        mixed = tf.reshape(mixed, [self.heads, -1, self.depth])
        x += self.join(tf.reshape(tf.transpose(mixed, [1, 0, 2]), [-1, self.heads * self.depth]))
        normed = self.second_norm(x)
        x += self.narrow(tf.nn.silu(self.gate(normed)) * self.widen(normed))
        return x, new_keys, new_values


class Llama(Pretrained):
    """Reads any number of new tokens. The mask says which others each one sees."""

    def __init__(self, checkpoint: Checkpoint, config: Config) -> None:
        super().__init__()
        own, model = config["text_config"], checkpoint.under("model.text_model")
        self.blocks = [
            LlamaBlock(model.under(f"layers.{i}"), own) for i in range(own["num_hidden_layers"])
        ]
        self.norm = RmsNorm(model.under("norm"), own["rms_norm_eps"])
        depth, blocks = own["head_dim"], range(len(self.blocks))
        cache = tf.TensorSpec([own["num_key_value_heads"], None, depth])
        self.specs = {
            "embeddings": tf.TensorSpec([None, own["hidden_size"]]),
            "cosines": tf.TensorSpec([None, depth]),
            "sines": tf.TensorSpec([None, depth]),  # The first half has its sign turned.
            "mask": tf.TensorSpec([None, None]),  # [heads of a group * new tokens, all tokens]
            "ones": tf.TensorSpec([own["num_key_value_heads"], None, 1]),  # one for each token
        } | {f"{name}_{i}": cache for i in blocks for name in ("keys", "values")}

    def call(self, inputs: Tensors) -> Tensors:
        """Returns the new tokens' `states`, keys and values."""
        x, cache = inputs["embeddings"], {}
        layout = {name: inputs[name] for name in ("cosines", "sines", "mask", "ones")}
        for i, block in enumerate(self.blocks):
            keys, values = f"keys_{i}", f"values_{i}"
            x, cache[keys], cache[values] = block(x, inputs[keys], inputs[values], layout)
        return cache | {"states": self.norm(x)}


class Head(Pretrained):
    """Apart from the Llama, since most tokens need no logits."""

    def __init__(self, checkpoint: Checkpoint, config: Config) -> None:
        super().__init__()
        self.project = Dense.load(checkpoint.under("lm_head"))
        self.specs = {"states": tf.TensorSpec([None, config["text_config"]["hidden_size"]])}

    def call(self, inputs: Tensors) -> Tensors:
        return {"logits": self.project(inputs["states"])}
