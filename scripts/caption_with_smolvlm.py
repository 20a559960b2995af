"""Captions a listing's first test photos with SmolVLM-256M. Needs torch and transformers.

    python scripts/caption_with_smolvlm.py LISTING OUTPUT.json [--photos=100] [--split=val]

It sees one 512-pixel tile. Its stock opening is cut, which raises its score, as is all after its
first sentence. `measure_built_in.py --peer` scores the output.
"""

import argparse
import json
import re
import time
from pathlib import Path

from tf_sglstm.benchmark.smolvlm import PROMPT, SmolVlm

OPENING = re.compile(
    r"^(in (this|the) (image|picture|photo),? (we can see|i can see|there (is|are))?"
    r"|(this|the) (image|picture|photo) (shows|depicts|features|is of))\s*",
    re.IGNORECASE,
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("listing", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--photos", type=int, default=100)
    parser.add_argument("--split", default="test")
    parser.add_argument("--prompt", default=PROMPT)
    options = parser.parse_args()
    rows = map(json.loads, options.listing.read_bytes().splitlines())
    names = [row["image"] for row in rows if row["split"] == options.split][: options.photos]

    model = SmolVlm(options.prompt)
    results, began = [], time.process_time()
    for name in names:
        [whole] = model([options.listing.parent / name])
        caption = OPENING.sub("", whole.strip()).partition(". ")[0]
        results.append({"file_name": name, "caption": caption, "whole": whole})
    options.output.write_text(json.dumps(results, indent=1))
    print(f"{(time.process_time() - began) / len(names):.1f} s of processor time a photo.")


if __name__ == "__main__":
    main()
