"""Captions photos, and prints each one's path, a tab and its caption.

Usage: sglstm-caption [--model_dir=DIR] [--output=FILE.json|.jsonl|.csv] PHOTO_OR_FOLDER...

Without --model_dir it uses the small model that comes with the package. With --annotations the
output also holds each photo's original text.
"""

import collections
import contextlib
import itertools
import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from absl import logging

from tf_sglstm.bin import command, flags
from tf_sglstm.bin.flags import FLAGS
from tf_sglstm.captioning import outputs
from tf_sglstm.corpus.settings import ReadSettings
from tf_sglstm.decoding.settings import DecodeSettings
from tf_sglstm.encoders.settings import EncoderSettings
from tf_sglstm.errors import InputError


def work(arguments: list[str]) -> int:
    arguments = arguments or ([FLAGS.image_dir] if FLAGS.image_dir else [])
    if not arguments:
        raise InputError("Name at least one photo or folder. See --help.")
    if next(outputs.named_photos(arguments), None) is None:
        raise InputError(f"There are no photos in {', '.join(arguments)}.")
    output = _output()
    originals = None
    if FLAGS.annotations:
        folders = (Path(a) if Path(a).is_dir() else Path(a).parent for a in arguments)
        roots = [Path(FLAGS.image_dir)] if FLAGS.image_dir else list(dict.fromkeys(folders))
        originals = outputs.original_texts(FLAGS.annotations, flags.read(ReadSettings), roots)

    with _hidden("matplotlib", "pandas", "sklearn"):
        from tf_sglstm.captioning import journal
        from tf_sglstm.captioning.captioner import Captioner
        from tf_sglstm.captioning.manifest import BUILT_IN

    model_dir, decoding = Path(FLAGS.model_dir or BUILT_IN), flags.given(DecodeSettings)
    loading = {n: FLAGS[n].value for n in ("encoder", "encoder_weights", "precision", "rerank")}
    captioner = Captioner.load(model_dir, **loading)
    text_files, failures = outputs.TextFiles(FLAGS.overwrite), 0

    def afresh(photos: Iterable[Path]) -> Iterator[journal.Found]:
        return (found for _, found in captioner.stream(photos, **decoding))

    def results(stream: journal.Stream) -> Iterator[outputs.Result]:
        nonlocal failures
        photos, paths = itertools.tee(outputs.named_photos(arguments))
        for found, (path, name) in zip(stream(path for path, _ in paths), photos, strict=True):
            if isinstance(found, InputError):
                failures += 1
                print(f"Error: {found}", file=sys.stderr)
            else:
                print(f"{command.printable(path)}\t{found.caption}", flush=True)
                if FLAGS.write_txt:
                    text_files.write(path, found.caption)
            yield outputs.Result(path, name, found)

    with (
        journal.resuming(afresh, target, model_dir, [loading, decoding])
        if (target := _first_file(output, arguments))
        else contextlib.nullcontext(afresh)
    ) as stream:
        if output:
            outputs.write_results(output, results(stream), bool(FLAGS["n_best"].present), originals)
        else:
            collections.deque(results(stream), 0)
    if text_files.kept:
        logging.warning("Left %d existing .txt files alone. See --overwrite.", text_files.kept)
    return 1 if failures else 0


@contextlib.contextmanager
def _hidden(*modules: str) -> Iterator[None]:
    """Keras imports these if it finds them, which takes seconds, and captioning uses none."""
    absent = [name for name in modules if name not in sys.modules]
    sys.modules.update(dict.fromkeys(absent))  # type: ignore[arg-type]
    try:
        yield
    finally:
        for name in absent:
            del sys.modules[name]


def _output() -> Path | None:
    if not FLAGS.output:
        if FLAGS.annotations:
            raise InputError("--annotations adds the original text to a file: pass --output.")
        return None
    path = Path(FLAGS.output)
    if path.exists() and any(map(path.samefile, filter(Path.exists, map(Path, FLAGS.annotations)))):
        raise InputError(f"--output={path} is the annotation file. Name another.")
    return flags.output(path, '"score": ' if path.suffix.lower() == ".json" else None)


def _first_file(output: Path | None, arguments: list[str]) -> Path | None:
    """The first that the run writes. A run that only prints keeps nothing."""
    if output and (output.is_file() or not output.exists()):
        return output
    photos = (path for path, _ in outputs.named_photos(arguments) if os.path.isfile(path))
    return next((path.with_suffix(".txt") for path in photos), None) if FLAGS.write_txt else None


def main() -> None:
    names = ("model_dir", "output", "write_txt", "overwrite", "annotations", "image_dir", "rerank")
    groups = (DecodeSettings, EncoderSettings, ReadSettings)
    command.run(work, __doc__, (*names, "precision"), groups, positional=True)


if __name__ == "__main__":
    main()
