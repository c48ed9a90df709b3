"""Pictures for a page. They travel inside it, so no file is left where another visitor could ask for it."""

import base64
import io

from PIL import Image


def picture_uri(pixels: Image.Image, longest_side: int = 640) -> str:
    """A `data:` address for an RGB picture, shrunk to `longest_side` if it is larger."""
    scale = min(1.0, longest_side / max(pixels.size))
    size = max(1, round(pixels.width * scale)), max(1, round(pixels.height * scale))
    encoded = io.BytesIO()
    pixels.resize(size, reducing_gap=2.0).save(encoded, "JPEG", quality=85)
    return f"data:image/jpeg;base64,{base64.b64encode(encoded.getvalue()).decode()}"
