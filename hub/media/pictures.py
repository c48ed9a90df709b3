"""Still pictures, decoded by Pillow."""

import logging
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import BinaryIO

from PIL import ExifTags, Image, ImageOps
from PIL.Image import Image as Pixels
from PIL.Image import Resampling
from PIL.ImageFile import ImageFile
from PIL.JpegImagePlugin import JpegImageFile
from PIL.PngImagePlugin import PngImageFile
from pillow_heif import HeifImageFile, is_supported

from hub.core.errors import TooLarge
from hub.media.colour import to_eight_bits, to_rgb
from hub.media.limits import KEPT_PICTURE_PIXELS, MAX_PICTURE_PIXELS, check_pixels, within
from hub.media.source import Source

logger = logging.getLogger(__name__)

# Pillow knows more formats, but some of those start other programs (EPS) or accept nearly any bytes (TGA).
_OTHER_FORMATS = ("WEBP", "AVIF", "GIF", "TIFF", "BMP", "JPEG2000", "ICO", "PSD", "QOI", "PPM")
_DECODER_ERRORS = (OSError, SyntaxError, ValueError, EOFError, RuntimeError, LookupError, TypeError, struct.error)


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
    # By now the pixels carry no metadata, and are quicker to turn than the file's own.
    pixels.getexif()[ExifTags.Base.Orientation] = _orientation(image)
    ImageOps.exif_transpose(pixels, in_place=True)
    return pixels


def _identify(file: BinaryIO) -> ImageFile | None:
    """Photos go around `Image.open`, whose limit on pixels is set for the whole process, and below a phone's."""
    readers: list[Callable[[BinaryIO], ImageFile]] = [JpegImageFile, PngImageFile]
    readers.append(partial(Image.open, formats=_OTHER_FORMATS))
    if is_supported(file):  # Its reader takes in the whole file before it looks.
        readers.append(HeifImageFile)
    for read in readers:
        file.seek(0)
        try:
            return read(file)
        except _DECODER_ERRORS as error:
            logger.debug("Not a file for %s: %s", read, error)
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
    except Image.DecompressionBombError as error:
        raise TooLarge(f"{source.name} has too many pixels for its format. Scale it down first.") from error
    except _DECODER_ERRORS as error:
        raise source.damaged() from error
