"""Text and source files."""

import json
import re
from io import BytesIO, TextIOWrapper
from pathlib import PurePath

import chardetng_py

from hub.core.errors import MediaError, TooLarge
from hub.core.messages import Document
from hub.core.units import format_bytes
from hub.media.limits import MAX_TEXT_BYTES
from hub.media.source import Source

VISUAL_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jfif", ".png", ".gif", ".webp", ".avif", ".heic", ".heif", ".tif", ".tiff", ".bmp"}
    | {".pbm", ".pgm", ".ppm", ".pnm", ".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi"}
)
# Such a file that is nothing else is a broken download, often a server's error page, and not a text to read.
_MEDIA_SUFFIXES = VISUAL_SUFFIXES | {".pdf", ".docx", ".xlsx", ".pptx", ".odt", ".ods", ".odp", ".epub"}
_CONTROLS = re.compile(r"[\x00-\x06\x0e-\x1a\x1c-\x1f\ufffd]")
_BINARY_SHARE = 0.05
_HEAD_BYTES = 2048


def begins_as_text(source: Source) -> bool:
    """Such a file is not offered to the decoders, some of which would claim it by its first word."""
    head = source.head(_HEAD_BYTES).decode(errors="replace")[: _HEAD_BYTES // 4 - 1]
    return not _named_as_media(source) and not _CONTROLS.search(head)


def read_text(source: Source) -> Document:
    """The file as text: the last resort for what is no picture, clip or PDF."""
    if _named_as_media(source):
        raise source.damaged()
    if source.size > MAX_TEXT_BYTES:
        raise TooLarge(
            f"{source.name} is no picture, clip or PDF, and at {format_bytes(source.size)} it is past the limit of "
            f"{format_bytes(MAX_TEXT_BYTES)} for text. Attach a part of it."
        )
    data = source.head(MAX_TEXT_BYTES)
    encoding = encoding_of(data)
    text = TextIOWrapper(BytesIO(data), encoding, errors="replace").read()
    is_utf8 = encoding.lower().startswith("utf-8")
    if (text.count("\0") if is_utf8 else len(_CONTROLS.findall(text))) > max(1, _BINARY_SHARE * len(text)):
        raise MediaError(f"{source.name} is not a picture, a clip, a PDF, an Office file or text. Export it as one.")
    return Document(source.name, text, "" if is_utf8 else encoding)


def encoding_of(data: bytes) -> str:
    # chardetng leaves byte order marks, and so UTF-16, to its caller.
    marked = json.detect_encoding(data)
    return chardetng_py.detect(data, allow_utf8=True) if marked == "utf-8" else marked


def _named_as_media(source: Source) -> bool:
    return PurePath(source.name).suffix.lower() in _MEDIA_SUFFIXES
