"""Times a job beside its peers, which take turns.

    python -m scripts.benchmark --size=small|paper [--precision=float32|bfloat16] [--json]
    python -m scripts.benchmark --job=transformer
    python -m scripts.benchmark --job=encode --encoder=NAME --image_dir=DIR
    python -m scripts.benchmark --job=describe|stages|caption|start --image_dir=DIR

The first two train and decode beside PyTorch. `encode` runs an encoder beside its PyTorch original.
`describe` goes from files to the describer's captions, beside the same model in PyTorch at
--precision, and `stages` says where that time goes. `caption` is --fast beside SmolVLM-256M,
also at --precision. `start` describes one photo in a new process, as PyTorch does.
"""

import argparse
import importlib.util
import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from absl import logging

from scripts.benchmark import jobs
from tf_sglstm.encoders.settings import PRECISIONS
from tf_sglstm.errors import InputError

LABELS = {"ours": "tf_sglstm", "plain": "keras.layers.RNN", "limit": "matrix products"}
# Each job's peer, and the packages that it needs.
PEERS = {
    "lstm": ("PyTorch", ["torch"]),
    "transformer": ("PyTorch", ["torch"]),
    "encode": ("PyTorch", ["torch", "timm", "transformers"]),
    "caption": ("SmolVLM-256M", ["torch", "transformers"]),
    "describe": ("PyTorch", ["torch", "transformers"]),
    "stages": ("", []),
    "start": ("PyTorch", ["torch", "transformers"]),
}
HEADINGS = {"train_words_per_s": "training, words/s", "decode_photos_per_s": "decoding, photos/s"}


def main(arguments: Sequence[str] | None = None) -> None:
    """Runs the job that the arguments name, and prints its rates."""
    given = _parse(arguments)
    logging.set_verbosity(logging.INFO)
    peer, packages = PEERS[given.job]
    if given.peer and not all(map(importlib.util.find_spec, packages)):
        logging.warning("%s is not installed, so its peer is absent: pip install '.[peer]'.", peer)
        given.peer = False
    try:
        if given.job == "stages":
            from scripts.benchmark.stages import print_stages  # It needs TensorFlow.

            return print_stages(jobs.photos_in(given.image_dir)[: jobs.DESCRIBED])
        result = _measure(given)
    except (InputError, OSError) as error:
        sys.exit(f"Error: {error}")
    if given.json:
        print(json.dumps(result))
    else:
        _print_table(result, LABELS | {"peer": peer})


def _parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "python -m scripts.benchmark",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--job", choices=PEERS, default="lstm")
    parser.add_argument("--size", choices=("small", "paper"), default="small")
    parser.add_argument("--precision", choices=("float32", "bfloat16"), default="float32")
    parser.add_argument("--encoder", choices=jobs.ENCODERS, default="siglip")
    parser.add_argument("--encoder_precision", choices=PRECISIONS, default="")
    parser.add_argument("--image_dir", type=Path, help="The photos to encode or caption.")
    parser.add_argument("--rounds", type=int, default=9, help="Turns that each contender takes.")
    parser.add_argument("--nopeer", dest="peer", action="store_false", help="Leave the peer out.")
    parser.add_argument("--json", action="store_true", help="Print one JSON object.")
    given = parser.parse_args(arguments)
    if given.rounds < 1:
        parser.error(f"--rounds must be 1 or more, but is {given.rounds}")
    if given.job not in ("lstm", "transformer") and not given.image_dir:
        parser.error(f"--job={given.job} needs --image_dir")
    return given


def _measure(given: argparse.Namespace) -> dict[str, Any]:
    folder, precision, rounds = given.image_dir, given.encoder_precision, given.rounds
    if given.job == "encode":
        return jobs.encode(given.encoder, precision, folder, given.peer, rounds)
    if given.job == "caption":
        return jobs.caption(folder, precision, given.precision, given.peer, rounds)
    if given.job == "describe":
        return jobs.describe(folder, given.precision, given.peer, rounds)
    if given.job == "start":
        return jobs.start(folder, given.peer, rounds)
    peer = ["peer"] if given.peer else []
    if given.job == "transformer":
        return jobs.benchmark(["ours", *peer], "transformer", given.precision, rounds)
    return jobs.benchmark(["ours", "plain", *peer, "limit"], given.size, given.precision, rounds)


def _print_table(result: dict[str, Any], labels: dict[str, str]) -> None:
    tasks, contenders = list(result["spread"]), result["contenders"]
    about = [
        result[name] for name in ("size", "precision", "encoder", "processor") if name in result
    ]
    print(f"{', '.join(about)}: the median of {result['rounds']} turns (least to most)")
    headings = (HEADINGS.get(task, task.replace("_per_", "/")) for task in tasks)
    print(" " * 18 + "".join(f"{heading:>36}" for heading in headings) + f"{'peak GiB':>10}")
    for name, own in contenders.items():
        cells = ("{:,.3f} ({:,.2f} to {:,.2f})".format(own[k], *own["spread"][k]) for k in tasks)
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


if __name__ == "__main__":
    main()
