"""Runs every stage of a preset, and skips those whose inputs and settings are unchanged.

Usage: sglstm-experiment --preset=NAME --annotations=FILE --image_dir=DIR --work_dir=OUT

With no preset it runs `robust` on the annotations, or the demo if there are none.
"""

import json
from pathlib import Path
from typing import TYPE_CHECKING

from absl import logging

from tf_sglstm.bin import command, flags, prepare, train
from tf_sglstm.bin.flags import FLAGS
from tf_sglstm.settings import AuditSettings, ConceptSettings, ExperimentSettings

if TYPE_CHECKING:
    from tf_sglstm.experiments.experiment import Experiment


def work() -> None:
    from tf_sglstm import files, locks
    from tf_sglstm.experiments.experiment import Experiment
    from tf_sglstm.experiments.layout import WorkFolder
    from tf_sglstm.experiments.stages import list_stages, run_stages

    logging.info("Preset: %s.", FLAGS.preset)
    folder = WorkFolder(Path(FLAGS.work_dir or Path("work", FLAGS.preset)))
    settings = (flags.read(ExperimentSettings), flags.read(ConceptSettings), FLAGS.keep_above)
    experiment = Experiment(
        FLAGS.preset, folder, prepare.preparation(), train.read_job(), *settings
    )
    stages = experiment.stages()
    if FLAGS.dry_run:
        for name, done in list_stages(stages, folder.path):
            print(f"{'done' if done else 'to do':<8}{name}")
    else:
        with locks.claim(folder.path, "experiment"):
            run_stages(stages, folder.path)
        if FLAGS.json:
            return print(json.dumps(files.read_json(folder.results)))
        _print_outcome(experiment)
    for name, reason in experiment.plan.not_run.items():
        print(f"not run {name}: {reason}")
    return None


def _print_outcome(experiment: "Experiment") -> None:
    from tf_sglstm import files
    from tf_sglstm.experiments import tables
    from tf_sglstm.experiments.record import read_outcome

    work, (record, results) = experiment.work, read_outcome(experiment.work)
    runs = [run.name for run in experiment.plan.runs if run.listed]
    final = record.chosen or runs[-1]
    with files.fields_of(work.results):
        table = tables.score_table(results, record)
    with files.fields_of(work.captions(final)):
        print(f"\nCaptions by {final}:")
        for row in files.read_json(work.captions(final))[:5]:
            print(f"  {command.printable(row['file_name'])}\t{row['caption']}")
    print(f"\n{tables.as_text(table)}\n({record.photos:,} {record.split} photos)")
    if record.chosen:
        print(f"Chosen on validation: {final}")
    if work.submission(final).exists():
        print(f"For the COCO server: {work.submission(final)}")
    print(f"\nReport: {work.report.absolute()}")
    print(f"Model:  {work.model(final).absolute()}")
    if experiment.is_demo:
        print("\nThis was a demo on drawn pictures and generated text. For your own photos:")
        print("  bash run_experiments.sh --annotations=captions.csv --image_dir=photos")
        print("  (Outside a checkout, sglstm-experiment takes the same flags.)")


def main() -> None:
    groups = (ExperimentSettings, *prepare.GROUPS, *train.GROUPS, AuditSettings, ConceptSettings)
    names = ("work_dir", "size", "dry_run", "json", "ses_threads")
    command.run(
        work, __doc__, names, groups, preset=lambda: "robust" if FLAGS.annotations else "demo"
    )


if __name__ == "__main__":
    main()
