"""What COCO's evaluation server takes: the val2014 and the test2014 results in one zip."""

import zipfile
from collections.abc import Callable, Sequence

from tf_sglstm.corpus.photo import Photo
from tf_sglstm.data.folder import DataFolder
from tf_sglstm.evaluation.results import Caption
from tf_sglstm.experiments.layout import WorkFolder
from tf_sglstm.storage import atomic


def write_submission(
    work: WorkFolder,
    run: str,
    data: DataFolder,
    caption: Callable[[Sequence[Photo]], list[Caption]],
) -> None:
    """The server wants all of val2014, though the paper trains on it, so it goes by name."""
    val = [photo for photo in data.photos() if "val2014" in photo.name] or list(data.photos("val"))
    splits = {"val": val, "test": list(data.photos("test"))}
    for split, photos in splits.items():
        pairs = zip(photos, caption(photos), strict=True)
        rows = ({"image_id": photo.coco_id, "caption": found.caption} for photo, found in pairs)
        atomic.write_json_list(work.submission(run, split), rows)
    with (
        atomic.replacing(work.submission_zip(run)) as temporary,
        zipfile.ZipFile(temporary, "w", zipfile.ZIP_DEFLATED) as archive,
    ):
        for path in (work.submission(run, split) for split in splits):
            archive.write(path, path.name)
