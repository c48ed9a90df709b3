"""Boxes drawn on the picture that they were found in."""

from collections.abc import Sequence

from PIL import ImageDraw, ImageFont
from PIL.Image import Image as Pixels

from hub.output.boxes import Box, Point

_COLOURS = ("#d92d20", "#1570ef", "#079455", "#9333ea", "#c4560a", "#0e7490", "#c11574", "#4d7c0f")
_LABEL_LETTERS = 40
# Pillow's own font has little beyond Latin, and OCR labels are in any script. These come with the usual systems.
_FONTS = ("NotoSansCJK-Regular.ttc", "Arial Unicode.ttf", "msyh.ttc", "DejaVuSans.ttf", "arial.ttf")

Font = ImageFont.FreeTypeFont | ImageFont.ImageFont


def draw_boxes(pixels: Pixels, boxes: Sequence[Box]) -> Pixels:
    """A copy of the picture with each box outlined and labelled. Boxes with one label share a colour."""
    drawn = pixels.convert("RGB")
    pen = ImageDraw.Draw(drawn)
    stroke = max(2, round(max(drawn.size) / 400))
    font = _font(max(13, round(max(drawn.size) / 50)))
    labels = dict.fromkeys(box.label for box in boxes)
    colours = {label: _COLOURS[index % len(_COLOURS)] for index, label in enumerate(labels)}
    outlines = [[(x * (drawn.width - 1), y * (drawn.height - 1)) for x, y in box.points] for box in boxes]
    for box, corners in zip(boxes, outlines, strict=True):
        pen.line([*corners, *corners[:2]], fill=colours[box.label], width=stroke, joint="curve")
    for box, corners in zip(boxes, outlines, strict=True):  # After all outlines, so that none crosses a label.
        if box.label:
            _draw_label(pen, box.label, min(corners, key=sum), font, colours[box.label], drawn.width)
    return drawn


def _draw_label(pen: ImageDraw.ImageDraw, label: str, corner: Point, font: Font, colour: str, limit: int) -> None:
    """Above the corner, or as near as the picture's edges allow."""
    label = " ".join(label.split())
    if len(label) > _LABEL_LETTERS:
        label = label[: _LABEL_LETTERS - 3] + "..."
    _, _, width, _ = pen.textbbox((0, 0), f" {label} ", font=font)
    _, _, _, height = pen.textbbox((0, 0), f"g{label}", font=font)
    left, top = max(0, min(corner[0], limit - width)), max(0, corner[1] - height - 2)
    pen.rectangle((left, top, left + width, top + height + 2), fill=colour)
    pen.text((left, top), f" {label} ", fill="white", font=font)


def _font(size: int) -> Font:
    for name in _FONTS:
        try:
            return ImageFont.truetype(name, size)
        except OSError:
            continue  # Not on this system.
    return ImageFont.load_default(size)
