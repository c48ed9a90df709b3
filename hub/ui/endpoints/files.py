"""A file as a client gives it: an upload from `gradio_client`, or a string from MCP, which has no uploads."""

import mimetypes
from pathlib import Path
from typing import Literal

from typing_extensions import TypedDict  # Before Python 3.12, pydantic takes no other.

from hub.core.errors import InvalidRequest
from hub.core.urls import is_address
from hub.media.addresses import Fetcher, file_name
from hub.media.source import Origin
from hub.ui import compat
from hub.ui.uploads import served_path, uploaded_file


class FileMeta(TypedDict):
    _type: Literal["gradio.FileData"]


class FileData(TypedDict, total=False):
    """By its `meta`, gradio's clients know it for a file."""

    path: str
    meta: FileMeta


GivenFile = FileData | str


def listed(files: list[GivenFile] | GivenFile | None) -> list[GivenFile]:
    return files if isinstance(files, list) else [files] if files else []


def origin_of(file: GivenFile) -> tuple[Origin, str]:
    """What to read, and its name."""
    given = file if isinstance(file, str) else file.get("path", "")
    if given[:5].lower() == "data:":
        kind = given[5:].partition(",")[0].partition(";")[0]
        name = f"attachment{mimetypes.guess_extension(kind) or ''}"
        return Fetcher().read(given, name), name
    path = served_path(given) or given
    if Path(path).is_relative_to(folder := compat.upload_folder()):
        return uploaded_file(folder, path, Path(path).name), Path(path).name
    if is_address(given):
        return given, file_name(given)
    raise InvalidRequest(
        "A file must be sent, since a path means nothing here. With gradio_client, wrap it in handle_file(). "
        "Over MCP, give a data URL such as data:image/png;base64,..."
    )
