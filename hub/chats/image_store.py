"""A chat's pictures, each kept once however many messages show it."""

import io

from PIL.Image import Image as Pixels
from PIL.PngImagePlugin import PngImageFile

from hub.media import picture
from hub.media.limits import KEPT_PICTURE_PIXELS


class ImageStore:
    """Pictures by a key that stands for their pixels. They are stored as PNG, so a model sees the same again."""

    def __init__(self) -> None:
        self._pictures: dict[str, Pixels] = {}
        # A streaming answer is saved again and again. The entry holds the object, so its id cannot be reused.
        self._keys: dict[int, tuple[str, Pixels]] = {}

    def key_of(self, pixels: Pixels) -> str:
        if id(pixels) not in self._keys:
            self._keep(picture(pixels, "").digest, pixels)
        return self._keys[id(pixels)][0]

    def pixels_of(self, key: str) -> Pixels:
        if key not in self._pictures:
            raise ValueError("a picture is missing")
        return self._pictures[key]

    def png(self, key: str) -> bytes:
        encoded = io.BytesIO()
        # The answer waits for this, and harder compression takes several times as long.
        self._pictures[key].save(encoded, "PNG", compress_level=1, icc_profile=None)
        return encoded.getvalue()

    def add_png(self, key: str, png: bytes) -> None:
        try:
            with PngImageFile(io.BytesIO(png)) as image:
                if image.width * image.height > KEPT_PICTURE_PIXELS:
                    raise ValueError(f"a picture of {image.width} x {image.height} pixels is larger than any we keep")
                self._keep(key, image.convert("RGB"))
        except (OSError, SyntaxError) as error:
            raise ValueError("a picture is damaged") from error

    def _keep(self, key: str, pixels: Pixels) -> None:
        self._pictures.setdefault(key, pixels)
        self._keys[id(pixels)] = (key, pixels)
