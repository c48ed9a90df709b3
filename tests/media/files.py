"""The sample files, ways to save them again, and a way to compare what is read back."""

from collections.abc import Iterable
from fractions import Fraction
from io import BytesIO
from pathlib import Path

import av
import numpy as np
from PIL import Image, ImageDraw

SAMPLES = Path(__file__).parents[1] / "samples"


def clean_picture() -> Image.Image:
    with Image.open(SAMPLES / "clean.png") as image:
        return image.convert("RGB")


def slide(text: str, size: tuple[int, int] = (160, 96)) -> Image.Image:
    """Text near the top left corner, so that any turn or flip shows."""
    image = Image.new("RGB", size, "white")
    ImageDraw.Draw(image).text((8, 4), text, fill="black", font_size=size[1] // 2)
    return image


def looks_like(actual: Image.Image, expected: Image.Image, tolerance: int = 60) -> bool:
    """The same size, and no block of 4x4 pixels further off than lossy compression explains."""
    if (actual.size, actual.mode) != (expected.size, "RGB"):
        return False
    difference = np.abs(np.asarray(actual.reduce(4)).astype(int) - np.asarray(expected.reduce(4)))
    return difference.max() <= tolerance and difference.mean() < 3


def saved(image: Image.Image, format: str, **options) -> bytes:
    out = BytesIO()
    image.save(out, format, **options)
    return out.getvalue()


def encoded(
    frames: Iterable[tuple[float, Image.Image]],
    format: str = "mp4",
    codec: str = "libx264",
    *,
    rate: int = 10,
    prepare=lambda stream: None,
    options: dict[str, str] | None = None,
) -> bytes:
    """A clip of pictures shown at the given seconds. `prepare` may change the stream before it is written."""
    out = BytesIO()
    with av.open(out, "w", format) as container:
        stream = container.add_stream(codec, rate=rate, options=options)
        for index, (seconds, image) in enumerate(frames):
            if index == 0:
                stream.width, stream.height = image.size
                prepare(stream)
            frame = av.VideoFrame.from_image(image)
            frame.pts, frame.time_base = round(seconds * rate), Fraction(1, rate)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return out.getvalue()


def text_pdf(*pages: str, size: tuple[int, int] = (300, 200), page_keys: str = "", trailer_keys: str = "") -> bytes:
    """A PDF with one line of real text on each page."""
    kids = " ".join(f"{3 + 2 * index} 0 R" for index in range(len(pages)))
    objects = ["<</Type/Catalog/Pages 2 0 R>>", f"<</Type/Pages/Count {len(pages)}/Kids[{kids}]>>"]
    for text in pages:
        drawing = f"BT /F 24 Tf 20 100 Td ({text}) Tj ET"
        objects += [
            f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 {size[0]} {size[1]}]/Contents {len(objects) + 2} 0 R{page_keys}"
            "/Resources<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>>>",
            f"<</Length {len(drawing)}>>\nstream\n{drawing}\nendstream",
        ]
    body = "".join(f"{number} 0 obj\n{content}\nendobj\n" for number, content in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer\n<</Root 1 0 R{trailer_keys}>>\n%%EOF\n".encode()


FACT = "The lighthouse keeper is paid 4,217 crowns a year."


def long_pdf(count: int = 100, fact_page: int = 63) -> bytes:
    """A4 pages of twelve lines. One of them states `FACT`."""

    def page(number: int) -> str:
        lines = [f"District {number} shipped {number * line} tonnes of barley in week {line}." for line in range(12)]
        lines[5] = FACT if number == fact_page else lines[5]
        return ") Tj /F 12 Tf 0 600 Td (" + ") Tj 0 -20 Td (".join(lines)

    return text_pdf(*map(page, range(1, count + 1)), size=(595, 842))
