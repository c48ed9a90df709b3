"""What the body of a chat completion may hold. Anything else is refused, so that no option is silently ignored.

Only shapes are checked here. Ranges are `hub.core.request`'s to check, for every front end alike.
"""

from itertools import groupby
from typing import Annotated, Any, Literal

from pydantic import AliasChoices, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator
from pydantic_core import ErrorDetails, from_json

from hub.api.failures import BadParameter
from hub.core.errors import InvalidRequest
from hub.core.messages import MAX_MESSAGES, Detail
from hub.core.openai_json import Json, text_part


class Strict(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, given: Any) -> Any:
        """Clients spell "not set" as null, also for options that we do not have."""
        return {name: value for name, value in given.items() if value is not None} if isinstance(given, dict) else given


class Link(Strict):
    url: str
    detail: Detail | None = None


class File(Strict):
    file_data: str
    filename: str = "attachment"


LinkOrUrl = Annotated[Link, BeforeValidator(lambda given: {"url": given} if isinstance(given, str) else given)]


class TextPart(Strict):
    type: Literal["text"]
    text: str


class ImagePart(Strict):
    type: Literal["image_url"]
    image_url: LinkOrUrl


class VideoPart(Strict):
    type: Literal["video_url"]
    video_url: LinkOrUrl


class InputAudio(Strict):
    """`format` is not needed: a file is known by its content."""

    data: str
    format: str = ""


class AudioPart(Strict):
    type: Literal["input_audio"]
    input_audio: InputAudio


class FilePart(Strict):
    type: Literal["file"]
    file: File


ContentPart = Annotated[TextPart | ImagePart | VideoPart | AudioPart | FilePart, Field(discriminator="type")]
_TEXT_AS_PART = BeforeValidator(lambda given: [text_part(given)] if isinstance(given, str) else given)
TextContent = Annotated[list[TextPart], _TEXT_AS_PART]


class Invocation(BaseModel):
    """Like `FunctionCall`, it tolerates what clients add when they hand a call back, such as `index`."""

    name: str
    arguments: str


class FunctionCall(BaseModel):
    id: str
    type: Literal["function"] = "function"
    function: Invocation


class BodyMessage(Strict):
    name: str = ""


class SystemTurn(BodyMessage):
    role: Literal["system", "developer"]
    content: TextContent


class UserTurn(BodyMessage):
    role: Literal["user"]
    content: Annotated[list[ContentPart], _TEXT_AS_PART, Field(min_length=1)]


class AssistantTurn(BodyMessage):
    """Clients hand back the whole message that they got, with fields that say nothing to a model."""

    model_config = ConfigDict(extra="ignore")

    role: Literal["assistant"]
    content: TextContent = []
    reasoning: str = Field("", validation_alias=AliasChoices("reasoning_content", "reasoning"))
    tool_calls: list[FunctionCall] = []


class ToolTurn(BodyMessage):
    role: Literal["tool"]
    content: TextContent
    tool_call_id: str


AnyTurn = Annotated[SystemTurn | UserTurn | AssistantTurn | ToolTurn, Field(discriminator="role")]


class FunctionDefinition(Strict):
    name: str = Field(pattern=r"^[A-Za-z0-9_.-]{1,128}$")
    description: str = ""
    parameters: Json = {"type": "object", "properties": {}}
    strict: bool = False


class FunctionTool(Strict):
    type: Literal["function"]
    function: FunctionDefinition


class Schema(Strict):
    """It is enforced whatever `strict` says."""

    name: str = ""
    description: str = ""
    definition: Json = Field(alias="schema")
    strict: bool = True


class PlainFormat(Strict):
    type: Literal["text", "json_object"]


class SchemaFormat(Strict):
    type: Literal["json_schema"]
    json_schema: Schema


class StreamOptions(Strict):
    include_usage: bool = False
    include_obfuscation: Literal[False] = False


class Body(Strict):
    model: str
    messages: list[AnyTurn] = Field(max_length=MAX_MESSAGES)
    stream: bool = False
    stream_options: StreamOptions = StreamOptions()

    max_tokens: int | None = None
    max_completion_tokens: int | None = None
    temperature: float | None = None
    top_p: float | None = None
    top_k: int | None = None
    min_p: float | None = None
    repetition_penalty: float | None = None
    presence_penalty: float | None = None
    frequency_penalty: float | None = None
    seed: int | None = None
    stop: Annotated[list[str], BeforeValidator(lambda given: [given] if isinstance(given, str) else given)] = []
    logprobs: bool = False
    top_logprobs: int = 0

    response_format: PlainFormat | SchemaFormat = Field(PlainFormat(type="text"), discriminator="type")
    tools: list[FunctionTool] = []
    tool_choice: Literal["auto", "none", "required"] | FunctionTool = "auto"
    parallel_tool_calls: bool = True
    chat_template_kwargs: Json = {}
    mm_processor_kwargs: Json = {}
    thinking_token_budget: int | None = None
    truncation: Literal["auto", "disabled"] = "disabled"

    # Options that we can honour only at their defaults, which some clients always send.
    n: Literal[1] = 1
    store: Literal[False] = False
    logit_bias: Json = Field({}, max_length=0)
    modalities: list[Literal["text"]] = []
    service_tier: Literal["auto", "default"] = "auto"

    # Labels for the caller's own records, which ask for nothing.
    user: str = ""
    safety_identifier: str = ""
    prompt_cache_key: str = ""
    metadata: Json = {}


def parse_body(raw: bytes | bytearray) -> Body:
    try:
        return Body.model_validate(from_json(raw.decode("utf-8-sig"), allow_inf_nan=False, cache_strings=False))
    except ValidationError as invalid:
        raise _refusal(invalid.errors(include_input=False)) from None
    except ValueError as error:
        raise InvalidRequest(f"The body is not JSON: {error}.") from None


def _refusal(problems: list[ErrorDetails]) -> InvalidRequest:
    """An unknown option explains the most: `file_id` is why `file_data` is missing."""
    problem = next((problem for problem in problems if problem["type"] == "extra_forbidden"), problems[0])
    if not problem["loc"]:
        return InvalidRequest("The body must be a JSON object with a model and messages.")
    if problem["type"] == "extra_forbidden":
        return BadParameter(_path(problem["loc"]), "This server does not support it. Leave it out.")
    return BadParameter(_path(problem["loc"]), f"{problem['msg'][:200]}.")


def _path(location: tuple[int | str, ...]) -> str:
    """`messages[0].content[1].image_url.url`, without the steps by which pydantic names the branch of a union."""
    if location[0] == "tool_choice":
        return "tool_choice"
    if location[0] == "messages":
        location = location[:2] + location[3:]
    steps = (step for step, _ in groupby(location))
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps).removeprefix(".")
