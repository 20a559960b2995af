"""Starts a local web app for reviewing, correcting and exporting captions, and prints its address.

Usage: sglstm-review --work_dir=DIR
       sglstm-review PHOTO_FOLDER [--model_dir=DIR] [--work_dir=WHERE_TO_KEEP_THE_LIBRARY]
"""

import secrets
from pathlib import Path

from tf_sglstm.bin import command, flags
from tf_sglstm.bin.flags import FLAGS
from tf_sglstm.captioning.writers.settings import WriterSettings
from tf_sglstm.errors import InputError
from tf_sglstm.library.opening import in_use
from tf_sglstm.review.project import Project
from tf_sglstm.review.settings import ReviewSettings


def work(arguments: list[str]) -> None:
    if len(arguments) > 1 or not (arguments or FLAGS.work_dir):
        raise InputError("Name one photo folder, or an experiment with --work_dir. See --help.")
    if not 0 <= FLAGS.port <= 65535:
        raise InputError(f"--port must be from 0 to 65535, but is {FLAGS.port}.")
    settings, chosen = flags.read(ReviewSettings), flags.given(ReviewSettings)
    if FLAGS["writer_style"].present and not FLAGS.writer:  # With a server, it is only that one's.
        chosen["writer_style"] = FLAGS.writer_style
    if arguments:
        work_dir = Path(FLAGS.work_dir) if FLAGS.work_dir else None
        project = Project.of_photos(Path(arguments[0]), work_dir, settings, chosen)
    else:
        project = Project.of_experiment(Path(FLAGS.work_dir), settings, chosen)
    if FLAGS.refresh_only:
        from tf_sglstm.review.refresh import refresh

        refresh(project)
    elif FLAGS.answer:
        from tf_sglstm.review.questions import answer

        answer(project, flags.read(WriterSettings), FLAGS.answer)
    else:
        with in_use(project.location):
            _serve(project)


def _serve(project: Project) -> None:
    import waitress

    from tf_sglstm.review.app import make_app
    from tf_sglstm.review.jobs import Jobs, captioning

    token = secrets.token_urlsafe(24)
    app = make_app(project, jobs := Jobs(), token, flags.read(WriterSettings))
    try:
        server = waitress.create_server(app, host="127.0.0.1", port=FLAGS.port, threads=8)
    except OSError as error:
        raise InputError(f"--port={FLAGS.port} cannot be used: {error.strerror}.") from error
    address = f"http://127.0.0.1:{server.effective_port}/?token={token}"
    print(f"Open {address} in a browser. Ctrl-C stops it.", flush=True)
    try:
        jobs.start(captioning(project))
        server.run()
    finally:
        jobs.cancel()
        jobs.questions.cancel_all()


def main() -> None:
    names = ("work_dir", "port", "refresh_only", "answer")
    command.run(work, __doc__, names, (ReviewSettings, WriterSettings), positional=True)


if __name__ == "__main__":
    main()
