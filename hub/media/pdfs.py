"""PDFs, as page pictures or as text."""

import math
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial

import pypdfium2 as pdfium
from PIL.Image import Image as Pixels

from hub.core.errors import MediaError, TooLarge
from hub.core.messages import Document
from hub.core.units import format_bytes
from hub.media.limits import KEPT_PAGE_PIXELS, MAX_TEXT_BYTES
from hub.media.options import ReadOptions
from hub.media.pages import Page, page_name
from hub.media.source import Source
from hub.media.text_layer import page_text

_PIXELS_PER_POINT = 150 / 72
_LONGEST_SIDE = 16384
_LOCKED = (pdfium.raw.FPDF_ERR_PASSWORD, pdfium.raw.FPDF_ERR_SECURITY)

# PDFium allows one call at a time in a process, even on different documents. Its objects are all closed before the
# lock is given up, since the garbage collector would close them from any thread.
_PDFIUM = threading.Lock()


def is_pdf(source: Source) -> bool:
    """Viewers allow junk before the signature. A text that only mentions it has no PDF object after it."""
    before, signature, after = source.head(2048).partition(b"%PDF-")
    return bool(signature) and (b" 0 obj" in after or not (before or after.isascii()))


def pdf_pages(source: Source, options: ReadOptions) -> list[Page]:
    with _document(source) as document:
        numbers = options.page_numbers(source.name, len(document))
    return [Page(page_name(source, number), partial(_render, source, number)) for number in numbers]


def pdf_text(source: Source, options: ReadOptions) -> Document:
    texts, size = [], 0
    with _document(source) as document:
        for number in options.page_numbers(source.name, len(document)):
            with closing(document[number - 1]) as page:
                texts.append(page_text(page))
            size += len(texts[-1].encode())
            if size > MAX_TEXT_BYTES:
                raise TooLarge(f"{source.name} has over {format_bytes(MAX_TEXT_BYTES)} of text. Choose a page range.")
    if not any(texts):
        raise MediaError(
            f"{source.name} has pictures of pages but no text, and this model reads only text. Choose a vision model."
        )
    return Document(source.name, "\n\n".join(text or "[A page without text]" for text in texts))


def _render(source: Source, number: int) -> Pixels:
    with _document(source, page_name(source, number)) as document, closing(document[number - 1]) as page:
        width, height = (max(side, 1) for side in page.get_size())
        scale = min(_PIXELS_PER_POINT, math.sqrt(KEPT_PAGE_PIXELS / width / height), _LONGEST_SIDE / max(width, height))
        with closing(page.render(scale=scale)) as bitmap:
            return bitmap.to_pil().convert("RGB")


@contextmanager
def _document(source: Source, name: str | None = None) -> Iterator[pdfium.PdfDocument]:
    try:
        with source.open() as file, _PDFIUM, closing(pdfium.PdfDocument(file)) as document:
            document.init_forms()  # Without it, what was typed into a form is not drawn.
            yield document
    except pdfium.PdfiumError as error:
        if error.err_code in _LOCKED:
            raise MediaError(f"{source.name} is locked with a password. Save a copy without one.") from error
        raise Source(name or source.name, source.content).damaged() from error
