"""A SmolVLM checkpoint with the published layout, a few words, and small random weights."""

import json

import numpy as np

WORDS = """A An Two Three Four Several Yes No a dog cat bird tree red small on in with near beach
    field sky""".split()
SPECIALS = "<|im_start|> <fake_token_around_image> <global-img> <image> <end_of_utterance>".split()
VISION = {
    "hidden_size": 16,
    "intermediate_size": 24,
    "image_size": 32,
    "patch_size": 8,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
}
TEXT = {
    "model_type": "llama",
    "hidden_size": 32,
    "intermediate_size": 48,
    "head_dim": 8,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "num_hidden_layers": 2,
    "rms_norm_eps": 1e-5,
    "rope_theta": 100,
    "vocab_size": len(WORDS) + len(SPECIALS) + 2,
    "pad_token_id": 0,
}


def save(folder):
    from safetensors.numpy import save_file

    rng, arrays = np.random.default_rng(0), {}

    def layer(name, *shape, bias=False):
        is_norm = len(shape) == 1
        arrays[f"{name}.weight"] = rng.normal(is_norm, 0.2 if is_norm else shape[1] ** -0.5, shape)
        if bias:
            arrays[f"{name}.bias"] = rng.normal(0, 0.1, shape[0])

    tower = "model.vision_model"
    layer(f"{tower}.embeddings.patch_embedding", 16, 3, 8, 8, bias=True)
    layer(f"{tower}.embeddings.position_embedding", 16, 16)
    layer(f"{tower}.post_layernorm", 16, bias=True)
    for i in range(2):
        shapes = {f"self_attn.{part}_proj": (16, 16) for part in ("q", "k", "v", "out")}
        shapes |= {"layer_norm1": (16,), "layer_norm2": (16,)}
        for name, shape in (shapes | {"mlp.fc1": (24, 16), "mlp.fc2": (16, 24)}).items():
            layer(f"{tower}.encoder.layers.{i}.{name}", *shape, bias=True)
        shapes = {f"self_attn.{part}_proj": (32 if part in "qo" else 16, 32) for part in "qkvo"}
        shapes |= {"input_layernorm": (32,), "post_attention_layernorm": (32,)}
        shapes |= {"mlp.gate_proj": (48, 32), "mlp.up_proj": (48, 32), "mlp.down_proj": (32, 48)}
        for name, shape in shapes.items():
            layer(f"model.text_model.layers.{i}.{name}", *shape)
    layer("model.connector.modality_projection.proj", 32, 64)
    layer("model.text_model.norm", 32)
    for name in ("model.text_model.embed_tokens", "lm_head"):
        layer(name, TEXT["vocab_size"], 32)
    save_file({k: v.astype("f") for k, v in arrays.items()}, folder / "model.safetensors")

    pieces = ["<unk>", ".", *(f"▁{word}" for word in WORDS), *SPECIALS]
    config = {"model_type": "idefics3", "scale_factor": 2, "tie_word_embeddings": False}
    config |= {"image_token_id": pieces.index("<image>"), "pad_token_id": 0}
    config |= {"vision_config": VISION, "text_config": TEXT}
    (folder / "config.json").write_text(json.dumps(config))
    spaces = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "never", "split": True}
    plain = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    tokenizer = {
        "version": "1.0",
        "added_tokens": [
            {"id": pieces.index(piece), "content": piece, "special": True, **plain}
            for piece in ("<unk>", *SPECIALS)
        ],
        "pre_tokenizer": spaces,
        "decoder": spaces,
        "model": {"type": "Unigram", "unk_id": 0, "vocab": [[piece, -1.0] for piece in pieces]},
    }
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    return folder
