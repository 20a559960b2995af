"""What preparing a data folder again keeps of the run before: its encoder and drawn splits."""

from dataclasses import dataclass, field
from pathlib import Path

from absl import logging

from tf_sglstm import files
from tf_sglstm.errors import InputError
from tf_sglstm.features.data_folder import MANIFEST, PHOTOS, Manifest, read_photos
from tf_sglstm.manifests import NewerFormat
from tf_sglstm.settings import TextSettings

SPLIT_FIELDS = ("split_seed", "val_size", "test_size", "split_by_owner")


@dataclass
class Earlier:
    encoder: str = ""
    splits: dict[str, str] = field(default_factory=dict)

    @classmethod
    def find(cls, data_dir: Path | None, text: TextSettings) -> "Earlier":
        """Digests go unchecked: a kill can leave the new photos under the old manifest."""
        earlier = cls()
        if data_dir is None or not (data_dir / MANIFEST).exists():
            return earlier
        try:
            manifest = Manifest.load(data_dir)
            earlier.encoder = manifest.encoder.name
            if all(getattr(manifest.text, name) == getattr(text, name) for name in SPLIT_FIELDS):
                with files.fields_of(data_dir / PHOTOS):
                    earlier.splits = {p.name: p.split for p in read_photos(data_dir) if p.drawn}
        except NewerFormat:
            raise
        except (InputError, FileNotFoundError) as error:  # Preparing again is the cure.
            if (data_dir / "data.lock").exists():  # If not, it is someone else's, and is refused.
                logging.warning("%s. Splits are drawn afresh.", str(error).rstrip("."))
        return earlier
