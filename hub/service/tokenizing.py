"""A text as a model's tokens, for people to look at. The model itself is not loaded."""

from collections.abc import Generator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from jinja2 import TemplateError

from hub.errors import InvalidRequest, TooLarge
from hub.events import Progress
from hub.store import fetch_tokenizer, parse_model
from hub.tokenizer import Tokenizer, read_tokenizer

MAX_CHARACTERS = 20_000
_KEPT_TOKENIZERS = 4
_PROBE = "lenshub probe"


@dataclass(frozen=True)
class Piece:
    id: int
    spelling: bytes
    special: bool


@dataclass(frozen=True)
class Tokenized:
    """`templated` is false for a model without a chat template, even if it was asked for."""

    pieces: tuple[Piece, ...]
    characters: int
    vocabulary_size: int
    templated: bool


class Tokenizing:
    """Keeps the last few tokenizers, since every keystroke asks for one."""

    def __init__(self) -> None:
        self._places: dict[str, Path] = {}
        self._read = lru_cache(_KEPT_TOKENIZERS)(lambda path, modified: read_tokenizer(path))

    def tokenize(
        self, model: str, text: str, *, templated: bool, parse_special: bool
    ) -> Generator[Progress, None, Tokenized]:
        if len(text) > MAX_CHARACTERS:
            raise TooLarge(
                f"The text has {len(text):,} characters, and {MAX_CHARACTERS:,} can be shown. "
                "Shorten it, or use `lenshub tokenize`."
            )
        if model not in self._places or not self._places[model].exists():
            self._places[model] = yield from fetch_tokenizer(parse_model(model))
        tokenizer = self._read(self._places[model], self._places[model].stat().st_mtime_ns)
        templated = templated and bool(tokenizer.chat_template)
        prompt = _as_prompt(tokenizer, text) if templated else text
        ids = tokenizer.encode(prompt, parse_special=parse_special)
        pieces = tuple(Piece(i, tokenizer.piece(i), tokenizer.is_special(i)) for i in ids)
        return Tokenized(pieces, len(prompt), len(tokenizer), templated)


def _as_prompt(tokenizer: Tokenizer, text: str) -> str:
    """`text` as a user's first message. Some templates take a string and some a list of parts, and none says which."""
    from transformers.utils.chat_template_utils import render_jinja_template

    def render(words: str, *, listed: bool) -> str:
        turn = {"role": "user", "content": [{"type": "text", "text": words}] if listed else words}
        settings = {"chat_template": tokenizer.chat_template, "add_generation_prompt": True, **tokenizer.names}
        return str(render_jinja_template([[turn]], **settings)[0][0])

    takes_string = False
    with suppress(TemplateError, TypeError):  # A refusal is an answer too.
        takes_string = _PROBE in render(_PROBE, listed=False)
    try:
        return render(text, listed=not takes_string)
    except (TemplateError, TypeError) as error:
        raise InvalidRequest(f"The model's chat template fails on this message: {error}. Turn it off.") from error
