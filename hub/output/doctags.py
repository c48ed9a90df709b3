"""DocTags, in which granite-docling and SmolDocling write a page: `<text><loc_1>...<loc_4>Words</text>`."""

import re

_ELEMENTS = (
    r"doctag|text|paragraph|title|section_header_level_\d|caption|footnote|page_(?:header|footer|break)|formula|code"
    r"|smiles|picture|chart|references|group|form|key_value_region|checkbox_(?:un)?selected"
    r"|(?:un)?ordered_list|list_item"
)
DOCTAG_TOKENS = rf"</?(?:{_ELEMENTS})>|</?(?:key|value|link|rec|loc)_"
"""The special tokens. The last kind is only the start of a tag, whose number follows as text."""

_DOCUMENT = re.compile(rf"\s*(?:<doctag>|(?:<(?:{_ELEMENTS}|otsl)>)+<loc_\d+>)")
_LOCATION = re.compile(r"<loc_\d+>|<loc_?\d*\Z")
_CAPTIONED_TABLE = re.compile(r"(<otsl>(?:(?!</otsl>).)*?)(<caption>.*?</caption>)\s*(</otsl>|\Z)", re.DOTALL)
_VERBATIM = re.compile(r"<(code|formula)>(?:<_(\w+)_>)?(.*?)(?:</\1>|\Z)", re.DOTALL)
_PICTURE_CLASS = re.compile(r"(?<=<picture>)<\w+>(?<!<caption>)(?<!<otsl>)")
_TAG = re.compile(rf"<(?P<closing>/?)(?P<name>{_ELEMENTS}|(?:key|value|link|rec)_\d+)>\s*")
_PREFIXES = {"title": "# ", "list_item": "- ", "checkbox_selected": "[x] ", "checkbox_unselected": "[ ] "}


def is_doctags(text: str) -> bool:
    return _DOCUMENT.match(text) is not None


def doctags_as_markdown(text: str) -> str:
    """A DocTags answer, whole or cut off, as Markdown whose tables are still OTSL. Any other is left as it is."""
    if not is_doctags(text):
        return text
    text = _PICTURE_CLASS.sub("", _CAPTIONED_TABLE.sub(r"\2\1\3", _LOCATION.sub("", text)))
    prose, *rest = _VERBATIM.split(text)
    blocks = [_prose(prose)]
    for kind, language, body, prose in zip(*[iter(rest)] * 4, strict=True):
        blocks += [f"$$\n{body}\n$$" if kind == "formula" else f"```{language or ''}\n{body}\n```", _prose(prose)]
    return "\n\n".join(filter(None, blocks))


def _prose(text: str) -> str:
    return re.sub(r"\n{3,}", "\n\n", _TAG.sub(_markdown, text)).strip()


def _markdown(tag: re.Match[str]) -> str:
    name = tag["name"]
    if tag["closing"]:
        return "\n" if name == "list_item" else "\n\n"
    if name.startswith("section_header"):
        return "#" * min(int(name[-1]) + 1, 6) + " "
    return _PREFIXES.get(name, "")
