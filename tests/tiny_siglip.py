"""A SigLIP checkpoint, small and set by hand, that knows which of three colours a photo holds."""

import io
import json

import numpy as np

WIDTH, PATCH, COLOURS = 12, 56, ("red", "green", "blue")


def save(folder):
    import sentencepiece
    from safetensors.numpy import save_file

    words = "a sky over land here we can see high above wide field photo of"
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter([f"{words} {' '.join(COLOURS)}"] * 9),
        model_writer=(model := io.BytesIO()),
        model_type="word",
        vocab_size=20,
        hard_vocab_limit=False,
        pad_id=0,
        eos_id=1,
        unk_id=2,
        bos_id=-1,
        minloglevel=2,
    )
    (folder / "spiece.model").write_bytes(model.getvalue())
    pieces = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    eye, zeros = np.eye(WIDTH), np.zeros((WIDTH, WIDTH))
    colours = eye[:3] - eye[3:6]  # Each sums to zero, so that a layer norm only scales it.
    arrays = {"logit_scale": np.log([40.0]), "logit_bias": np.array([-40.0])}

    def dense(name, weight):
        arrays.update({f"{name}.weight": weight, f"{name}.bias": np.zeros(len(weight))})

    def block(name, attention):
        for part in ("q_proj", "k_proj", "v_proj", "out_proj"):
            dense(f"{name}.self_attn.{part}", zeros if part[0] in "qk" else attention)
        for part in ("layer_norm1", "layer_norm2"):
            dense(f"{name}.{part}", np.ones(WIDTH))
        for part in ("fc1", "fc2"):
            dense(f"{name}.mlp.{part}", zeros)

    # Attention with no queries is a mean: of the patches' colours, or of the colour words.
    centred = (np.eye(3) - 1 / 3) @ colours
    kernel = np.tile(centred.T[:, :, None, None], (1, 1, PATCH, PATCH)) / PATCH**2
    dense("vision_model.embeddings.patch_embedding", kernel)
    # A little of each patch's row, for the captioner to tell top from bottom by.
    rows = np.repeat([1, 1, -1, -1], 4)[:, None] * (eye[6] - eye[7])
    arrays["vision_model.embeddings.position_embedding.weight"] = 0.3 * rows
    block("vision_model.encoder.layers.0", zeros)
    for name in (
        "vision_model.post_layernorm",
        "vision_model.head.layernorm",
        "text_model.final_layer_norm",
    ):
        dense(name, np.ones(WIDTH))
    arrays["vision_model.head.probe"] = np.zeros((1, 1, WIDTH))
    arrays["vision_model.head.attention.in_proj_weight"] = np.vstack([zeros, zeros, eye])
    arrays["vision_model.head.attention.in_proj_bias"] = np.zeros(3 * WIDTH)
    dense("vision_model.head.attention.out_proj", eye)
    for part in ("fc1", "fc2"):
        dense(f"vision_model.head.mlp.{part}", zeros)
    embedding = np.zeros((pieces.get_piece_size(), WIDTH))
    embedding[[pieces.encode(colour)[0] for colour in COLOURS]] = centred
    arrays["text_model.embeddings.token_embedding.weight"] = embedding
    arrays["text_model.embeddings.position_embedding.weight"] = np.zeros((64, WIDTH))
    block("text_model.encoder.layers.0", eye)
    dense("text_model.head", eye)
    save_file(
        {k: np.ascontiguousarray(v, "f") for k, v in arrays.items()}, folder / "model.safetensors"
    )
    tower = {"num_hidden_layers": 1, "num_attention_heads": 2}
    (folder / "config.json").write_text(json.dumps({"vision_config": tower, "text_config": tower}))
    return folder
