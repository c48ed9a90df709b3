"""Pictures and clips as the parts that every server takes: JPEG data URLs."""

import base64
import io

from PIL.Image import Resampling

from hub.core.messages import Detail, Image, Media, Text
from hub.core.openai_json import Json, text_part
from hub.media import timed_pictures
from hub.media.limits import within

# Most servers ignore `detail`, so it is applied here. `high` sends what was read.
_PICTURE_AREAS = {"low": 512 * 512, "auto": 1536 * 1536}
_FRAME_AREAS = {"low": 384 * 384, "auto": 768 * 768}


def media_parts(media: Media, default: Detail) -> list[Json]:
    """A picture, or a clip as its frames, each after its time."""
    detail = media.detail or default
    if isinstance(media, Image):
        return [_picture_part(media, _PICTURE_AREAS.get(detail), detail)]
    return [
        text_part(part.text) if isinstance(part, Text) else _picture_part(part, _FRAME_AREAS.get(detail), detail)
        for part in timed_pictures(media)
    ]


def _picture_part(image: Image, area: int | None, detail: Detail) -> Json:
    pixels = image.pixels.resize(within(image.pixels.size, area), Resampling.LANCZOS) if area else image.pixels
    encoded = io.BytesIO()
    pixels.save(encoded, "JPEG", quality=95, subsampling="4:4:4")
    url = f"data:image/jpeg;base64,{base64.b64encode(encoded.getvalue()).decode()}"
    return {"type": "image_url", "image_url": {"url": url, "detail": detail}}
