"""Word, Excel and PowerPoint files, their OpenDocument kin, RTF and EPUB, as Markdown."""

import zipfile

import anydoc

from hub.core.errors import MediaError, TooLarge
from hub.core.messages import Document
from hub.core.units import counted, format_bytes
from hub.media.limits import MAX_TEXT_BYTES, MAX_UNPACKED_BYTES
from hub.media.source import Source

_ZIP = b"PK\x03\x04"
_SIGNATURES = (_ZIP, b"\xd0\xcf\x11\xe0", b"{\\rtf")  # The second is Office before 2007, and any that is locked.


def is_office(source: Source) -> bool:
    """Or an archive that only its members tell from one."""
    return source.head(8).startswith(_SIGNATURES)


def read_office(source: Source) -> Document:
    if unpacked_size(source) > MAX_UNPACKED_BYTES:
        raise TooLarge(f"{source.name} unpacks to over {format_bytes(MAX_UNPACKED_BYTES)}. Attach a part of it.")
    data = source.head(source.size)
    try:
        text = anydoc.to_markdown_bytes(data)
        if len(text.encode()) > MAX_TEXT_BYTES:
            raise TooLarge(f"{source.name} has over {format_bytes(MAX_TEXT_BYTES)} of text. Attach a part of it.")
        pictures = sum(asset.media_type.startswith("image/") for asset in anydoc.to_document(data).assets)
    except anydoc.EncryptedError as error:
        raise MediaError(f"{source.name} is locked with a password. Save a copy without one.") from error
    except anydoc.ResourceLimitError as error:
        raise TooLarge(f"{source.name} is too large to convert: {error}. Attach a part of it.") from error
    except anydoc.UnsupportedError as error:
        raise MediaError(f"{source.name} is an archive, and no Office file. Attach the files in it.") from error
    except anydoc.ConvertError as error:
        raise source.damaged() from error
    if not text.strip():
        raise MediaError(f"{source.name} has no text. To show its pictures, export it as a PDF.")
    return Document(source.name, text, note=f"{counted(pictures, 'picture')} left out" if pictures else "")


def unpacked_size(source: Source) -> int:
    """As the archive declares it. If it lies, the converter has limits of its own."""
    if source.head(len(_ZIP)) != _ZIP:
        return source.size
    try:
        with source.open() as file, zipfile.ZipFile(file) as archive:
            return max(source.size, sum(member.file_size for member in archive.infolist()))
    except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
        raise source.damaged() from error
