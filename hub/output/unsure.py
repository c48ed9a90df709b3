"""The words of an answer that the model was unsure of, marked so that the marks survive any parser."""

import codecs
import math
import re
from collections.abc import Iterable, Iterator

from hub.core.events import Token

OPENING, CLOSING = "\ue000", "\ue001"
SURE = 0.8
"""The least probability of a token that is not marked."""

# Tags, links, code, inline formulas and the numbers of a list would no longer be recognised with a mark inside.
_WORD_OR_SYNTAX = re.compile(
    r"<[^<>\n]{1,80}>|&\w+;|\]\([^)\n]*\)|```.*?(?:```|\Z)|\$\$.+?\$\$|\$[^$\n<]+\$|\\\(.+?\\\)|\\\[.+?\\\]|^ *\d+[.)] "
    r"|(?P<word>[^\W_]+(?:[.,:/'-][^\W_]+)*)",
    re.DOTALL | re.MULTILINE,
)


def marked(answer: str, tokens: Iterable[Token]) -> str:
    """`tokens` are those that spell the answer."""
    places = set(_unsure_places(answer, tokens))

    def mark(found: re.Match[str]) -> str:
        unsure = found["word"] and not places.isdisjoint(range(*found.span()))
        return f"{OPENING}{found[0]}{CLOSING}" if unsure else found[0]

    return _WORD_OR_SYNTAX.sub(mark, unmarked(answer)) if places else unmarked(answer)


def unmarked(text: str) -> str:
    return text.replace(OPENING, "").replace(CLOSING, "")


def marked_words(text: str) -> list[str]:
    return re.findall(f"{OPENING}(.*?){CLOSING}", text)


def _unsure_places(answer: str, tokens: Iterable[Token]) -> Iterator[int]:
    """A token that the answer does not show, such as leading space, is passed over."""
    decoder, place, least = codecs.getincrementaldecoder("utf-8")("replace"), 0, 0.0
    for token in tokens:
        least = min(least, token.logprob or 0.0)
        if text := decoder.decode(token.piece):
            text = text if place else text.lstrip()
            if answer.startswith(text, place):
                yield from range(place, place + len(text)) if least < math.log(SURE) else ()
                place += len(text)
            least = 0.0
