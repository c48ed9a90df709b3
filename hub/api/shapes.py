"""What the bodies of all dialects share, and how one is read.

A field is honoured where it can be, refused where an answer without it would be wrong, and otherwise ignored. Only
shapes are checked here. Ranges are `hub.core.request`'s to check, for every front end alike.
"""

import json
import re
from collections.abc import Collection, Mapping
from itertools import islice
from typing import Annotated, Any, ClassVar, Literal, TypeVar

from pydantic import (
    AfterValidator,
    AliasChoices,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)
from pydantic_core import ErrorDetails, PydanticCustomError, from_json

from hub.api.failures import BadParameter
from hub.core.errors import InvalidRequest
from hub.core.openai_json import Json

NO_FILE_STORE = "This server keeps no files. Send the file itself."
NO_PARAMETERS: Json = {"type": "object", "properties": {}}
_NOT_ASKED: tuple[object, ...] = (None, False, "", [])
_MOST_LISTED = 20
_ESCAPE = re.compile(r"\\(?:\\|ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(?P<half>ud[89a-f][0-9a-f]{2}))", re.IGNORECASE)


def text_as(kind: str) -> BeforeValidator:
    """Lets a string stand for a list of one part of this type."""
    return BeforeValidator(lambda given: [{"type": kind, "text": given}] if isinstance(given, str) else given)


def only(*kinds: str, otherwise: str) -> AfterValidator:
    """Like a `Literal`, with a refusal that says why."""

    def check(given: str) -> str:
        if given not in kinds:
            raise PydanticCustomError("unsupported", f"{given[:40]!r} is not supported. {otherwise}")
        return given

    return AfterValidator(check)


def listing(names: Collection[str]) -> str:
    """A body's own words for a message, however many and long they are."""
    return ", ".join([name[:60] for name in islice(names, _MOST_LISTED)] + ["and more"] * (len(names) > _MOST_LISTED))


ToolName = Annotated[str, Field(pattern=r"^[A-Za-z0-9_.-]{1,128}$")]
ToolKind = Annotated[str, only("function", otherwise="Give only functions, which your own code runs.")]
OptionalInt = Annotated[int | None, AfterValidator(lambda given: None if given == -1 else given)]
"""Clients of llama.cpp and vLLM spell "not set" as -1."""


class Shape(BaseModel):
    """`refused` names the fields that cannot be honoured, unless they are off, each with its cause and next step."""

    model_config = ConfigDict(strict=True, extra="ignore", frozen=True)
    refused: ClassVar[Mapping[str, str]] = {}

    @model_validator(mode="before")
    @classmethod
    def _screened(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        if name := next((name for name in cls.refused if given.get(name) not in _NOT_ASKED), None):
            raise PydanticCustomError("refused", cls.refused[name], {"field": name})
        return {name: value for name, value in given.items() if value is not None}  # Null means "not set".


class Body(Shape):
    """The options that every dialect takes by the same name. `labels` are fields that ask nothing of an answer."""

    model_config = ConfigDict(extra="allow")
    labels: ClassVar[frozenset[str]] = frozenset()

    model: str = ""
    stream: bool = False
    temperature: float | None = None
    top_p: float | None = None
    top_k: Annotated[int | None, AfterValidator(lambda given: 0 if given == -1 else given)] = None
    min_p: float | None = None
    repetition_penalty: float | None = Field(
        None, validation_alias=AliasChoices("repetition_penalty", "repeat_penalty")
    )
    presence_penalty: float | None = None
    frequency_penalty: float | None = None
    seed: OptionalInt = None
    logit_bias: dict[Annotated[str, Field(pattern=r"^[0-9]{1,9}$")], float] = {}
    chat_template_kwargs: Json = {}
    mm_processor_kwargs: Json = {}
    thinking_token_budget: OptionalInt = Field(
        None, validation_alias=AliasChoices("thinking_token_budget", "thinking_budget_tokens", "thinking_budget")
    )
    truncation: Literal["auto", "disabled"] = "disabled"

    @property
    def answers(self) -> int:
        return 1

    @property
    def notices(self) -> list[str]:
        """An unknown field may be a misspelled one, so it is named."""
        unknown = [name for name in self.model_extra or () if name not in self.labels and name not in self.refused]
        return [f"These fields mean nothing to this server, and were ignored: {listing(unknown)}."] if unknown else []


AnyBody = TypeVar("AnyBody", bound=Body)


def parse_body(shape: type[AnyBody], raw: bytes) -> AnyBody:
    try:
        # A client that cuts a text by its UTF-16 length may leave half a character.
        text = _ESCAPE.sub(lambda escape: r"\ufffd" if escape["half"] else escape[0], raw.decode("utf-8-sig"))
        given = from_json(text, allow_inf_nan=False, cache_strings=False)
        json.dumps(given, allow_nan=False)  # 1e999 is read as infinity, which no answer or remote engine can be sent.
    except ValueError as error:
        raise InvalidRequest(f"The body is not JSON: {error}.") from None
    if not isinstance(given, dict):
        raise InvalidRequest("The body must be a JSON object.")
    try:
        return shape.model_validate(given)
    except ValidationError as invalid:
        # Of a union's branches, the one that was read furthest is the one that was meant.
        problems = invalid.errors(include_input=False, include_url=False)
        meant = [problem for problem in problems if problem["loc"][:1] == problems[0]["loc"][:1]]
        problem = max(meant, key=lambda problem: len(problem["loc"]))
        raise BadParameter(_path(problem, given), f"{problem['msg'][:300].rstrip('.')}.") from None


def _path(problem: ErrorDetails, given: Any) -> str:
    """`messages[0].content[1].image_url.url`, without the steps by which pydantic names the branch of a union."""
    steps = list(problem["loc"])
    last = [steps.pop()] if problem["type"] == "missing" else []
    if problem["type"] == "refused":
        last = [problem["ctx"]["field"]]
    real = []
    for step in steps:
        if _leads_into(given, step):
            real.append(step)
            given = given[step]
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step[:60]}" for step in real + last).removeprefix(".")


def _leads_into(given: Any, step: int | str) -> bool:
    return step in given if isinstance(given, dict) else isinstance(given, list) and isinstance(step, int)
