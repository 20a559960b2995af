"""What preparing a data folder again keeps of the run before: its encoder and drawn splits."""

import contextlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from absl import logging

from tf_sglstm.data.folder import MANIFEST, DataManifest
from tf_sglstm.data.photo_tables import read_photos
from tf_sglstm.encoders.identity import EncoderIdentity
from tf_sglstm.errors import InputError
from tf_sglstm.storage import parsing
from tf_sglstm.storage.manifests import NewerFormat, read_as
from tf_sglstm.storage.scratch import DiskDict
from tf_sglstm.text.settings import TextSettings

SPLIT_FIELDS = ("split_seed", "val_size", "test_size", "split_by_owner", "keep_albums")


@dataclass
class PreviousRun:
    splits: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def find(cls, data_dir: Path | None, text: TextSettings) -> "PreviousRun":
        """Digests go unchecked: a kill can leave the new photos under the old manifest."""
        previous = cls()
        if data_dir is None or not (data_dir / MANIFEST).exists():
            return previous
        try:
            manifest = DataManifest.load(data_dir)
            if all(getattr(manifest.text, name) == getattr(text, name) for name in SPLIT_FIELDS):
                with parsing.fields_of(path := data_dir / manifest.photos_file):
                    previous.splits = DiskDict(
                        (p.name, p.split) for p in read_photos(path) if p.drawn
                    )
        except NewerFormat:
            raise
        except (InputError, FileNotFoundError) as error:  # Preparing again is the cure.
            if (data_dir / "data.lock").exists():  # If not, it is someone else's, and is refused.
                logging.warning("%s. Splits are drawn afresh.", str(error).rstrip("."))
        return previous


def identity_of(*data_dirs: Path | str | None) -> EncoderIdentity | None:
    """The encoder of the first of these folders that has features, finished or not."""
    for folder in map(Path, filter(None, data_dirs)):
        with contextlib.suppress(InputError):
            return DataManifest.load(folder).encoder
        for path in sorted(folder.glob("features/*/encoder.json")):
            return read_as(path, EncoderIdentity)
    return None


def encoder_of(*data_dirs: Path | str | None) -> str:
    identity = identity_of(*data_dirs)
    return identity.name if identity else ""
