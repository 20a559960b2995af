"""Hands each caption to every destination that the user chose."""

import collections
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from tf_sglstm.captioning.outputs import ImageFolder, Originals, Result, write_results
from tf_sglstm.captioning.sidecars import TextFiles, XmpFiles
from tf_sglstm.errors import InputError
from tf_sglstm.evaluation.results import Caption


@dataclass
class Delivery:
    output: Path | None = None
    sidecars: list[TextFiles | XmpFiles] = field(default_factory=list)
    image_folder: ImageFolder | None = None
    errors: list[str] = field(default_factory=list)  # of sidecars that could not be updated

    def deliver(
        self,
        results: Iterable[Result],
        n_best: bool = False,
        originals: Originals = None,
        with_fit: bool = False,
    ) -> None:
        results = self._beside_photos(results)
        if self.output:
            write_results(self.output, results, n_best, originals, with_fit)
        else:
            collections.deque(results, 0)
        if self.image_folder:
            self.image_folder.finish()

    def _beside_photos(self, results: Iterable[Result]) -> Iterator[Result]:
        """An empty caption is doubtful or rejected, so it is in no sidecar or training set."""
        for result in results:
            if isinstance(result.caption, Caption) and (text := result.caption.caption):
                for writer in self.sidecars:
                    try:
                        is_for_people = isinstance(writer, XmpFiles)
                        writer.write(result.path, result.sentence if is_for_people else text)
                    except InputError as error:
                        self.errors.append(f"{error} It is left as it is.")
                if self.image_folder:
                    self.image_folder.write(result, text)
            yield result

    def left_alone(self) -> list[str]:
        kinds = ((w, "descriptions in " if isinstance(w, XmpFiles) else "") for w in self.sidecars)
        return [
            f"Left {w.kept:,} existing {kind}{w.extension} files alone."
            for w, kind in kinds
            if w.kept
        ]
