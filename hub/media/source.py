"""A file to be read, on disk or in memory."""

from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

from hub.core.errors import MediaError, TooLarge
from hub.core.units import format_bytes
from hub.core.urls import is_address
from hub.media.addresses import Fetcher, file_name

Origin = Path | bytes | str
"""A string is an http(s) address."""


@dataclass(frozen=True)
class Source:
    """`name` is what messages call the file. Decoders get an open stream, never a path or an address."""

    name: str
    content: Path | bytes = field(repr=False)

    @classmethod
    def checked(cls, content: Origin, name: str | None, max_bytes: int) -> "Source":
        if isinstance(content, str):
            if not is_address(content):
                raise MediaError(f"{content} is not an http(s) address. Give a file of this machine as a Path.")
            name = name or file_name(content)
            content = Fetcher(min(max_bytes, Fetcher.max_bytes)).read(content, name)
        name = name or (content.name if isinstance(content, Path) else "attachment")
        source = cls(name.encode(errors="replace").decode(), content)  # A name on disk need not be valid text.
        size = source.size
        if isinstance(content, Path) and content.is_dir():
            raise MediaError(f"{content} is a folder. Name the files in it instead.")
        if isinstance(content, Path) and content.is_fifo():  # It has no size, and can be read only once.
            return cls.checked(content.read_bytes(), source.name, max_bytes)
        if size == 0:
            raise MediaError(f"{source.name} is empty. Save or download it again.")
        if size > max_bytes:
            raise TooLarge(
                f"{source.name} is {format_bytes(size)}, past the limit of {format_bytes(max_bytes)}. "
                "Shorten or compress it first."
            )
        return source

    @property
    def size(self) -> int:
        try:
            return self.content.stat().st_size if isinstance(self.content, Path) else len(self.content)
        except OSError as error:
            raise self._unopened(error) from error

    def open(self) -> BinaryIO:
        try:
            return self.content.open("rb") if isinstance(self.content, Path) else BytesIO(self.content)
        except OSError as error:
            raise self._unopened(error) from error

    def head(self, count: int) -> bytes:
        with self.open() as file:
            return file.read(count)

    def damaged(self) -> MediaError:
        return MediaError.damaged(self.name)

    def _unopened(self, error: OSError) -> MediaError:
        return MediaError(f"{self.name} cannot be opened: {error.strerror}. Check its path and permissions.")
