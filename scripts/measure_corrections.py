"""Corrects captions in sglstm-review, retrains, and counts the corrections that the model follows.

    python -m scripts.measure_corrections LISTING NEW_FOLDER [--count=20]

LISTING is JSON Lines of `image` and `description`. Its first descriptions stand in for a person's
corrections. As many photos again are left alone, to show what retraining does to other captions.
"""

import argparse
import json
import shutil
import time
from pathlib import Path
from typing import Any

from scripts.measure_review import request, serving
from tf_sglstm import Captioner
from tf_sglstm.text.tokens import words_of


def correct_and_retrain(address: str, corrections: dict[str, str]) -> None:
    def wait() -> Any:
        while (job := request(address, "api/status")["job"])["state"] == "running":
            time.sleep(1)
        return job

    wait()
    for name, text in corrections.items():
        seen = dict.fromkeys(request(address, f"api/search?mode=name&query={name}")["ids"])
        request(address, "api/change", {"action": "edit", "seen": seen, "text": text})
    request(address, "api/retrain", {})
    print("Retraining:", wait()["state"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("listing", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--count", type=int, default=20)
    options = parser.parse_args()
    rows = list(map(json.loads, options.listing.read_bytes().splitlines()[: 2 * options.count]))
    options.folder.mkdir()
    photos = [options.folder / f"photo{number:05}.jpg" for number in range(len(rows))]
    for row, photo in zip(rows, photos, strict=True):
        shutil.copyfile(options.listing.parent / row["image"], photo)
    corrections = {photos[n].name: rows[n]["description"] for n in range(options.count)}

    with serving(options.folder) as address:
        correct_and_retrain(address, corrections)

    model, followed = options.folder / ".sglstm-review/models/robust", 0
    for photo, caption in zip(
        photos, Captioner.load(model, edits=False).caption(photos), strict=True
    ):
        wanted = corrections.get(photo.name, "")
        followed += bool(wanted) and words_of(caption) == words_of(wanted)
        print(photo.name, caption, wanted, sep="\t")
    print(f"{model} follows {followed} of {len(corrections)} corrections word for word.")


if __name__ == "__main__":
    main()
