"""Scores a model on a data folder of COCO's photos, without text, with its own and with another's.

    python scripts/measure_built_in.py DATA_DIR [--model_dir=DIR] [--split=val] [--peer=FILE]

A photo's text is simulated: three content words of each reference in turn. The others score it.
With --peer, another captioner's results, it compares the two on the photos in that file instead.
"""

import argparse
import random
from pathlib import Path

from measure_fit import subjects

from tf_sglstm.captioning.manifest import BUILT_IN
from tf_sglstm.captioning.model_folder import load_model
from tf_sglstm.corpus.photo import reference_texts
from tf_sglstm.data.folder import DataFolder
from tf_sglstm.evaluation.intervals import intervals, paired_test
from tf_sglstm.evaluation.metrics import Scorer, Tally
from tf_sglstm.evaluation.results import read_results
from tf_sglstm.pretraining.simulated_text import few_words

References = list[list[str]]


def show_scores(name: str, captions: list[str], references: References) -> None:
    tally = Scorer(references).tally(captions, ["Bleu_4", "CIDEr"])
    for metric, (low, high) in intervals([tally]).items():
        print(f"{name}: {metric} {tally.scores()[metric]:.3f} ({low:.3f} to {high:.3f})")
    pairs = zip(captions, references, strict=True)
    invented = sum(not subjects(caption) <= subjects(" ".join(own)) for caption, own in pairs)
    print(f"{name}: {invented} of {len(captions)} name a person or a dog that no reference names.")


def cider(captions: list[str], scorer: Scorer) -> Tally:
    return scorer.tally(captions, ["CIDEr"])


def show_gain(name: str, first: list[Tally], second: list[Tally]) -> None:
    test = paired_test(first, second)["CIDEr"]
    low, high = test["interval"]
    print(f"{name}: CIDEr {test['difference']:+.3f} ({low:+.3f} to {high:+.3f})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_dir", type=Path)
    parser.add_argument("--model_dir", type=Path, default=BUILT_IN)
    parser.add_argument("--split", default="test")
    parser.add_argument("--peer", type=Path)
    options = parser.parse_args()
    data, model = DataFolder(options.data_dir), load_model(options.model_dir)
    rows = read_results(options.peer) if options.peer else []
    peer = {row["file_name"]: row["caption"] for row in rows}
    photos = [photo for photo in data.held_out(options.split) if not peer or photo.name in peer]
    features, references = {"pooled": data.features(photos)}, reference_texts(photos)

    def captions(texts: list[str] | None) -> list[str]:
        return [each.caption for each in model.caption(features, own_texts=texts)]

    plain = captions(None)
    show_scores("The model", plain, references)
    if peer:
        theirs = [peer[photo.name] for photo in photos]
        show_scores("The peer", theirs, references)
        scorer = Scorer(references)
        show_gain("The model's lead", [cider(plain, scorer)], [cider(theirs, scorer)])
        return
    draw, without, fitting, foreign = random.Random(0), [], [], []
    for turn in range(min(map(len, references))):
        words = [" ".join(few_words(own[turn], 3, draw)) for own in references]
        others = Scorer([own[:turn] + own[turn + 1 :] for own in references])
        without.append(cider(plain, others))
        fitting.append(cider(captions(words), others))
        foreign.append(cider(captions(words[1:] + words[:1]), others))
    show_gain("With its own words", fitting, without)
    show_gain("With another photo's", foreign, without)


if __name__ == "__main__":
    main()
