"""Writes one SavedModel from JPEG or PNG bytes to captions, for TensorFlow Serving and hub.load.

Usage: sglstm-export [--model_dir=DIR] --output=OUT

Its `serving_default` signature takes `photos`, and gives `captions` and `scores`. A SigLIP model
also gives `fits`.
"""

import dataclasses
from pathlib import Path

from tf_sglstm.bin import command, flags
from tf_sglstm.bin.flags import FLAGS
from tf_sglstm.decoding.settings import DecodeSettings
from tf_sglstm.encoders.settings import EncoderSettings
from tf_sglstm.errors import InputError


def work() -> None:
    output = flags.path("output").absolute()
    flags.require_utf8("output")
    if output.exists() and (not output.is_dir() or any(output.iterdir())):
        raise InputError(f"{output} is already there. Name a new or empty folder.")

    from tf_sglstm.captioning.export import export
    from tf_sglstm.captioning.manifest import default_model
    from tf_sglstm.captioning.model_folder import has_reranker, load_model
    from tf_sglstm.encoders.encoder import encoder_for
    from tf_sglstm.storage import atomic

    atomic.require_writable(output / "saved_model.pb")
    folder = Path(FLAGS.model_dir or default_model(FLAGS.encoder, FLAGS.encoder_weights))
    if FLAGS.rerank and has_reranker(folder):
        raise InputError(
            f"{folder} has a reranker, which cannot go into a graph. --norerank leaves it out."
        )
    model = load_model(folder, reranker=False)
    settings = dataclasses.replace(model.decoding, **flags.given(DecodeSettings))
    if settings.sample or settings.n_best > 1:
        raise InputError("The export gives one caption by beam search: no --sample or --n_best.")
    encoder = encoder_for(model.encoder, flags.read(EncoderSettings), folder)
    export(model, encoder, settings, output, FLAGS.encoder_weights)
    print(f"Wrote {output}.")


def main() -> None:
    command.run(work, __doc__, ("model_dir", "output", "rerank"), (DecodeSettings, EncoderSettings))


if __name__ == "__main__":
    main()
