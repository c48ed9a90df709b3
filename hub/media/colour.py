"""Pixels of any mode, depth and profile as the 8-bit sRGB that a viewer shows."""

import logging
from io import BytesIO

import numpy as np
from PIL import Image, ImageCms
from PIL.Image import Image as Pixels

logger = logging.getLogger(__name__)

_ROWS_AT_ONCE = 256


def to_rgb(pixels: Pixels) -> Pixels:
    """Plain RGB without metadata: depth is scaled, a colour profile applied, and transparency laid over white."""
    if type(pixels) is Pixels and pixels.mode == "RGB" and not pixels.info:
        return pixels
    pixels = to_eight_bits(pixels)
    rgb = _in_srgb(pixels)
    if pixels.has_transparency_data:
        rgb = Image.composite(rgb, Image.new("RGB", rgb.size, "white"), pixels.getchannel("A"))
    rgb.info = {}
    return rgb


def to_eight_bits(pixels: Pixels) -> Pixels:
    """The picture in a mode that can be resampled: a byte a channel, no palette, and any transparency as alpha."""
    if pixels.mode.startswith(("I", "F")):
        return _scaled(pixels)
    if pixels.mode in ("1", "L", "LA"):
        mode = "LA" if pixels.has_transparency_data else "L"
    elif pixels.mode == "CMYK":
        mode = "CMYK"
    else:
        mode = "RGBA" if pixels.has_transparency_data else "RGB"
    return pixels if pixels.mode == mode else pixels.convert(mode)


def _scaled(pixels: Pixels) -> Pixels:
    """Deep grey as 8-bit grey. Pillow's own conversion clips at 255 instead."""
    values = np.asarray(pixels)
    black, white = _value_range(values)
    grey = np.empty(values.shape, np.uint8)
    for top in range(0, len(values), _ROWS_AT_ONCE):
        rows = (values[top : top + _ROWS_AT_ONCE].astype(np.float64) - black) * (255 / (white - black))
        grey[top : top + _ROWS_AT_ONCE] = np.nan_to_num(rows.clip(0, 255)).round()
    if "transparency" in pixels.info:
        grey[values == pixels.info["transparency"]] = 255
    return Image.fromarray(grey)


def _value_range(values: np.ndarray) -> tuple[float, float]:
    """Black and white. Floats and 32-bit integers have no fixed ones, so they get the usual range that holds them."""
    if values.dtype.itemsize == 2:
        return 0, 65535
    finite = np.isfinite(values)
    low, high = float(values.min(initial=0, where=finite)), float(values.max(initial=0, where=finite))
    for white in (1, 255, 65535):
        if low >= -0.1 * white and high <= 1.1 * white:  # Filters overshoot a little.
            return 0, white
    return low, high


def _in_srgb(pixels: Pixels) -> Pixels:
    if profile := pixels.info.get("icc_profile"):
        colours = pixels.convert(pixels.mode.removesuffix("A"))
        try:
            transform = ImageCms.buildTransform(BytesIO(profile), ImageCms.createProfile("sRGB"), colours.mode, "RGB")
            return transform.apply(colours)
        except ImageCms.PyCMSError as error:
            # Editors leave broken and mismatched profiles behind, and viewers show such pictures without them.
            logger.debug("Ignoring a colour profile: %s", error)
    return pixels.convert("RGB")
