"""Delivers the app's captions, with a person's edits in place of the model's."""

from collections.abc import Iterator
from typing import Literal

from pydantic import BaseModel

from tf_sglstm.captioning.delivery import Delivery
from tf_sglstm.captioning.outputs import ImageFolder, Result
from tf_sglstm.captioning.sidecars import TextFiles, XmpFiles
from tf_sglstm.evaluation.results import Caption
from tf_sglstm.review.project import Project
from tf_sglstm.storage import database


class Export(BaseModel):
    kind: Literal["csv", "json", "parquet", "html", "xmp", "sidecars", "image_folder"]
    extension: str = ".caption"
    overwrite: bool = False
    reviewed_only: bool = False


def export(project: Project, wanted: Export) -> str:
    """Returns what to tell the person."""
    folder, delivery = project.work.path / "exports", Delivery()
    place = f"beside the photos in {project.photo_folder}"
    if wanted.kind == "xmp":
        delivery.sidecars.append(XmpFiles(wanted.overwrite))
    elif wanted.kind == "sidecars":
        delivery.sidecars.append(TextFiles(wanted.overwrite, wanted.extension))
    elif wanted.kind == "image_folder":
        delivery.image_folder, place = (
            ImageFolder(folder / wanted.kind),
            f"to {folder / wanted.kind}",
        )
    else:
        delivery.output = folder / f"captions.{wanted.kind}"
        place = f"to {delivery.output}"
    results = list(_results(project, wanted.reviewed_only))
    delivery.deliver(results, with_fit=True)
    count = sum(isinstance(r.caption, Caption) and bool(r.caption.caption) for r in results)
    return " ".join(
        [f"Exported {count:,} captions {place}.", *delivery.left_alone(), *delivery.errors[:3]]
    )


def _results(project: Project, reviewed_only: bool) -> Iterator[Result]:
    with database.connect(project.database) as tables:
        rows = tables.execute(
            "select name, photos.caption, coalesce(score, 0), iif(state = 'unreviewed', fit, null) "
            "from photos left join model_captions on photo_id = id "
            "where not ? or state in ('approved', 'edited') order by name",
            [reviewed_only],
        ).fetchall()
    for name, caption, score, fit in rows:
        if (path := project.path_to_show(name)) and path.exists():
            yield Result(path, name, Caption(caption, score, fit=fit))
