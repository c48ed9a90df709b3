"""A saved web page as the words that it shows."""

import re
from dataclasses import replace

from hub.core.errors import MediaError
from hub.core.messages import Document

_OPENING = re.compile(r"(?:\s|<!--.*?-->|<\?xml[^>]*>)*+<(?:!doctype\s+html|html|head|body)\b", re.I | re.DOTALL)
_UNSEEN = ("head", "script", "style", "template", "svg", "noscript", "iframe")


def without_markup(document: Document) -> Document:
    """A whole HTML page as Markdown. Anything else stays as it is: a fragment, a page without words, or a `.txt`."""
    if document.name.lower().endswith(".txt") or not _OPENING.match(document.text):
        return document
    from bs4 import BeautifulSoup
    from markdownify import MarkdownConverter

    page = BeautifulSoup(document.text, "lxml")
    title = page.title.get_text(strip=True) if page.title and not page.h1 else ""
    for tag in [*page(_UNSEEN), *page(hidden=True)]:
        tag.extract()
    for picture in page("img"):
        picture.replace_with(f"[Picture: {words}]" if (words := picture.get("alt")) else "")
    converter = MarkdownConverter(heading_style="atx", bullets="-", strip=["a"], table_infer_header=True)
    try:
        text = re.sub(r"\n\s*\n", "\n\n", converter.convert_soup(page)).strip()
    except RecursionError as error:
        raise MediaError(f"{document.name} is nested too deeply to be read. Print it as a PDF.") from error
    if not text:
        return document
    return replace(document, text=f"# {title}\n\n{text}" if title else text, note="its words, without markup or links")
