"""A model's Markdown as HTML that is safe to show: no raw HTML, no pictures, and formulas as MathML."""

from __future__ import annotations

import html
import re
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any
from xml.etree import ElementTree

import pygments
from latex2mathml.converter import convert_to_element
from markdown_it import MarkdownIt
from markdown_it.renderer import RendererHTML
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from markupsafe import Markup
from mdit_py_plugins.dollarmath import dollarmath_plugin
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_lexer_by_name
from pygments.util import ClassNotFound

MOST_NESTED = 80

_NOT_MATHS = re.compile(
    r"""\$(?:
        \d[^$\\^_{=]*? [\s/(] (?:[^\W\d]{3}[^$\\^_{=]* | [A-Z]{1,2}) \$  # a price, and then words or a currency
      | [A-Za-z_{(][^$\\]* [/:=.,;_-] \$ [A-Za-z_{(]  # two of a shell's variables, and what parts them
      | [A-Z_{][\w}]+ \$ [A-Z_{]  # or two with nothing between them
    )""",
    re.VERBOSE,
)
_BRACKETED = re.compile(r"\\\((?P<math_inline>.+?)\\\)|\\\[(?P<math_inline_double>.+?)\\\]", re.DOTALL)
# A few nested macros expand to gigabytes.
_MACRO = re.compile(r"\\(def|newcommand|newenvironment|DeclareMathOperator)")


def render_markdown(text: str) -> Markup:
    """HTML for an element of class `markdown`. Whatever is not Markdown stays visible as it was written."""
    parser = _parser()
    tokens = parser.parse(text)
    if any(token.level >= MOST_NESTED - 1 for token in tokens):  # The parser would drop all that follows.
        return Markup('<p dir="auto">{}</p>').format(text)
    return Markup(parser.renderer.render(tokens, parser.options, {}))


def render_json(text: str) -> Markup:
    """As a block of code, in which nothing is Markdown."""
    parser = _parser()
    return Markup(parser.renderer.render([Token("fence", "code", 0, content=text, info="json")], parser.options, {}))


@cache
def _parser() -> MarkdownIt:
    options = {"html": False, "highlight": _highlight, "maxNesting": MOST_NESTED}
    parser = MarkdownIt("commonmark", options).enable(["table", "strikethrough"])
    # Without `newline` a paragraph keeps its line breaks and indentation, which code outside a fence needs.
    parser.disable(["image", "newline", "lheading", "reference"])
    parser.use(
        dollarmath_plugin,
        allow_labels=False,
        allow_space=False,
        allow_digits=False,
        double_inline=True,
        renderer=lambda latex, options: _formula(latex, options["display_mode"]),
    )
    parser.inline.ruler.before("math_inline", "literal_dollar", _literal_dollar)
    parser.inline.ruler.before("escape", "bracketed_math", _bracketed_math)
    # Tight lists get paragraphs too, so that one style rule keeps every paragraph's white space.
    parser.add_render_rule("paragraph_open", lambda *_: '<p dir="auto">')
    parser.add_render_rule("paragraph_close", lambda *_: "</p>\n")
    parser.add_render_rule("math_inline_double", _display_formula)
    parser.add_render_rule("link_open", _link_to_new_tab)
    parser.add_render_rule("fence", _fence_with_header)
    return parser


def _literal_dollar(state: StateInline, silent: bool) -> bool:
    if not _NOT_MATHS.match(state.src, state.pos, state.posMax):
        return False
    if not silent:
        state.pending += "$"
    state.pos += 1
    return True


def _bracketed_math(state: StateInline, silent: bool) -> bool:
    match = _BRACKETED.match(state.src, state.pos, state.posMax)
    if not match or not match.lastgroup:
        return False
    if not silent:
        state.push(match.lastgroup, "math", 0).content = match[match.lastgroup]
    state.pos = match.end()
    return True


@lru_cache(maxsize=1024)
def _formula(latex: str, display: bool) -> str:
    source = f"<code>{html.escape(latex)}</code>"
    if _MACRO.search(latex):
        return source
    try:
        formula = convert_to_element(latex, display="block" if display else "inline")
    except Exception:  # noqa: BLE001 - the converter's errors share no base, and a formula may be half written
        return source
    # The converter's own serializer unescapes its text, which would let \text{<script>} through.
    for element in formula.iter():
        element.text = html.unescape(element.text or "")
        for attribute in ("href", "style", "class"):
            element.attrib.pop(attribute, None)
    return ElementTree.tostring(formula, encoding="unicode", short_empty_elements=False)


@lru_cache(maxsize=64)
def _highlight(code: str, language: str, _attributes: str) -> str:
    try:
        lexer = get_lexer_by_name(language, stripnl=False)
    except ClassNotFound:
        return html.escape(code)
    return pygments.highlight(code, lexer, HtmlFormatter(nowrap=True))


def _display_formula(_renderer: RendererHTML, tokens: Sequence[Token], index: int, *_: Any) -> str:
    return _formula(tokens[index].content.strip(), True)


def _link_to_new_tab(renderer: RendererHTML, tokens: Sequence[Token], index: int, *context: Any) -> str:
    tokens[index].attrs.update(target="_blank", rel="noopener noreferrer")
    return renderer.renderToken(tokens, index, *context)


def _fence_with_header(renderer: RendererHTML, tokens: Sequence[Token], index: int, *context: Any) -> str:
    language = html.escape(tokens[index].info.strip().partition(" ")[0])
    header = f'<header><span>{language}</span><button type="button" data-copy-code>Copy</button></header>'
    return f'<div class="code">{header}{renderer.fence(tokens, index, *context)}</div>\n'
