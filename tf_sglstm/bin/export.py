"""Writes one SavedModel from JPEG or PNG bytes to captions, for TensorFlow Serving and hub.load.

Usage: sglstm-export [--model_dir=DIR] --output=OUT

Its `serving_default` signature takes `photos`, and gives `captions` and `scores`. A SigLIP model
also gives `fits`. An --output that ends in .tflite is for LiteRT: it takes one photo's `pixels`,
and gives `text` and `score`.
"""

import dataclasses
from pathlib import Path

from absl import logging

from tf_sglstm.bin import command, flags
from tf_sglstm.bin.flags import FLAGS
from tf_sglstm.decoding.settings import DecodeSettings
from tf_sglstm.encoders.settings import EncoderSettings
from tf_sglstm.errors import InputError


def work() -> None:
    output = flags.path("output").absolute()
    flags.require_utf8("output")
    is_lite = output.suffix.lower() == ".tflite"
    if output.exists() and (is_lite or not output.is_dir() or any(output.iterdir())):
        kind = "file" if is_lite else "or empty folder"
        raise InputError(f"{output} is already there. Name a new {kind}.")

    from tf_sglstm.captioning.export import export, export_lite
    from tf_sglstm.captioning.manifest import BUILT_IN, has_reranker, is_found_bad
    from tf_sglstm.captioning.model_folder import load_model
    from tf_sglstm.encoders.encoder import encoder_for
    from tf_sglstm.storage import atomic

    atomic.require_writable(output if is_lite else output / "saved_model.pb")
    folder = Path(FLAGS.model_dir or BUILT_IN)
    if is_found_bad(folder) and not FLAGS.ignore_verdict:
        raise InputError(
            f"{folder} failed its experiment's check. To export it anyway, pass --ignore_verdict."
        )
    if FLAGS.rerank and has_reranker(folder):
        raise InputError(
            f"{folder} has a reranker, which cannot go into a graph. --norerank leaves it out."
        )
    model = load_model(folder, reranker=False)
    if model.bank:
        logging.info("The export is plainer than sglstm-caption, and lacks a collection's names.")
    settings = dataclasses.replace(model.decoding, **flags.given(DecodeSettings))
    if settings.sample or settings.n_best > 1:
        raise InputError("The export gives one caption by beam search: no --sample or --n_best.")
    wanted = flags.read(EncoderSettings)
    precision = wanted.encoder_precision or (model.encoder.precision if is_lite else "float32")
    if wanted.encoder_precision not in ("", "float32", "int8" if is_lite else ""):
        raise InputError("The export is in float32, or for LiteRT also --encoder_precision=int8.")
    encoder = encoder_for(
        model.encoder, dataclasses.replace(wanted, encoder_precision="float32"), folder
    )
    if is_lite:
        export_lite(model, encoder, settings, output, int8=precision == "int8")
    else:
        export(model, encoder, settings, output, FLAGS.encoder_weights)
    print(f"Wrote {output}.")


def main() -> None:
    command.run(
        work,
        __doc__,
        ("model_dir", "output", "rerank", "ignore_verdict"),
        (DecodeSettings, EncoderSettings),
    )


if __name__ == "__main__":
    main()
