"""Delivers the library's captions to the destination that was chosen in the app."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from tf_sglstm.captioning.result import UNREVIEWED, Caption
from tf_sglstm.dataset.photo import coco_id
from tf_sglstm.library import files
from tf_sglstm.library.database import Library
from tf_sglstm.library.decisions import counted
from tf_sglstm.library.exports.delivery import Delivery, notes_of, require_writable_folder
from tf_sglstm.library.exports.image_folder import ImageFolder
from tf_sglstm.library.exports.publication import Result
from tf_sglstm.library.exports.result_file import Layout
from tf_sglstm.library.exports.text_files import TextFiles
from tf_sglstm.library.exports.xmp_files import XmpFiles
from tf_sglstm.parallel import batched
from tf_sglstm.review.project import Project
from tf_sglstm.storage import atomic

LAYOUT = Layout(fit=True, keywords=True, writer=True, state=True)


class ExportRequest(BaseModel):
    """What the export dialog asks for."""

    kind: Literal["csv", "json", "parquet", "html", "xmp", "sidecars", "image_folder"]
    extension: str = ".caption"
    replace_descriptions: bool = False
    unreviewed_too: bool = False


def folder_of(project: Project) -> Path:
    """Returns where the app leaves tables, galleries and the image folder."""
    return project.work.path / "exports"


def usual_extension(library: Library) -> str:
    """Returns the extension to offer for text files: .txt only where exports have written those."""
    return ".txt" if ".txt" in library.setting("exports", {}) else ".caption"


def export(project: Project, library: Library, wanted: ExportRequest) -> dict[str, str]:
    """Returns what to tell the person, and the name of any file to download."""
    folder, delivery = folder_of(project), Delivery(reviewed_only=not wanted.unreviewed_too)
    folder.mkdir(exist_ok=True)
    atomic.keep_as_private(folder, library.location.file)
    states, left_out = Counter[str](), Counter[str]()
    results = _results(project, library, left_out)
    if wanted.kind in ("xmp", "sidecars"):
        require_writable_folder(project.photo_folder)
        replaces = wanted.replace_descriptions
        kind = XmpFiles(replaces) if wanted.kind == "xmp" else TextFiles(wanted.extension, replaces)
        delivery.sidecars = [kind]
        delivery.remember(library)
        place = f"Beside the photos in {project.photo_folder}."
    elif wanted.kind == "image_folder":
        delivery.image_folder = ImageFolder(folder / wanted.kind)
        place = f"In {folder / wanted.kind}."
    else:
        delivery.output = folder / f"captions.{wanted.kind}"
        results = _with_captions(results, wanted.unreviewed_too, states, left_out)
    delivery.deliver(results, LAYOUT)
    if delivery.output:
        total = counted(states.total(), "caption")
        place = (
            f"Exported {total}, {states[UNREVIEWED]:,} of them unreviewed, to {delivery.output}."
        )
    if left_out:
        place += f" Left out: {', '.join(f'{n:,} {why}' for why, n in left_out.items())}."
    hint = ["Approve a caption to publish it."] * (delivery.has_withheld and wanted.unreviewed_too)
    message = [*delivery.summary(), *hint, place, *notes_of(library), *delivery.errors[:3]]
    return {"message": " ".join(message), "file": delivery.output.name if delivery.output else ""}


def _results(project: Project, library: Library, left_out: Counter[str]) -> Iterator[Result]:
    """Of the photos as they are now, so that one that was renamed since the listing is there."""
    paths = list(project.photos())
    if project.settings.show_outside_photos:
        paths += [library.path_of(entry.name) for entry in files.outside_the_root(library)]
    scan, ids = files.Scan(library), Counter(coco_id(path.name) for path in paths)
    for batch in batched(paths, files.BATCH_SIZE):
        for path, entry in zip(batch, scan.sync(batch), strict=True):
            if entry:
                name = project.name_of(library, entry)
                image_id = coco_id(name) if ids[coco_id(name)] == 1 else name
                yield Result(path, name, entry.caption, image_id, "", scan, entry)
            else:
                left_out["that cannot be read"] += 1


def _with_captions(
    results: Iterator[Result], unreviewed_too: bool, states: Counter[str], left_out: Counter[str]
) -> Iterator[Result]:
    for result in results:
        found = result.caption
        assert isinstance(found, Caption)
        if found.caption and (unreviewed_too or found.state != UNREVIEWED):
            states[found.state] += 1
            yield result
        else:
            has_none = found.state == UNREVIEWED and not found.caption
            left_out["with no caption yet" if has_none else found.state] += 1
