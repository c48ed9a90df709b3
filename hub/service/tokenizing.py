"""A text as a model's tokens, for people to look at. The model itself is not loaded."""

from collections.abc import Generator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from hub.core.errors import InvalidRequest, TooLarge
from hub.core.events import Progress
from hub.hf import fetch_tokenizer, parse_model
from hub.tokenizer import Tokenizer, read_tokenizer
from hub.tokenizer.rendering import REFUSALS, Renderer

MAX_CHARACTERS = 20_000
_KEPT_TOKENIZERS = 4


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
        if templated:
            ids = _with_bos(tokenizer, ids)
        pieces = tuple(Piece(i, tokenizer.piece(i), tokenizer.is_special(i)) for i in ids)
        return Tokenized(pieces, len(prompt), len(tokenizer), templated)


def _as_prompt(tokenizer: Tokenizer, text: str) -> str:
    """`text` as a user's first message."""
    renderer = Renderer(tokenizer.chat_template or "", tokenizer.names)
    content = text if renderer.takes_strings() else [{"type": "text", "text": text}]
    try:
        return renderer.render([{"role": "user", "content": content}])
    except REFUSALS as error:
        raise InvalidRequest(f"The model's chat template fails on this message: {error}. Turn it off.") from error


def _with_bos(tokenizer: Tokenizer, ids: list[int]) -> list[int]:
    """As in a prompt, the BOS that the tokenizer calls for is added unless the template has written it."""
    bos = tokenizer.bos_id
    return [bos, *ids] if bos is not None and tokenizer.backend.encode("").ids[:1] == [bos] != ids[:1] else ids
