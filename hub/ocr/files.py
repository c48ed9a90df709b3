"""Pages as Markdown, JSON and CSV. Each file says what is wrong with them, so that none passes for a whole one.

`unread` names the pages and files that are missing.
"""

import json
import re
from collections.abc import Iterable, Sequence
from typing import Any

from hub.ocr.results import PageResult
from hub.output.elements import Element
from hub.output.tables import Cell, Table
from hub.output.unsure import marked_words


def to_markdown(pages: Sequence[PageResult], unread: Sequence[str] = ()) -> str:
    texts = [page_markdown(page, headed=len(pages) + len(unread) > 1) for page in pages]
    return "\n".join([*texts, *([unread_note(unread)] if unread else [])])


def page_markdown(page: PageResult, *, headed: bool) -> str:
    heading = [f"## {_literal(page.name)}"] if headed else []
    body = [block if isinstance(block, str) else block.to_markdown() for block in page.blocks]
    return "\n\n".join([*heading, *body, *(f"> {_literal(remark)}" for remark in page.remarks)]) + "\n"


def unread_note(names: Sequence[str]) -> str:
    return f"> Not read: {'; '.join(map(_literal, names))}.\n"


def to_json(pages: Sequence[PageResult], unread: Sequence[str] = ()) -> str:
    return json.dumps({"pages": list(map(page_json, pages)), "unread": list(unread)}, indent=2, ensure_ascii=False)


def page_json(page: PageResult) -> dict[str, Any]:
    spotted = [Element("text", box.label, _bounds(box.points)) for box in page.boxes if box.label]
    elements = [_element_json(element, page.number) for element in spotted or page.marked_elements]
    remarks = {"flagged": page.flagged, "notices": page.notices, "error": page.error}
    return {"name": page.name, "page": page.number, **remarks, "elements": elements}


def to_csv(pages: Sequence[PageResult], unread: Sequence[str] = ()) -> str:
    """An empty line parts the tables, and the notes from the last. Excel needs the byte order mark to read UTF-8."""
    notes = [f"{page.name}: {remark}" for page in pages if page.flagged or page.error for remark in page.remarks]
    rows = tuple((Cell(note),) for note in (*notes, *(f"Not read: {name}" for name in unread)))
    tables = [*(table for page in pages for table in page.tables), *([Table(rows)] if rows else [])]
    return "\ufeff" + "\r\n".join(table.to_csv() for table in tables)


def _element_json(marked: Element, page: int) -> dict[str, Any]:
    element = marked.unmarked
    cells = [
        {"row": row, "column": column, **vars(cell)}
        for row, cells in enumerate(element.table.grid if element.table else ())
        for column, cell in enumerate(cells)
        if cell
    ]
    extras = {"level": element.level, "language": element.language, "cells": cells}
    return {
        "kind": element.kind,
        "page": page,
        "box": element.box,
        "text": element.plain_text,
        "unsure": marked_words(marked.plain_text),
        **{name: value for name, value in extras.items() if value},
    }


def _bounds(points: Iterable[tuple[float, float]]) -> tuple[float, float, float, float]:
    across, down = zip(*points, strict=True)
    return min(across), min(down), max(across), max(down)


def _literal(text: str) -> str:
    return re.sub(r"([\\`*\[\]<$])", r"\\\1", " ".join(text.split()))
