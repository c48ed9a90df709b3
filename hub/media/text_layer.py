"""The text of a PDF's page as a person reads it: with what was typed into its form, and in reading order."""

import ctypes
import re
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from itertools import groupby
from typing import NamedTuple

import pypdfium2 as pdfium
from pypdfium2 import raw

from hub.core.surrogates import well_formed

_RIGHT_TO_LEFT = re.compile(r"[\u0590-\u065f\u066e-\u06ef\u06fa-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")
_JOINED_HYPHEN = re.compile(r"[\x02\ufffe]")  # PDFium marks a hyphen at which it joined two lines.
_UNMAPPED = re.compile(r"[\x00-\x08\x0e-\x1f\ue000-\uf8ff\ufffd]")  # Glyphs whose font does not say what they are.
_STAMP_CHARACTERS = 200
_TICKED = (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON)


class _Boxed(NamedTuple):
    """A character, or a field's value, and its box in points."""

    text: str
    left: float
    bottom: float
    right: float
    top: float


def page_text(page: pdfium.PdfPage) -> str:
    with closing(page.get_textpage()) as layer:
        text, fields = layer.get_text_range(), list(_filled_fields(page))
        if fields or _RIGHT_TO_LEFT.search(text):
            codes = (raw.FPDFText_GetUnicode(layer, index) for index in range(layer.count_chars()))
            characters = [_Boxed(chr(code), *layer.get_charbox(index)) for index, code in enumerate(codes)]
            text = _with_values(list(_in_reading_order(characters)), fields)
    return "\n".join(_JOINED_HYPHEN.sub("", well_formed(text)).splitlines()).strip()


def is_sound(text: str, page: pdfium.PdfPage) -> bool:
    """Whether the text is legible, and is more than a stamp or a running head on a scan."""
    if len(_UNMAPPED.findall(text)) > len(text) / 50:
        return False
    pictures = (picture.get_bounds() for picture in page.get_objects([raw.FPDF_PAGEOBJ_IMAGE]))
    covered = sum((right - left) * (top - bottom) for left, bottom, right, top in pictures)
    return len(text) > _STAMP_CHARACTERS or covered < page.get_width() * page.get_height() / 4


def _in_reading_order(characters: list[_Boxed]) -> Iterator[_Boxed]:
    """PDFium orders the words of Arabic and Hebrew, but may leave their letters running from left to right."""
    for from_right, run in groupby(characters, lambda character: bool(_RIGHT_TO_LEFT.match(character.text))):
        # The letters of a ligature share one box, and keep their order.
        glyphs = [list(letters) for _, letters in groupby(run, lambda character: character.left)]
        for glyph in reversed(glyphs) if from_right and glyphs[0][0].left < glyphs[-1][0].left else glyphs:
            yield from glyph


def _with_values(characters: list[_Boxed], fields: list[tuple[str, _Boxed]]) -> str:
    """A value follows the text to its left, which is usually its label. One without any gets its field's name."""
    pieces, unlabelled = [character.text for character in characters], []
    for name, value in sorted(fields, key=lambda field: field[1].left):
        before = [
            (character.right, index)
            for index, character in enumerate(characters)
            if value.bottom <= (character.bottom + character.top) / 2 <= value.top
            and character.left < value.left
            and character.text.strip()
        ]
        if before:
            pieces[max(before)[1]] += f" {value.text}"
        else:
            unlabelled.append((-value.top, f"\n{name}: {value.text}"))
    return "".join([*pieces, *(line for _, line in sorted(unlabelled))])


def _filled_fields(page: pdfium.PdfPage) -> Iterator[tuple[str, _Boxed]]:
    form = page.pdf.formenv
    for index in range(raw.FPDFPage_GetAnnotCount(page) if form else 0):
        widget, box = raw.FPDFPage_GetAnnot(page, index), raw.FS_RECTF()
        try:
            value = _string(partial(raw.FPDFAnnot_GetFormFieldValue, form, widget))
            if raw.FPDFAnnot_GetFormFieldType(form, widget) in _TICKED:
                value = "[x]" if raw.FPDFAnnot_IsChecked(form, widget) else "[ ]"
            if value and raw.FPDFAnnot_GetRect(widget, box):
                name = _string(partial(raw.FPDFAnnot_GetFormFieldName, form, widget))
                yield name, _Boxed(value, box.left, box.bottom, box.right, box.top)
        finally:
            raw.FPDFPage_CloseAnnot(widget)


def _string(read: Callable[..., int]) -> str:
    """PDFium's calls say how many bytes they need, and then write UTF-16 with a zero at its end."""
    size = read(None, 0)
    buffer = (ctypes.c_ushort * (size // 2))()
    read(buffer, size)
    return bytes(buffer)[:-2].decode("utf-16-le", "replace")
