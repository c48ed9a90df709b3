"""A demo's logo, as a browser can show it."""

import io
from pathlib import Path

from PIL import Image, ImageOps

from hub.core.errors import MediaError
from hub.media import MAX_FILE_BYTES
from hub.media.pictures import decode, open_picture
from hub.media.source import Source

MAX_SVG_BYTES = 500_000
"""It travels inside the page, and cannot be shrunk."""
_BOUNDS = (720, 240)


def is_svg(logo: Path) -> bool:
    return logo.suffix.lower() == ".svg"


def logo_pixels(logo: Path) -> Image.Image:
    """Upright, small, and as transparent as the file is."""
    with open_picture(Source.checked(logo, None, MAX_FILE_BYTES)) as image:
        clear = image.has_transparency_data
        pixels = (ImageOps.exif_transpose(image) if clear else decode(image, logo.name)).convert("RGBA")
    pixels.thumbnail(_BOUNDS)
    return pixels


def read_logo(logo: Path) -> tuple[str, bytes]:
    """Its media type and content."""
    if not is_svg(logo):
        encoded = io.BytesIO()
        logo_pixels(logo).save(encoded, "PNG")
        return "image/png", encoded.getvalue()
    content = Source.checked(logo, None, MAX_SVG_BYTES).head(MAX_SVG_BYTES)
    if b"<svg" not in content:
        raise MediaError(f"{logo.name} is no SVG drawing. Save it again, or use a PNG.")
    return "image/svg+xml", content
