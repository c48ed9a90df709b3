"""Decoded video frames as a player shows them."""

import struct
from fractions import Fraction

import av
from av.sidedata.sidedata import Type as SideData
from av.video.reformatter import ColorPrimaries, ColorTrc, Interpolation, VideoReformatter
from PIL import Image
from PIL.Image import Image as Pixels
from PIL.Image import Resampling, Transpose

from hub.media.colour import to_rgb
from hub.media.limits import Size, within

# By the signs of the upper left four numbers of the display matrix.
_UPRIGHT = {
    (0, 1, -1, 0): Transpose.ROTATE_270,
    (0, -1, 1, 0): Transpose.ROTATE_90,
    (-1, 0, 0, -1): Transpose.ROTATE_180,
    (-1, 0, 0, 1): Transpose.FLIP_LEFT_RIGHT,
    (1, 0, 0, -1): Transpose.FLIP_TOP_BOTTOM,
    (0, 1, 1, 0): Transpose.TRANSPOSE,
    (0, -1, -1, 0): Transpose.TRANSVERSE,
}
_HDR_CURVES = (ColorTrc.SMPTE2084, ColorTrc.ARIB_STD_B67)
_SCALING = Interpolation.BICUBIC | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT


class Screen:
    """Shows one clip's frames upright, in RGB with square pixels, at the size of the first and within `area`."""

    def __init__(self, area: int, pixel_aspect: Fraction | None) -> None:
        self._area = area
        self._pixel_aspect = pixel_aspect or Fraction(1)
        self._reformatter = VideoReformatter()
        self._size: Size | None = None
        self._turn: Transpose | None = None

    def show(self, frame: av.VideoFrame) -> Pixels:
        if self._size is None:
            self._size = within((max(1, round(frame.width * self._pixel_aspect)), frame.height), self._area)
            self._turn = _turn(frame)
        if frame.interlaced_frame:  # Its two fields show different moments, which would comb every moving edge.
            rows = self._pixels(frame, (self._size[0], frame.height))
            pixels = rows.resize((rows.width, max(1, rows.height // 2)), Resampling.NEAREST).resize(self._size)
        else:
            pixels = self._pixels(frame, self._size)
        return pixels if self._turn is None else pixels.transpose(self._turn)

    def _pixels(self, frame: av.VideoFrame, size: Size) -> Pixels:
        hdr = frame.color_trc in _HDR_CURVES
        rgba = self._reformatter.reformat(
            frame,
            *size,
            "rgba",
            interpolation=_SCALING,
            dst_color_trc=ColorTrc.BT709 if hdr else None,
            dst_color_primaries=ColorPrimaries.BT709 if hdr else None,
        )
        return to_rgb(Image.fromarray(rgba.to_ndarray()))


def _turn(frame: av.VideoFrame) -> Transpose | None:
    matrix = frame.side_data.get(SideData.DISPLAYMATRIX)
    if matrix is None:
        return None
    a, b, _, c, d, *_ = struct.unpack("9i", bytes(matrix))
    scale = max(abs(a), abs(b), abs(c), abs(d), 1)
    return _UPRIGHT.get((round(a / scale), round(b / scale), round(c / scale), round(d / scale)))
