"""Captions photos, and prints each one's path, a tab and its caption.

Usage: sglstm-caption [--model_dir=DIR] [--output=FILE] PHOTO_OR_FOLDER...

--output takes .json, .jsonl, .csv, .parquet or .html. Your edits replace the model's captions.
The photos are captioned as they were last exported or reviewed, or else by the describer. --fast
takes the small model instead. Captions are remembered, so a second run works only on new photos.
Exporting again updates or withdraws what it wrote before, and leaves a person's text alone.
"""

import functools
import os
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from absl import logging

from tf_sglstm.bin import command, flags
from tf_sglstm.bin.flags import FLAGS
from tf_sglstm.captioning.distributed import caption_in_pipeline
from tf_sglstm.captioning.pure_captioner import Request
from tf_sglstm.captioning.result import Caption
from tf_sglstm.captioning.sources import listed_rows, named_photos, rows_by_photo
from tf_sglstm.captioning.writers.settings import WriterSettings
from tf_sglstm.dataset.annotation import TextOptional
from tf_sglstm.dataset.photo import coco_id
from tf_sglstm.dataset.settings import ReadSettings
from tf_sglstm.decoding.settings import DecodeSettings
from tf_sglstm.encoders.settings import EncoderSettings
from tf_sglstm.errors import InputError
from tf_sglstm.library import choices, opening
from tf_sglstm.library.captioner import Captioner, check_min_fit
from tf_sglstm.library.exports.delivery import Delivery, notes_of, require_writable_folder
from tf_sglstm.library.exports.image_folder import ImageFolder
from tf_sglstm.library.exports.publication import Result, SidecarFormat
from tf_sglstm.library.exports.result_file import EXTENSIONS, Layout
from tf_sglstm.library.exports.text_files import KeywordFiles, TextFiles
from tf_sglstm.library.exports.xmp_files import XmpFiles
from tf_sglstm.library.libraries import Libraries
from tf_sglstm.library.run import FOLDER, GIVEN, Annotations, Run
from tf_sglstm.photos.library_location import with_links_followed
from tf_sglstm.progress import duration
from tf_sglstm.storage.scratch import DiskCounter, DiskList

SIDECARS = (".xmp files", ".txt files", ".caption files", ".json files")
LONG_RUN_SECONDS = 120
HOW_TO_PUBLISH = "Approve such captions in sglstm-review, or pass --min_fit=0 to publish them all."


