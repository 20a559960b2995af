"""Runs every stage of a preset, and skips those whose inputs and settings are unchanged.

Usage: sglstm-experiment --preset=NAME --annotations=FILE --image_dir=DIR --work_dir=OUT

With no preset it runs `robust` on the annotations, or the demo if there are none.
"""

import json
import os
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING

from absl import logging

from tf_sglstm.bin import command, flags, prepare, train
from tf_sglstm.bin.flags import FLAGS
from tf_sglstm.dataset.settings import SourceSettings
from tf_sglstm.errors import InputError
from tf_sglstm.experiments import rerun
from tf_sglstm.experiments.layout import WorkFolder
from tf_sglstm.experiments.settings import ExperimentSettings
from tf_sglstm.rerank.settings import ConceptSettings
from tf_sglstm.storage import hashing, parsing

if TYPE_CHECKING:
    from tf_sglstm.experiments.experiment import Experiment


def _work_dir() -> Path:
    """By default work/PRESET, unless another collection has that."""
    from tf_sglstm.dataset.collection import photo_root
    from tf_sglstm.dataset.folder import MANIFEST, DataManifest

    usual = Path(FLAGS.work_dir or Path("work", FLAGS.preset))
    if FLAGS.work_dir or not FLAGS.annotations:
        return usual
    root = photo_root(flags.read(SourceSettings)).resolve()
    own = usual.with_name(f"{usual.name}-{hashing.digest(str(root))[:8]}")
    if own.exists() or not (usual / "data" / MANIFEST).exists():
        return own if own.exists() else usual
    theirs = Path(DataManifest.load(usual / "data").image_dir).resolve()
    has_moved = not theirs.exists() and theirs.name == root.name
    is_unpacked_here = theirs.is_relative_to(usual.resolve()) and _has_same_annotations(usual)
    return usual if theirs == root or has_moved or is_unpacked_here else own


def _has_same_annotations(work_dir: Path) -> bool:
    folder = WorkFolder(work_dir)
    if not (folder.settings.exists() or folder.command.exists()):
        return True  # Its first run has not finished.
    try:
        last = rerun.last_settings(folder).get("annotations")
    except InputError:
        return False
    return last == list(map(os.path.abspath, FLAGS.annotations))


def work() -> None:
    from tf_sglstm.experiments import checks
    from tf_sglstm.experiments.experiment import Experiment, with_start
    from tf_sglstm.experiments.stages import list_stages, prune, run_stages
    from tf_sglstm.storage import locks

    logging.info("Preset: %s.", FLAGS.preset)
    folder = WorkFolder(_work_dir())
    settings = (flags.read(ExperimentSettings), flags.read(ConceptSettings), FLAGS.keep_above)
    experiment = Experiment(
        FLAGS.preset, folder, prepare.preparation(), train.read_job(), *settings
    )
    if FLAGS.dry_run:
        experiment = with_start(experiment, flags.CHOSEN)
        for name, done in list_stages(experiment.stages(), folder.path):
            print(f"{'done' if done else 'to do':<8}{name}")
        _print_not_run(experiment)
    else:
        with locks.claim(folder.path, "experiment"), command.logging_to(folder.log):
            stages = experiment.stages()  # The data decides which model can be continued.
            prepared = [stage.name for stage in stages].index("data") + 1
            run_stages(stages, folder.path, stop=prepared)
            checks.warn_if_unjudgeable(folder.data)
            experiment = with_start(experiment, flags.CHOSEN)
            run_stages(experiment.stages(), folder.path, start=prepared)
            threads = {"ses_threads": FLAGS.ses_threads} if FLAGS.ses_threads else {}
            rerun.record_settings(folder, {"preset": FLAGS.preset} | flags.chosen() | threads)
            if FLAGS.prune:
                prune(folder.models)
        if FLAGS.json:
            return print(json.dumps(parsing.read_json(folder.results)))
        _print_outcome(experiment)
    return None


def _print_not_run(experiment: "Experiment") -> None:
    for name, reason in experiment.plan.not_run.items():
        print(f"not run {name}: {reason}")


def _print_outcome(experiment: "Experiment") -> None:
    from tf_sglstm.experiments import demo, report_tables
    from tf_sglstm.experiments.record import final_run, read_outcome

    work, (record, results) = experiment.work, read_outcome(experiment.work)
    final = final_run(record, results)
    with parsing.fields_of(work.results):
        table = report_tables.score_table(results, record)
    with parsing.fields_of(work.captions(final)):
        if experiment.is_demo:
            listing = Path(experiment.preparation.source.annotations[0])
            print(f"\n{demo.lesson(listing, work, results)}")
        else:
            print(f"\nCaptions by {final}:")
            for row in parsing.read_json(work.captions(final))[:5]:
                print(f"  {command.printable(row['file_name'])}\t{row['caption']}")
    print(f"\n{report_tables.as_text(table)}\n({record.photos:,} {record.split} photos)")
    _print_not_run(experiment)
    if record.chosen:
        print(f"Chosen on validation: {final}")
    if work.submission_zip(final).exists():
        print(f"For the COCO server: {work.submission_zip(final)}")
    print(f"\nReport: {work.report.absolute()}")
    print(f"Model:  {work.model(final).absolute()}")
    if experiment.is_demo:
        print(f"\n{textwrap.fill(demo.LIMITS, 100)}\n\nFor your own photos:")
        print("  bash run_experiments.sh --annotations=captions.csv --image_dir=photos")
        print("  (Outside a checkout, sglstm-experiment takes the same flags.)")
    else:
        why = results[final]["details"]["verdict"]["why"]
        print("\n" + textwrap.fill(why, 100, break_on_hyphens=False))


def main() -> None:
    names = ("work_dir", "size", "dry_run", "prune", "json", "ses_threads")
    command.run(
        work, __doc__, names, rerun.GROUPS, preset=lambda: "robust" if FLAGS.annotations else "demo"
    )


if __name__ == "__main__":
    main()
