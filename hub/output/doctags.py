"""DocTags, in which granite-docling and SmolDocling write a page: `<text><loc_1>...<loc_4>Words</text>`.

docling-core reads them. It expects a whole and faultless answer, and drops the rest without a word. So what it gets
is mended first, and the cells of tables are left to `table_markup`, which takes ragged rows.
"""

import re
from collections.abc import Iterator
from typing import Any, cast, get_args

from PIL import Image as Pillow

from hub.output.elements import Element, Kind
from hub.output.table_markup import from_otsl

_LISTS = ("ordered_list", "unordered_list")
_CAPTIONED = ("otsl", "picture", "chart")
_VERBATIM = ("code", "formula")
_READ = (
    r"text|title|section_header_level_[1-6]|caption|footnote|page_header|page_footer|formula|code|picture|chart|otsl"
    r"|checkbox_(?:un)?selected|(?:un)?ordered_list|list_item"
)
_AS_TEXT = r"paragraph|references?|smiles|document_index|(?:key|value)_\d+"
_SILENT = r"doctag|group|inline|form|key_value_region|(?:page|text)_break|(?:link|rec|page)_\d+"
DOCTAG_TOKENS = rf"</?(?:{_READ}|{_AS_TEXT}|{_SILENT})>|</?(?:key|value|link|rec|loc|page|section_header_level)_"
"""The special tokens. The last kind is only the start of a tag, whose number follows as text."""

_GRID = 500
_DOCUMENT = re.compile(rf"\s*(?:<doctag>|(?:<(?:{_READ}|{_AS_TEXT})>)+<loc_\d+>)")
_TAG = re.compile(
    rf"<(?P<closing>/?)(?:(?P<name>{_READ})|(?P<as_text>{_AS_TEXT})|{_SILENT})>(?P<box>(?:<loc_\d{{1,9}}>)*)"
    r"(?P<language><_[^<>]{1,20}_>)?"
)
_HALF_A_TAG = re.compile(r"<[\w/]*\Z")
_STRAY = re.compile(r"<?loc_\d+>")  # On a page that lies askew, granite-docling writes `<rec_52>loc_61>`.
_PICTURE_CLASS = re.compile(r"\A\s*<\w+_?\w*>(?<!<[a-z]cel>)(?<!<[cr]hed>)")
_MASK = "\ue002"
"""Stands for a `<` that opens no DocTag."""
_KINDS = {"section_header": "heading", "chart": "picture"}
_TICKS = {"checkbox_selected": "☑ ", "checkbox_unselected": "☐ "}


def is_doctags(text: str) -> bool:
    return _DOCUMENT.match(text) is not None


def doctags_elements(text: str) -> list[Element]:
    """The elements of an answer, whole or cut off, in reading order."""
    from docling_core.types.doc import ContentLayer, DoclingDocument, DocTagsDocument  # It takes a second.

    sheet = Pillow.new("1", (_GRID, _GRID))  # Without a picture, the items of a list get no boxes.
    pages = DocTagsDocument.from_doctags_and_image_pairs(["".join(_mended(text))], [sheet])
    document = DoclingDocument.load_from_doctags(pages)
    return [_element(item) for item, _ in document.iterate_items(included_content_layers=set(ContentLayer))]


def _mended(text: str) -> Iterator[str]:
    """The same, with every word inside an element that docling-core knows, and each of those closed in its turn."""
    opened: list[str] = []

    def close(*, keeping: tuple[str, ...] = ()) -> Iterator[str]:
        while opened and opened[-1] not in keeping:
            yield f"</{opened.pop()}>"

    def enter(name: str) -> Iterator[str]:
        opened.append(name)
        yield f"<{name}>"

    text, start = _HALF_A_TAG.sub("", text), 0
    for tag in [*_TAG.finditer(text), None]:
        inside = opened[-1] if opened else ""
        if tag and inside in _VERBATIM and tag[0] != f"</{inside}>" and not tag["box"]:
            continue
        words, start = _STRAY.sub("", text[start : tag and tag.start()]), tag.end() if tag else 0
        words = _PICTURE_CLASS.sub("", words) if inside in _CAPTIONED else words
        if words.strip() and inside in ("", *_LISTS, "picture", "chart"):
            yield from close()
            yield from enter(inside := "otsl" if "<nl>" in words else "text")
        if words.strip():
            yield ("<fcel>" if inside == "otsl" else "") + words.replace("<", _MASK)
        if tag is None or not (name := "text" if tag["as_text"] else tag["name"]):
            continue
        if tag["closing"]:
            yield from close() if name in (*_LISTS, *_CAPTIONED) else close(keeping=(*_LISTS, *_CAPTIONED))
            continue
        yield from close(keeping=_LISTS if name == "list_item" else _CAPTIONED if name == "caption" else ())
        if name == "list_item" and not opened:
            yield from enter("unordered_list")
        yield from enter(name)
        yield _upright(tag["box"]) + (tag["language"] or "")
    yield from close()


def _upright(box: str) -> str:
    """A box that is inside the page, and not empty."""
    numbers = [min(int(number), _GRID) for number in re.findall(r"\d+", box)]
    if len(numbers) < 4:
        return ""
    (left, right), (top, bottom) = sorted(numbers[0:4:2]), sorted(numbers[1:4:2])
    return "".join(f"<loc_{side}>" for side in (min(left, right - 2), min(top, bottom - 2), right, bottom) if side >= 0)


def _element(item: Any) -> Element:
    label, box = str(item.label.value), None
    if item.prov:
        left, top, right, bottom = (round(side / _GRID, 3) for side in item.prov[0].bbox.as_tuple())
        box = (left, top, right, bottom)
    if label == "table":
        markup = "".join(cell.text for cell in item.data.table_cells).replace(_MASK, "<")
        table = from_otsl(markup)
        return Element("table", box=box, table=table) if table or not markup else Element("text", markup, box)
    kind = _KINDS.get(label, label)
    language = item.code_language.value if label == "code" else ""
    return Element(
        cast(Kind, kind if kind in get_args(Kind) else "text"),
        _TICKS.get(label, "") + getattr(item, "text", "").replace(_MASK, "<"),
        box,
        level=int(item.marker[:-1]) if getattr(item, "enumerated", False) else getattr(item, "level", 0),
        language="" if language == "unknown" else language,
    )
