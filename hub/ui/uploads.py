"""Files that a client has uploaded, as it names them afterwards."""

from pathlib import Path
from urllib.parse import unquote

from hub.core.errors import InvalidRequest

_FILE_ROUTE = "/gradio_api/file="


def uploaded_file(folder: Path, path: str, name: str) -> Path:
    """The file at `path`, if it is an upload: no other file of this machine can be named."""
    file = Path(path.replace("\0", "")).resolve()
    if not (file.is_relative_to(folder.resolve()) and file.is_file()):
        raise InvalidRequest(f"{name} is no longer among the uploads. Attach it again.")
    return file


def served_path(address: str) -> str:
    """The path in the address that a gradio app serves a file at, which is what MCP's upload tool returns."""
    return unquote(address.partition(_FILE_ROUTE)[2])