def work(arguments: list[str]) -> int:
    arguments = arguments or ([FLAGS.image_dir] if FLAGS.image_dir else [])
    if not arguments:
        raise InputError("Name at least one photo or folder. See --help.")
    passed_over = Counter[str]()
    photos = DiskList(
        (str(p), name) for p, name in named_photos(arguments, passed_over, FLAGS.exclude)
    )
    skipped = ", ".join(
        f"{n:,} {kind}" for kind, n in passed_over.most_common() if kind not in SIDECARS
    )
    if not photos:
        raise InputError(
            f"There are no photos in {', '.join(arguments)}{skipped and f', only {skipped}'}."
        )
    folders = list(dict.fromkeys(p if p.is_dir() else p.parent for p in map(Path, arguments)))
    delivery = _delivery(folders)
    if FLAGS.pipeline_options and not delivery.output:
        raise InputError("--pipeline_options needs --output, in a folder that the workers share.")
    given = _given()
    if "model_dir" in given:  # A bad model is refused before any library is made.
        check_min_fit(FLAGS.min_fit, Captioner(given, None).gives_fit)
    libraries = Libraries(FLAGS.work_dir, FLAGS.model_dir, bool(delivery.sidecars), folders)
    captioner = Captioner(given, libraries if FLAGS.edits else None)
    for folder in filter(os.path.isdir, arguments if delivery.sidecars else ()):
        opening.gather(libraries.of(Path(folder)), with_links_followed(Path(folder)), given)
        libraries.look_again()
    runs = [captioner.run_of(folder) for folder in folders[:10]]
    annotations = _annotations(arguments, folders, any(run.uses_text for run in runs), passed_over)
    layout = Layout(
        original_text=bool(FLAGS.annotations),
        fit=any(run.model.gives_fit for run in runs),
        keywords=any(run.model.has_bank for run in runs),
        writer=bool(FLAGS.writer),
        state=bool(FLAGS.writer),
        writing=any(run.model.has_bank and run.config.read_writing for run in runs),
        n_best=bool(FLAGS["n_best"].present),
    )
    workers = FLAGS.pipeline_options and functools.partial(
        caption_in_pipeline, output=Path(FLAGS.output), pipeline_options=FLAGS.pipeline_options
    )
    failures = list[InputError]()
    ids = DiskCounter(coco_id(name) for _, name in photos if delivery.output)

    def results() -> Iterator[Result]:
        requests = (Request(Path(path)) for path, _ in photos)
        captions = captioner.results(requests, {}, annotations, FLAGS.min_fit, workers or None)
        last: Run | None = None
        left, has_told_time = len(photos), False
        for (request, found, run, entry), (path, name) in zip(captions, photos, strict=True):
            left -= 1
            has_told_time = has_told_time or _tell_time(run, left)
            if run is not last and isinstance(found, Caption):
                _remember(last := run, delivery)
            assert request.path
            rows = annotations.rows and annotations.rows.get(str(libraries.absolute(request.path)))
            image_id = coco_id(name) if delivery.output and ids[coco_id(name)] == 1 else name
            image_id = next((r.image_id for r in rows or () if r.image_id is not None), image_id)
            if isinstance(found, InputError):
                failures[:] = [found]
                print(f"Error: {found}", file=sys.stderr)
            else:
                print(_line(path, delivery.policy.prefixed(found.caption), found.fit), flush=True)
            texts = "\n".join(row.text for row in rows or () if row.text)
            yield Result(request.path, name, found, image_id, texts, run.scan, entry)

    delivery.deliver(results(), layout)
    notes = [*delivery.summary(), *[HOW_TO_PUBLISH] * delivery.has_withheld]
    notes += [note for library in libraries.opened() for note in notes_of(library)]
    for line in [*notes, *([f"Passed over {skipped}."] if skipped else [])]:
        logging.info("%s", line)
    for error in delivery.errors:
        print(f"Error: {error}", file=sys.stderr)
    return 1 if failures or delivery.errors else 0


def _tell_time(run: Run, left: int) -> bool:
    """Says how long a long run will take, once that is known. The first photo loads the model."""
    if len(times := list(run.captioner.describing_times)) < 2:
        return False
    if (seconds := left * min(times[1:])) > LONG_RUN_SECONDS:
        logging.info(
            "The describer takes %.1f seconds a photo, so the other %s take up to %s. A stopped "
            "run goes on where it was. --fast is over ten times as quick, with poorer captions.",
            *(min(times[1:]), f"{left:,}", duration(seconds)),
        )
    return True


def _given() -> dict[str, Any]:
    """The choices that flags make. A library remembers the rest."""
    names = """model_dir use_text runtime precision rerank ignore_verdict names keyword_list
        max_keywords read_writing data_dir fast describer_weights no_gender subject""".split()
    given = {
        name: FLAGS[name].value
        for name in names
        if FLAGS[name].present or FLAGS[name].value != FLAGS[name].default
    }
    for group in (EncoderSettings, WriterSettings, DecodeSettings):
        given |= flags.given(group)
    showing_fit = "output write_image_folder write_txt write_sidecars write_xmp show_fit min_fit"
    return given | {"with_fit": any(FLAGS[name].value for name in showing_fit.split())}


def _remember(run: Run, delivery: Delivery) -> None:
    """Only once a photo has been captioned, so that choices which cannot work are not kept."""
    if run.library and not run.library.is_copy:
        before = choices.remembered(run.library)
        choices.remember(run.library, run.choices)
        now = choices.remembered(run.library)
        if changed := [
            f"--{name}={value}" for name, value in now.items() if before.get(name) != value
        ]:
            message = "From now on, every photo in %s is captioned with %s."
            logging.info(message, run.library.root, " ".join(changed))
        delivery.remember(run.library)


