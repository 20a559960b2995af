"""Times a job beside its peers, which take turns.

Usage: sglstm-benchmark --size=small|paper [--precision=float32|bfloat16] [--json]
       sglstm-benchmark --job=transformer
       sglstm-benchmark --job=encode --encoder=NAME [--encoder_precision=TYPE] --image_dir=DIR
       sglstm-benchmark --job=caption|start --image_dir=DIR

The first two train and decode beside PyTorch. `encode` runs an encoder beside its PyTorch original.
`caption` goes from files to captions beside SmolVLM-256M. `start` captions one photo in a new
process, beside a process that only imports TensorFlow.
"""

import importlib.util
import json
from typing import Any

from absl import logging

from tf_sglstm.bin import command, flags
from tf_sglstm.bin.flags import FLAGS
from tf_sglstm.encoders.settings import EncoderSettings
from tf_sglstm.errors import InputError

LABELS = {"ours": "tf_sglstm", "plain": "keras.layers.RNN", "limit": "matrix products"}
# Each job's peer, and the packages that it needs.
PEERS = {
    "lstm": ("PyTorch", ["torch"]),
    "transformer": ("PyTorch", ["torch"]),
    "encode": ("PyTorch", ["torch", "timm", "transformers"]),
    "caption": ("SmolVLM-256M", ["torch", "transformers"]),
    "start": ("import tensorflow", []),
}
HEADINGS = {"train_words_per_s": "training, words/s", "decode_photos_per_s": "decoding, photos/s"}


def work() -> None:
    job = flags.choice("job", tuple(PEERS), "lstm")
    if FLAGS.rounds < 1:
        raise InputError(f"--rounds must be 1 or more, but is {FLAGS.rounds}.")
    peer, packages = PEERS[job]
    missing = [name for name in packages if not importlib.util.find_spec(name)]
    if FLAGS.peer and missing:
        logging.warning("%s is not installed, so its peer is absent: pip install '.[peer]'.", peer)
    result = _measure(job, FLAGS.peer and not missing)
    if FLAGS.json:
        print(json.dumps(result))
    else:
        _print_table(result, LABELS | {"peer": peer})


def _measure(job: str, peer: bool) -> dict[str, Any]:
    from tf_sglstm.benchmark import jobs

    if job in ("lstm", "transformer"):
        names = ["ours", "plain", "peer", "limit"] if job == "lstm" else ["ours", "peer"]
        size = FLAGS.size or "small" if job == "lstm" else job
        precision = flags.choice("precision", ("float32", "bfloat16"))
        return jobs.benchmark(
            [n for n in names if peer or n != "peer"], size, precision, FLAGS.rounds
        )
    folder, precision = flags.path("image_dir"), flags.read(EncoderSettings).encoder_precision
    if job == "encode":
        return jobs.encode(FLAGS.encoder or "siglip", precision, folder, peer, FLAGS.rounds)
    if job == "caption":
        return jobs.caption(folder, precision, peer, FLAGS.rounds)
    return jobs.start(folder, FLAGS.rounds)


def _print_table(result: dict[str, Any], labels: dict[str, str]) -> None:
    tasks, contenders = list(result["spread"]), result["contenders"]
    about = [
        result[name] for name in ("size", "precision", "encoder", "processor") if name in result
    ]
    print(f"{', '.join(about)}: the median of {FLAGS.rounds} turns (least to most)")
    headings = (HEADINGS.get(task, task.replace("_per_", "/")) for task in tasks)
    print(" " * 18 + "".join(f"{heading:>36}" for heading in headings) + f"{'peak GiB':>10}")
    for name, own in contenders.items():
        cells = ("{:,.2f} ({:,.1f} to {:,.1f})".format(own[k], *own["spread"][k]) for k in tasks)
        row = "".join(f"{cell:>36}" for cell in cells) + f"{own['peak_memory_gib']:>10.2f}"
        print(f"{labels.get(name, name):<18}{row}")
    if peer := contenders.get("peer"):
        for name in (name for name in contenders if name not in ("peer", "plain", "limit")):
            own = contenders[name]
            ratios = " and ".join(f"{own[task] / peer[task]:.2f}" for task in tasks)
            errors = " and ".join(f"{error:.1e}" for error in own.get("error", {}).values())
            print(
                f"{labels.get(name, name)} against {labels['peer']}: {ratios} times as fast."
                + (f" Its features differ by {errors} of their length." if errors else "")
            )


def main() -> None:
    names = "job size precision encoder encoder_precision image_dir rounds peer json".split()
    command.run(work, __doc__, names)


if __name__ == "__main__":
    main()
