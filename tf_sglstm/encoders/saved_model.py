"""The user's own encoder: a TF Hub handle or a SavedModel folder."""

import warnings

import tensorflow as tf

from tf_sglstm.encoders.spec import Network


def saved_model(handle: str) -> Network:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # It imports pkg_resources, which warns.
        import tensorflow_hub as hub

    module = hub.load(handle)

    def network(pixels: tf.Tensor) -> dict[str, tf.Tensor]:
        signatures = getattr(module, "signatures", {})
        call = module if callable(module) else signatures.get("default")
        output = (call or signatures["serving_default"])(pixels / 255)
        if isinstance(output, dict):
            if len(output) > 1 and "default" not in output:
                raise ValueError(f"it has several outputs and no 'default': {sorted(output)}")
            output = output.get("default", next(iter(output.values())))
        if output.shape.rank > 2:  # a feature map, or tokens
            output = tf.reduce_mean(output, list(range(1, output.shape.rank - 1)))
        return {"pooled": tf.cast(output, tf.float32)}

    return network
