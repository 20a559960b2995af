"""Captions photos, and prints each one's path, a tab and its caption.

Usage: sglstm-caption [--model_dir=DIR] [--output=FILE] PHOTO_OR_FOLDER...

--output takes .json, .jsonl, .csv, .parquet or .html. Without --model_dir it uses the built-in
model. With --annotations the output also holds each photo's original text, and with --use_text the
model reads that text and the tags. Photos in --data_dir, or in the model's own experiment, are not
encoded again.
Edits made in sglstm-review replace the model's captions.
"""

import contextlib
import itertools
import os
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from absl import logging

from tf_sglstm.bin import command, earlier_results, flags
from tf_sglstm.bin.flags import FLAGS
from tf_sglstm.captioning import journal
from tf_sglstm.captioning.captioner import check_min_fit
from tf_sglstm.captioning.delivery import Delivery
from tf_sglstm.captioning.manifest import default_model
from tf_sglstm.captioning.opening import RUNTIMES, CaptionJob
from tf_sglstm.captioning.outputs import KNOWN_ENDINGS, ImageFolder, Result
from tf_sglstm.captioning.pipeline import caption_in_pipeline
from tf_sglstm.captioning.sidecars import TextFiles, XmpFiles
from tf_sglstm.captioning.sources import (
    guiding_texts,
    named_photos,
    original_texts,
    reviewed_captions,
    rows_by_photo,
)
from tf_sglstm.corpus.settings import ReadSettings
from tf_sglstm.data import edits
from tf_sglstm.decoding.settings import DecodeSettings
from tf_sglstm.encoders.settings import EncoderSettings
from tf_sglstm.errors import InputError
from tf_sglstm.evaluation.results import Caption
from tf_sglstm.storage import hashing


def work(arguments: list[str]) -> int:
    arguments = arguments or ([FLAGS.image_dir] if FLAGS.image_dir else [])
    if not arguments:
        raise InputError("Name at least one photo or folder. See --help.")
    if next(named_photos(arguments), None) is None:
        raise InputError(f"There are no photos in {', '.join(arguments)}.")
    folders = list(dict.fromkeys(p if p.is_dir() else p.parent for p in map(Path, arguments)))
    model_dir = Path(FLAGS.model_dir or default_model(FLAGS.encoder, FLAGS.encoder_weights))
    delivery, originals, guides = _delivery(), None, None
    if FLAGS.annotations:
        roots = [Path(FLAGS.image_dir)] if FLAGS.image_dir else folders
        rows = rows_by_photo(FLAGS.annotations, flags.read(ReadSettings), roots)
        originals, guides = original_texts(rows), guiding_texts(rows) if FLAGS.use_text else None
    elif FLAGS.use_text:
        raise InputError("--use_text needs --annotations, the file or folder that has the text.")
    reviewed = reviewed_captions(_review_folders(model_dir, folders))

    if FLAGS.pipeline_options and not delivery.output:
        raise InputError("--pipeline_options needs --output, in a folder that the workers share.")
    job = _job(model_dir)
    captioner = job.open()
    counts = Counter[str]()
    check_min_fit(FLAGS.min_fit, captioner.gives_fit)

    def afresh(photos: Iterable[Path]) -> Iterator[journal.Found]:
        texts = None
        if guides is not None:
            photos, paths = itertools.tee(photos)
            texts = (guides.get(os.path.abspath(path)) for path in paths)
        if delivery.output and FLAGS.pipeline_options:
            own = texts or itertools.repeat(None)
            return caption_in_pipeline(job, photos, own, delivery.output, FLAGS.pipeline_options)
        return (found for _, found in captioner.stream(photos, text=texts, **job.decoding))

    def results(stream: journal.Stream) -> Iterator[Result]:
        photos, paths = itertools.tee(named_photos(arguments))
        for found, (path, name) in zip(stream(path for path, _ in paths), photos, strict=True):
            own = reviewed.get(os.path.realpath(path))
            if isinstance(found, InputError):
                counts["failed"] += 1
                print(f"Error: {found}", file=sys.stderr)
            else:
                if own is not None:
                    found = found.replaced_by(own)
                found = found.emptied_below(FLAGS.min_fit)
                counts["emptied"] += not found.caption and own is None
                print(_line(path, found), flush=True)
            yield Result(path, name, found, is_edited=own is not None)

    with (
        journal.resuming(afresh, target, model_dir, [repr(job), hashing.digest(guides)])
        if (target := _first_file(delivery, arguments))
        else contextlib.nullcontext(afresh)
    ) as stream:
        delivery.deliver(
            results(stream), bool(FLAGS["n_best"].present), originals, captioner.gives_fit
        )
    if FLAGS.min_fit:
        logging.info(
            "Left %d captions empty, as their fit is below %g.", counts["emptied"], FLAGS.min_fit
        )
    for note in delivery.left_alone():
        logging.warning("%s See --overwrite.", note)
    for error in delivery.errors:
        print(f"Error: {error}", file=sys.stderr)
    return 1 if counts["failed"] or delivery.errors else 0


