"""The one photo loader: any common format, by content, upright and in RGB."""

import base64
import contextlib
import io
import math
import os
import threading
import warnings
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pillow_heif
from absl import logging
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from tf_sglstm.errors import InputError, first_line

PhotoSource = str | os.PathLike[str] | bytes | BinaryIO | Image.Image | np.ndarray

MAX_PIXELS = 150_000_000
LARGE = 25_000_000  # Photos with more pixels to decode take turns, and shrink strip by strip.
_LARGE_PHOTO = threading.Lock()
FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "TIFF", "BMP", "HEIF", "AVIF")

pillow_heif.register_heif_opener()
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # MAX_PIXELS rules.


def load_photo(source: PhotoSource, size: int) -> np.ndarray:
    """The whole photo squashed to [size, size, 3] bytes. Nothing is cropped away."""
    try:
        if isinstance(source, np.ndarray):
            return _pixels(_from_array(source), size)
        if isinstance(source, Image.Image):
            return _pixels(source, size)
        if isinstance(source, str | os.PathLike):
            file: Any = Path(source)
        else:
            file = io.BytesIO(source if isinstance(source, bytes) else source.read())
        with Image.open(file, formats=FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            image.draft(None, (2 * size, 2 * size))  # A large JPEG decodes at a smaller scale.
            if image.width * image.height <= LARGE:
                return _pixels(image, size)
            with _LARGE_PHOTO, contextlib.closing(image):
                return _pixels(_shrunk(image, size), size)
    except Image.DecompressionBombError as error:
        raise InputError(f"more than {MAX_PIXELS:,} pixels") from error
    except UnidentifiedImageError as error:
        raise InputError("not a JPEG, PNG, WebP, GIF, TIFF, BMP, HEIC or AVIF photo") from error
    except Exception as error:  # Each decoder has its own errors for damaged data.
        raise InputError(getattr(error, "strerror", None) or first_line(error)) from error


def thumbnail(path: Path | None, size: int = 256) -> str:
    """A small JPEG as a data URL, or nothing if the photo cannot be read."""
    content = path and small_jpeg(path, size)
    return "data:image/jpeg;base64," + base64.b64encode(content).decode() if content else ""


def small_jpeg(path: Path, size: int) -> bytes:
    try:
        with Image.open(path, formats=FORMATS) as image:
            # Image's own method, because PNG's decodes every pixel to look for EXIF after them.
            turned = Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1) in (5, 6, 7, 8)
            shape = np.array(image.size[::-1] if turned else image.size)
        square = Image.fromarray(load_photo(path, size))
    except (InputError, OSError, Image.DecompressionBombError):
        message = "The page lacks photos that cannot be read, such as %s. See --image_dir."
        logging.log_first_n(logging.WARNING, message, 1, path)
        return b""
    width, height = np.maximum(1, shape * size // shape.max()).tolist()
    square.resize((width, height)).save(file := io.BytesIO(), "JPEG", quality=70)
    return file.getvalue()


def _from_array(array: np.ndarray) -> Image.Image:
    if not array.size:
        raise InputError("the image is empty")
    if array.dtype.kind == "f" and array.min() >= 0 and array.max() <= 1:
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
    if not image.width or not image.height:
        raise InputError("the image is empty")
    image = ImageOps.exif_transpose(image)
    return np.asarray(_rgb(image, _white(image)).resize((size, size), Image.Resampling.BICUBIC))


def _white(image: Image.Image) -> int:
    """The brightest value, which for integers and floats only the pixels themselves show."""
    if image.mode not in ("I", "F"):
        return 65535 if image.mode.startswith("I;16") else 255
    brightest: Any = image.getextrema()[1]
    return 65535 if brightest > 255 else 1 if image.mode == "F" and brightest <= 1 else 255


def _rgb(image: Image.Image, white: int) -> Image.Image:
    if image.mode.startswith(("I", "F")):  # Pillow would clip these at 255 instead of scaling.
        values = np.clip(np.asarray(image, np.float32) / white, 0, 1)
        image = Image.fromarray(np.rint(values * 255).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")


def _shrunk(image: Image.Image, size: int) -> Image.Image:
    """To a few times `size`, without ever making a second copy of the whole."""
    across, down = (max(1, side // (4 * size)) for side in image.size)
    small = Image.new("RGB", (math.ceil(image.width / across), math.ceil(image.height / down)))
    white, rows = _white(image), down * max(1, 1_000_000 // (image.width * down))
    for top in range(0, image.height, rows):
        strip = image.crop((0, top, image.width, min(top + rows, image.height)))
        small.paste(_rgb(strip, white).reduce((across, down)), (0, top // down))
    small.getexif()[ExifTags.Base.Orientation] = image.getexif().get(ExifTags.Base.Orientation, 1)
    return small
