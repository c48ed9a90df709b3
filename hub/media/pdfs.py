"""PDFs, as page pictures or as text."""

import math
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from itertools import accumulate

import pypdfium2 as pdfium
from PIL.Image import Image as Pixels

from hub.core.errors import MediaError, TooLarge
from hub.core.messages import Document, Part, page_name
from hub.core.units import counted, format_bytes
from hub.media.limits import KEPT_PAGE_PIXELS, MAX_ATTACHED_PAGES, MAX_TEXT_BYTES
from hub.media.options import ReadOptions
from hub.media.pages import Page, attached
from hub.media.source import Source
from hub.media.text_layer import is_sound, page_text

FEW_PAGES = 4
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
    return [
        Page(page_name(source.name, n), partial(_render, source, n), n, partial(_sound_text, source, n))
        for n in numbers
    ]


def read_pdf(source: Source, options: ReadOptions, *, vision: bool) -> tuple[Part, ...]:
    """Text is exact and cheap. Pictures show all the rest, but only a few fit a prompt."""
    pages, mode = pdf_pages(source, options), options.pdf if vision else "text"
    if mode == "pictures" and len(pages) <= MAX_ATTACHED_PAGES:
        return attached(source, pages)
    texts = _texts(source, pages)
    scanned = [page for page in pages if not texts[page.number]]
    if len(scanned) == len(pages):
        if mode != "text":
            return attached(source, pages)
        advice = "Attach it as pictures." if vision else "This model reads only text, so choose a vision model."
        raise MediaError(f"{source.name} has pictures of pages but no text. {advice}")
    if mode == "both" or (mode == "auto" and len(pages) <= FEW_PAGES):
        shown, notes = pages, []
    else:
        shown = scanned if mode != "text" and len(scanned) <= FEW_PAGES else []
        notes = [f"{counted(len(pages), 'page')} as text"] if vision else []
        notes += [f"{counted(len(scanned), 'page')} without text left out"] if scanned and not shown else []
    document = _joined(source, texts)
    return *attached(source, shown), replace(document, note=", ".join(notes), text_only=mode == "text")


def _texts(source: Source, pages: list[Page]) -> dict[int, str]:
    texts, size = {}, 0
    with _document(source) as document:
        for number in (page.number for page in pages):
            with closing(document[number - 1]) as page:
                texts[number] = page_text(page)
            size += len(texts[number].encode())
            if size > MAX_TEXT_BYTES:
                raise TooLarge(f"{source.name} has over {format_bytes(MAX_TEXT_BYTES)} of text. Choose a page range.")
    return texts


def _joined(source: Source, texts: dict[int, str]) -> Document:
    pieces = [text or "[A page without text]" for text in texts.values()]
    starts = accumulate((len(piece) + 2 for piece in pieces), initial=0)
    pages = tuple(zip(texts, starts, strict=False))
    return Document(source.name, "\n\n".join(pieces), pages=pages, render=partial(_render, source))


def _sound_text(source: Source, number: int) -> str:
    with _document(source, page_name(source.name, number)) as document, closing(document[number - 1]) as page:
        text = page_text(page)
        return text if is_sound(text, page) else ""


def _render(source: Source, number: int) -> Pixels:
    with _document(source, page_name(source.name, number)) as document, closing(document[number - 1]) as page:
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
