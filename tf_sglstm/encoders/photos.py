"""The one photo loader: any common format, by content, upright and in RGB."""

import base64
import io
import os
import warnings
from pathlib import Path

import numpy as np
import pillow_heif
from absl import logging
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from tf_sglstm.errors import InputError, first_line

PhotoSource = str | os.PathLike[str] | bytes | Image.Image | np.ndarray

MAX_PIXELS = 150_000_000
FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "TIFF", "BMP", "HEIF")

pillow_heif.register_heif_opener()
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # MAX_PIXELS rules.


def load_photo(source: PhotoSource, size: int) -> np.ndarray:
    """The whole photo squashed to [size, size, 3] bytes. Nothing is cropped away."""
    try:
        if isinstance(source, np.ndarray):
            return _pixels(_from_array(source), size)
        if isinstance(source, Image.Image):
            return _pixels(source, size)
        file = io.BytesIO(source) if isinstance(source, bytes) else Path(source)
        with Image.open(file, formats=FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            image.draft(None, (2 * size, 2 * size))  # A large JPEG decodes at a smaller scale.
            return _pixels(image, size)
    except Image.DecompressionBombError as error:
        raise InputError(f"more than {MAX_PIXELS:,} pixels") from error
    except UnidentifiedImageError as error:
        raise InputError("not a JPEG, PNG, WebP, GIF, TIFF, BMP or HEIC photo") from error
    except Exception as error:  # Each decoder has its own errors for damaged data.
        raise InputError(getattr(error, "strerror", None) or first_line(error)) from error


def thumbnail(path: Path, size: int = 256) -> str:
    """A small JPEG as a data URL, or nothing if the photo cannot be read."""
    try:
        with Image.open(path, formats=FORMATS) as image:
            turned = image.getexif().get(ExifTags.Base.Orientation, 1) > 4
            shape = np.array(image.size[::-1] if turned else image.size)
        square = Image.fromarray(load_photo(path, size))
    except (InputError, OSError, Image.DecompressionBombError):
        message = "The page lacks photos that cannot be read, such as %s. See --image_dir."
        logging.log_first_n(logging.WARNING, message, 1, path)
        return ""
    width, height = np.maximum(1, shape * size // shape.max()).tolist()
    square.resize((width, height)).save(file := io.BytesIO(), "JPEG", quality=70)
    return "data:image/jpeg;base64," + base64.b64encode(file.getvalue()).decode()


def _from_array(array: np.ndarray) -> Image.Image:
    if array.dtype.kind == "f" and array.size and array.min() >= 0 and array.max() <= 1:
        array = np.rint(array * 255).astype(np.uint8)
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    if array.dtype != np.uint8 or array.ndim < 2 or array.shape[2:] not in ((), (3,), (4,)):
        raise InputError(
            "expected [height, width] or [height, width, 3 or 4] of bytes, or of floats from "
            f"0 to 1, but got {array.dtype} {list(array.shape)}"
        )
    return Image.fromarray(array)


def _pixels(image: Image.Image, size: int) -> np.ndarray:
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith(("I", "F")):  # Pillow would clip these at 255 instead of scaling.
        values = np.asarray(image, np.float32)
        full = 65535 if image.mode.startswith("I;16") or values.max() > 255 else 255
        full = 1 if image.mode == "F" and values.max() <= 1 else full
        image = Image.fromarray(np.rint(np.clip(values / full, 0, 1) * 255).astype(np.uint8))
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    return np.asarray(image.convert("RGB").resize((size, size), Image.Resampling.BICUBIC))
