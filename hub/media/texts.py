"""Text and source files."""

from io import BytesIO, TextIOWrapper
from pathlib import PurePath

import chardet

from hub.core.errors import MediaError, TooLarge
from hub.core.messages import Document
from hub.core.units import format_bytes
from hub.media.limits import MAX_TEXT_BYTES
from hub.media.source import Source

# Such a file that is nothing else is a broken download, often a server's error page, and not a text to read.
_MEDIA_SUFFIXES = ".jpg .jpeg .png .gif .webp .avif .heic .heif .tif .tiff .bmp .mp4 .m4v .mov .mkv .webm .avi .pdf"


def read_text(source: Source) -> Document:
    """The file as text: the last resort for what is no picture, clip or PDF."""
    if PurePath(source.name).suffix.lower() in _MEDIA_SUFFIXES.split():
        raise source.damaged()
    if source.size > MAX_TEXT_BYTES:
        raise TooLarge(
            f"{source.name} is no picture, clip or PDF, and at {format_bytes(source.size)} it is past the limit of "
            f"{format_bytes(MAX_TEXT_BYTES)} for text. Attach a part of it."
        )
    data = source.head(MAX_TEXT_BYTES)
    encoding = chardet.detect(data, encoding_era=chardet.EncodingEra.MODERN_WEB, max_bytes=len(data))["encoding"]
    if encoding is None:
        raise MediaError(
            f"{source.name} is not a picture, a clip, a PDF or plain text. Export it as one of those; "
            "if it is text, save it as UTF-8 with a byte order mark."
        )
    return Document(source.name, TextIOWrapper(BytesIO(data), encoding, errors="replace").read())
