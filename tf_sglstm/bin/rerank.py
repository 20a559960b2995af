"""Reranks any captioner's n-best lists by the concepts in each photo.

Usage: sglstm-rerank --candidates=FILE --concepts=FILE --output=FILE.json --theta=0.5
       sglstm-rerank --candidates=FILE --concepts=FILE --output=FILE.json
                     --val_candidates=FILE [--val_concepts=FILE] --references=FILE
       sglstm-rerank --candidates=FILE --image_dir=DIR --method=fit|siglip --theta=0.5
       sglstm-rerank --model_dir=DIR --data_dir=DIR --method=neivote|hierse|siglip|fit

The second form tunes theta and the numbers of concepts and sentences on validation photos. The
third looks at the photos itself. The last tunes a reranker for a model and saves it with that, for
sglstm-caption and Captioner to apply.
"""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from absl import logging

from tf_sglstm.bin import command, flags
from tf_sglstm.bin.flags import FLAGS
from tf_sglstm.dataset.settings import ReadSettings
from tf_sglstm.decoding.candidate import Candidate
from tf_sglstm.errors import InputError
from tf_sglstm.evaluation import results
from tf_sglstm.evaluation.metrics import require_metric
from tf_sglstm.evaluation.photo_index import index_rows, read_references
from tf_sglstm.evaluation.settings import METRICS
from tf_sglstm.progress import counted
from tf_sglstm.rerank.matches import FitMatches, Matches, as_log_scores
from tf_sglstm.rerank.reranker import Tuning, tune
from tf_sglstm.rerank.settings import ConceptSettings
from tf_sglstm.storage import atomic, locks


def work() -> None:
    if FLAGS.model_dir and FLAGS.candidates:
        raise InputError("Pass --model_dir or --candidates, not both. See --help.")
    if FLAGS.model_dir:
        return _attach()
    rows, matches = _read(flags.path("candidates"), FLAGS.concepts)
    output = FLAGS.output and flags.output(FLAGS.output, (".json", ".jsonl"))
    tuning = _tuning(max(len(each.candidates) for each in matches))
    logging.info("Reranking with %s.", tuning)
    reranked = []
    for row, each in zip(rows, matches, strict=True):
        ranked = each.rerank(tuning.theta, tuning.m, tuning.k)
        names = {key: row[key] for key in ("image_id", "file_name") if key in row}
        reranked.append(names | ranked[0].to_json() | {"candidates": [c.to_json() for c in ranked]})
    if output:
        return atomic.write_json_list(output, reranked)
    return print(json.dumps(reranked, indent=1))


def _read(candidates: Path, concepts_file: str) -> tuple[list[dict[str, Any]], list[Matches]]:
    rows, lists = results.read_results(candidates, "candidates"), []
    for row in rows:
        lists.append([Candidate(*c) for c in results.scored_texts(row, "candidates", candidates)])
        if not lists[-1]:
            raise InputError(f"{candidates}: the photo {row['image_id']} has no candidates.")
    if not concepts_file:
        return rows, _matches_by_siglip(rows, as_log_scores(lists), candidates)
    concepts = Path(concepts_file)
    index = index_rows(results.read_results(concepts, "concepts"), concepts)
    found = [index.get(str(row.get("file_name") or ""), row["image_id"]) for row in rows]
    if not any(found):
        index.require(rows[0], "concepts")
    if missing := found.count(None):
        logging.warning("%s lacks %d of the photos. Their order stays.", concepts, missing)
    detected = [results.scored_texts(row, "concepts", concepts) if row else [] for row in found]
    pairs = zip(as_log_scores(lists), detected, strict=True)
    return rows, [Matches(*pair, FLAGS.concept_score) for pair in pairs]


def _matches_by_siglip(
    rows: list[dict[str, Any]], lists: Sequence[Sequence[Candidate]], path: Path
) -> list[Matches]:
    from tf_sglstm.captioning.drafts import check_any
    from tf_sglstm.captioning.scenes import scenes_of
    from tf_sglstm.library.captioner import Captioner
    from tf_sglstm.storage.cache import content_keys

    if FLAGS.method not in ("fit", "siglip") or not FLAGS.image_dir:
        raise InputError("Pass --concepts, or --image_dir with --method=fit or siglip.")
    model, matches = Captioner.load(encoder_weights=FLAGS.encoder_weights).model, list[Matches]()
    for row, own in counted(zip(rows, lists, strict=True), "Reranking", len(rows), "photos"):
        photo = Path(FLAGS.image_dir, str(row.get("file_name") or row["image_id"]))
        [features] = model.features([photo], content_keys([photo]))
        if isinstance(features, InputError):
            raise InputError(f"{path} names {photo}: {features}")
        if FLAGS.method == "siglip" and model.bank:
            best = model.bank.best(features["pooled"][0], FLAGS.num_concepts)
            matches.append(Matches(own, best, FLAGS.concept_score))
        else:
            assert model.bank
            [scene] = scenes_of(model.bank, None, features)
            fits = [check_any(scene, each.caption, model.matcher).fit for each in own]
            matches.append(FitMatches(own, np.array(fits)))
    return matches


def _metric() -> str:
    require_metric(metric := flags.choice("metric", METRICS), "metric")
    return metric


def _tuning(longest: int) -> Tuning:
    if FLAGS["theta"].present:
        if not 0 <= FLAGS.theta <= 1:
            raise InputError(f"--theta must be from 0 to 1, but is {FLAGS.theta}.")
        return Tuning(FLAGS.theta, FLAGS.num_concepts, longest)
    if not FLAGS.val_candidates:
        raise InputError("Pass --theta, or --val_candidates and --references to tune it.")
    rows, matches = _read(Path(FLAGS.val_candidates), FLAGS.val_concepts or FLAGS.concepts)
    index = read_references(flags.path("references"), flags.read(ReadSettings))
    return tune(matches, index.require_each(rows, "reference"), _metric())


def _attach() -> None:
    from tf_sglstm.bin.concepts import detector_for
    from tf_sglstm.captioning.attach import N_BEST, tune_reranker
    from tf_sglstm.captioning.manifest import RERANKER
    from tf_sglstm.captioning.model_folder import load_model
    from tf_sglstm.dataset.folder import DataFolder

    if FLAGS["theta"].present:
        raise InputError("--theta is for --candidates. With --model_dir it is tuned.")
    folder = flags.path("model_dir")
    data = DataFolder(flags.path("data_dir"), encoder_weights=FLAGS.encoder_weights)
    metric = _metric()
    model = load_model(folder, reranker=False)
    n_best = FLAGS.n_best if FLAGS["n_best"].present else N_BEST
    with locks.hold(folder, "model"):
        detector, concepts = detector_for(data), flags.read(ConceptSettings)
        reranker = tune_reranker(model, folder, data, detector, metric, concepts, n_best)
        reranker.save(folder / RERANKER)
    print(f"Saved a reranker in {folder}, with {reranker.tuning}.")


def main() -> None:
    names = """candidates concepts output theta val_candidates val_concepts references metric
        model_dir data_dir image_dir n_best word_vectors overwrite encoder_weights""".split()
    command.run(work, __doc__, names, (ConceptSettings, ReadSettings))


if __name__ == "__main__":
    main()