def _job(model_dir: Path) -> CaptionJob:
    showing_fit = ("output", "write_image_folder", "show_fit", "min_fit")
    return CaptionJob(
        model_dir,
        flags.read(EncoderSettings),
        flags.given(DecodeSettings),
        runtime=FLAGS.runtime and flags.choice("runtime", RUNTIMES),
        with_fit=any(FLAGS[name].value for name in showing_fit),
        **{name: FLAGS[name].value for name in ("precision", "rerank", "use_text", "data_dir")},
    )


def _line(path: Path, found: Caption) -> str:
    cells = [command.printable(path), found.caption]
    if FLAGS.show_fit:
        cells.append("" if found.fit is None else f"{found.fit:.3f}")
    return "\t".join(cells)


def _review_folders(model_dir: Path, photo_folders: list[Path]) -> list[Path]:
    """Where edits may be: --work_dir, the model's own work folder, and with the photos."""
    if FLAGS.work_dir:
        if not (Path(FLAGS.work_dir) / edits.FILE).exists():
            raise InputError(f"--work_dir={FLAGS.work_dir} has no edits: it has no {edits.FILE}.")
        return [Path(FLAGS.work_dir)]
    above = (each for folder in photo_folders for each in (folder, *folder.absolute().parents))
    return [model_dir.absolute().parent.parent, *(folder / edits.OWN_FOLDER for folder in above)]


def _delivery() -> Delivery:
    endings = filter(None, (".txt" if FLAGS.write_txt else "", FLAGS.write_sidecars))
    delivery = Delivery(_output(), [TextFiles(FLAGS.overwrite, ending) for ending in endings])
    if FLAGS.write_xmp:
        delivery.sidecars.append(XmpFiles(FLAGS.overwrite))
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
    ending = path.suffix.lower()
    if ending and ending not in KNOWN_ENDINGS:
        logging.warning("%s gets JSON. The known endings are %s.", path, ", ".join(KNOWN_ENDINGS))
    replaceable = {".json": earlier_results.captions, ".html": earlier_results.gallery}
    return flags.output(path, replaceable.get(ending))


def _first_file(delivery: Delivery, arguments: list[str]) -> Path | None:
    """The first that the run writes. A run that only prints keeps nothing."""
    if (output := delivery.output) and (output.is_file() or not output.exists()):
        return output
    if FLAGS.write_image_folder:
        return Path(FLAGS.write_image_folder, "metadata.jsonl")
    photos = (path for path, _ in named_photos(arguments) if os.path.isfile(path))
    return next((p.with_suffix(w.extension) for w in delivery.sidecars for p in photos), None)


def main() -> None:
    names = """model_dir output write_txt write_sidecars write_xmp write_image_folder overwrite
        min_fit show_fit work_dir annotations use_text data_dir image_dir rerank
        precision runtime pipeline_options""".split()
    groups = (DecodeSettings, EncoderSettings, ReadSettings)
    command.run(work, __doc__, names, groups, positional=True)


if __name__ == "__main__":
    main()
