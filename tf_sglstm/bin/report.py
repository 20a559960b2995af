"""Writes an experiment's report as one HTML page, and its tables as CSV, Markdown and LaTeX.

Usage: sglstm-report --work_dir=DIR [--output=FILE.html]
"""

from tf_sglstm.bin import command, flags
from tf_sglstm.bin.flags import FLAGS
from tf_sglstm.experiments.settings import ExperimentSettings


def work() -> None:
    from tf_sglstm.experiments.layout import WorkFolder
    from tf_sglstm.experiments.report import write_report

    folder = WorkFolder(flags.path("work_dir"))
    path = flags.output(FLAGS.output, (".html", ".htm")) if FLAGS.output else folder.report
    write_report(
        folder,
        path,
        flags.read(ExperimentSettings).gallery_size,
        FLAGS.image_dir,
        FLAGS.show_outside_photos,
    )
    print(f"Wrote {path}, and its tables into {path.parent / 'tables'}.")


def main() -> None:
    command.run(
        work,
        __doc__,
        ("work_dir", "output", "overwrite", "gallery_size", "image_dir", "show_outside_photos"),
    )


if __name__ == "__main__":
    main()
