"""Still pictures, decoded by Pillow."""

import logging
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

from PIL import ExifTags, Image
from PIL.Image import Image as Pixels
from PIL.Image import Resampling, Transpose
from PIL.ImageFile import ImageFile
from pillow_heif import HeifImageFile, is_supported

from hub.core.errors import TooLarge
from hub.media.colour import to_eight_bits, to_rgb
from hub.media.limits import KEPT_PICTURE_PIXELS, MAX_PICTURE_PIXELS, check_pixels, within
from hub.media.source import Source

logger = logging.getLogger(__name__)

# Pillow knows more formats, but some of those start other programs (EPS) or accept nearly any bytes (TGA).
_FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "GIF", "TIFF", "BMP", "JPEG2000", "ICO", "PSD", "QOI", "PPM")
_DECODER_ERRORS = (OSError, SyntaxError, ValueError, EOFError, RuntimeError, LookupError, TypeError, struct.error)
_UPRIGHT = {
    2: Transpose.FLIP_LEFT_RIGHT,
    3: Transpose.ROTATE_180,
    4: Transpose.FLIP_TOP_BOTTOM,
    5: Transpose.TRANSPOSE,
    6: Transpose.ROTATE_270,
    7: Transpose.TRANSVERSE,
    8: Transpose.ROTATE_90,
}


def picture_format(source: Source) -> str | None:
    """Pillow's name for the file's format, from its header alone; `None` if it is no picture."""
    with source.open() as file, _decoding(source):
        image = _identify(file)
        return image.format if image else None


@contextmanager
def open_picture(source: Source) -> Iterator[ImageFile]:
    """The picture, not yet decoded. A decoder's failure inside the block becomes an error that names the file."""
    with source.open() as file, _decoding(source):
        image = _identify(file)
        if image is None:
            raise source.damaged()
        check_pixels(source.name, image.size, MAX_PICTURE_PIXELS)
        yield image


def decode(image: ImageFile, name: str, area: int = KEPT_PICTURE_PIXELS) -> Pixels:
    """The current frame of `image`, upright, in RGB and no larger than `area` pixels."""
    check_pixels(name, image.size, MAX_PICTURE_PIXELS)
    image.draft(None, within(image.size, area))  # A JPEG then decodes at a half, a quarter or an eighth of its size.
    image.load()
    pixels = to_eight_bits(image)
    if (size := within(pixels.size, area)) != pixels.size:
        pixels = pixels.resize(size, Resampling.BICUBIC, reducing_gap=2)
    pixels = to_rgb(pixels)
    turn = _UPRIGHT.get(_orientation(image))
    return pixels if turn is None else pixels.transpose(turn)


def _identify(file: BinaryIO) -> ImageFile | None:
    """`Image.open`, less its limit on pixels: that is one setting for the whole process, and below a phone's photo."""
    Image.init()
    prefix = file.read(16)
    readers = [Image.OPEN[name] for name in _FORMATS if name in Image.OPEN] + [(HeifImageFile, is_supported)]
    for reader, accepts in readers:
        if accepts and accepts(prefix):
            file.seek(0)
            try:
                return reader(file, "")
            except _DECODER_ERRORS as error:
                # Signatures are short: a text can begin with "BM", and HEIC shares a brand with AVIF.
                logger.debug("Not a file for %s: %s", reader.__name__, error)
    return None


def _orientation(image: ImageFile) -> int:
    try:
        return image.getexif().get(ExifTags.Base.Orientation, 1)
    except _DECODER_ERRORS as error:
        logger.debug("Ignoring damaged EXIF data: %s", error)
        return 1


@contextmanager
def _decoding(source: Source) -> Iterator[None]:
    try:
        yield
    except Image.DecompressionBombError as error:  # The GIF, TIFF and WebP readers apply Pillow's limit themselves.
        raise TooLarge(f"{source.name} has too many pixels for its format. Scale it down first.") from error
    except _DECODER_ERRORS as error:
        raise source.damaged() from error