def _annotations(
    arguments: list[str], folders: list[Path], uses_text: bool, passed_over: Counter[str]
) -> Annotations:
    reading = flags.read(ReadSettings)
    read_for = with_links_followed(folders[0]) if os.path.isdir(arguments[0]) else None
    if FLAGS.annotations:
        roots = [Path(FLAGS.image_dir)] if FLAGS.image_dir else folders
        rows = rows_by_photo(FLAGS.annotations, TextOptional(**vars(reading)), roots)
        return Annotations(
            rows, FOLDER if any(map(os.path.isdir, FLAGS.annotations)) else GIVEN, read_for
        )
    rows = {}
    for folder in map(Path, filter(os.path.isdir, arguments if uses_text else [])):
        if reading.changed().keys() - {"exclude"}:
            rows |= rows_by_photo([str(folder)], reading, [folder])
        else:
            rows |= listed_rows(folder, reading, passed_over)
    return Annotations(rows, FOLDER, read_for if uses_text else None)


def _line(path: str, text: str, fit: float | None) -> str:
    cells = [command.printable(path), command.printable(" ".join(text.split()))]
    if FLAGS.show_fit:
        cells.append("" if fit is None else f"{fit:.3f}")
    return "\t".join(cells)


def _delivery(folders: list[Path]) -> Delivery:
    replaces = FLAGS.replace_descriptions
    extensions = filter(None, (".txt" if FLAGS.write_txt else "", FLAGS.write_sidecars))
    texts = {each.extension: each for each in (TextFiles(e, replaces) for e in extensions)}
    if FLAGS.write_keywords:
        lines = KeywordFiles(FLAGS.write_keywords, replaces)
        if texts.setdefault(lines.extension, lines) is not lines:
            raise InputError(f"{lines.label} cannot hold both the captions and the keywords.")
    sidecars: list[SidecarFormat] = [*texts.values(), *[XmpFiles(replaces)] * FLAGS.write_xmp]
    if replaces and not sidecars:
        raise InputError(
            "--replace_descriptions needs --write_xmp, --write_txt or --write_sidecars."
        )
    if sidecars and not FLAGS.edits:
        raise InputError("--noedits would replace people's captions in the sidecars. Use --output.")
    for folder in folders if sidecars else ():
        require_writable_folder(folder)
    names = {"least_fit": "min_fit", "prefix": "prefix"}
    given = {field: FLAGS[name].value for field, name in names.items() if FLAGS[name].present}
    delivery = Delivery(given, _output(), sidecars)
    if FLAGS.write_image_folder:
        delivery.image_folder = ImageFolder(Path(FLAGS.write_image_folder))
    return delivery


def _output() -> Path | None:
    if not FLAGS.output:
        if FLAGS.annotations and not FLAGS.use_text:
            raise InputError(
                "--annotations adds the original text to a file: pass --output, or --use_text."
            )
        return None
    path = Path(FLAGS.output)
    if path.exists() and any(map(path.samefile, filter(Path.exists, map(Path, FLAGS.annotations)))):
        raise InputError(f"--output={path} is the annotation file. Name another.")
    return flags.output(path, EXTENSIONS)


def main() -> None:
    names = """fast no_gender subject
        model_dir output show_fit min_fit use_text annotations names write_xmp write_txt
        write_sidecars write_image_folder prefix replace_descriptions overwrite edits work_dir
        ignore_verdict data_dir image_dir rerank precision runtime pipeline_options
        keyword_list max_keywords write_keywords read_writing describer_weights""".split()
    groups = (WriterSettings, DecodeSettings, EncoderSettings, ReadSettings)
    command.run(work, __doc__, names, groups, positional=True)


if __name__ == "__main__":
    main()
