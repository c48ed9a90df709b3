"""Pictures for a page. They travel inside it, so no file is left where another visitor could ask for it."""

import base64
import io
from pathlib import Path
from urllib.parse import quote

from PIL import Image

from hub.core.events import Prompted
from hub.core.messages import Part, Video
from hub.media.frames import frame_name


def picture_uri(pixels: Image.Image, longest_side: int = 640) -> str:
    """A `data:` address for an RGB picture, shrunk to `longest_side` if it is larger. It has no metadata."""
    scale = min(1.0, longest_side / max(pixels.size))
    size = max(1, round(pixels.width * scale)), max(1, round(pixels.height * scale))
    encoded = io.BytesIO()
    pixels.resize(size, reducing_gap=2.0).save(encoded, "JPEG", quality=85, comment=b"")
    return f"data:image/jpeg;base64,{base64.b64encode(encoded.getvalue()).decode()}"


def upload_address(file: Path) -> str:
    """A clip is too large to travel so. Its own upload is served, to nobody but its sender."""
    return f"gradio_api/file={quote(file.as_posix())}"


def skipped_times(part: Part, prompted: Prompted | None) -> set[float]:
    """The frames of a clip that a prompt lacks, whether the model took it as a clip or as timed pictures."""
    if not isinstance(part, Video) or prompted is None:
        return set()
    names = {seen.name for seen in prompted.media}
    got = next((set(seen.times) for seen in reversed(prompted.media) if seen.name == part.name), None)
    if got is None:
        got = {frame.seconds for frame in part.frames if frame_name(part, frame) in names}
    return {frame.seconds for frame in part.frames} - got if got else set()
