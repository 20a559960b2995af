"""Times training and decoding beside plain Keras, PyTorch and the bare matrix products.

Usage: sglstm-benchmark --size=small|paper [--precision=float32|bfloat16] [--json]
"""

import importlib.util
import json

from absl import logging

from tf_sglstm.bin import command, flags
from tf_sglstm.bin.flags import FLAGS
from tf_sglstm.errors import InputError

LABELS = {
    "ours": "tf_sglstm",
    "plain": "keras.layers.RNN",
    "peer": "PyTorch",
    "limit": "matrix products",
}


def work() -> None:
    from tf_sglstm.benchmark.timing import TASKS, benchmark

    precision = flags.choice("precision", ("float32", "bfloat16"))
    if FLAGS.rounds < 1:
        raise InputError(f"--rounds must be 1 or more, but is {FLAGS.rounds}.")
    peer = FLAGS.peer and importlib.util.find_spec("torch")
    if FLAGS.peer and not peer:
        logging.warning("PyTorch is not installed, so its peer is absent: pip install '.[peer]'.")
    names = [name for name in LABELS if peer or name != "peer"]
    result = benchmark(names, FLAGS.size or "small", precision, FLAGS.rounds)
    if FLAGS.json:
        return print(json.dumps(result))
    print(f"{result['size']}, {precision}: the median of {FLAGS.rounds} turns (least to most)")
    print(f"{'':<18}{'training, words/s':>30}{'decoding, photos/s':>30}{'peak GiB':>10}")
    for name, own in result["contenders"].items():
        cells = [
            "{:,.1f} ({:,.0f} to {:,.0f})".format(own[k], *own["spread"][k]) for k in TASKS.values()
        ]
        print(f"{LABELS[name]:<18}{cells[0]:>30}{cells[1]:>30}{own['peak_memory_gib']:>10.2f}")
    if peer:
        ratios = [result[key] / result["contenders"]["peer"][key] for key in TASKS.values()]
        print("Against PyTorch: training {:.2f} times, decoding {:.2f} times.".format(*ratios))
    return None


def main() -> None:
    command.run(work, __doc__, ("size", "precision", "rounds", "peer", "json"))


if __name__ == "__main__":
    main()
