"""The messages of a chat completion's body."""

# ruff: noqa: RUF012 - these are pydantic models, which copy their defaults

import json
from typing import Annotated, Literal

from pydantic import AliasChoices, BeforeValidator, Field

from hub.api.shapes import NO_FILE_STORE, Shape, ToolKind, text_as
from hub.core.messages import Detail

OpenAIDetail = Annotated[Detail, BeforeValidator(lambda given: "high" if given == "original" else given)]


class Link(Shape):
    url: str
    detail: OpenAIDetail | None = None


class File(Shape):
    refused = {"file_id": NO_FILE_STORE}

    file_data: str
    filename: str = ""


LinkOrUrl = Annotated[Link, BeforeValidator(lambda given: {"url": given} if isinstance(given, str) else given)]


class TextPart(Shape):
    type: Literal["text", "input_text", "output_text", "refusal"]
    text: str = Field(validation_alias=AliasChoices("text", "refusal"))


class MediaPart(Shape):
    type: Literal["image_url", "video_url"]
    link: LinkOrUrl = Field(validation_alias=AliasChoices("image_url", "video_url"))


class InputAudio(Shape):
    """Its `format` is not needed: a file is known by its content."""

    data: str


class AudioPart(Shape):
    type: Literal["input_audio"]
    input_audio: InputAudio


class FilePart(Shape):
    type: Literal["file"]
    file: File


ContentPart = Annotated[TextPart | MediaPart | AudioPart | FilePart, Field(discriminator="type")]
Content = Annotated[list[ContentPart], text_as("text")]
TextContent = Annotated[list[TextPart], text_as("text")]


class Invocation(Shape):
    """Clients that were written for transformers or Ollama hand the arguments back as an object."""

    name: str
    arguments: Annotated[
        str, BeforeValidator(lambda given: json.dumps(given) if isinstance(given, dict) else given)
    ] = "{}"


class FunctionCall(Shape):
    id: str
    type: ToolKind = "function"
    function: Invocation


class SystemTurn(Shape):
    role: Literal["system", "developer"]
    content: TextContent


class UserTurn(Shape):
    role: Literal["user"]
    content: Annotated[Content, Field(min_length=1)]


class AssistantTurn(Shape):
    """Mistral's clients mark one that is to be continued as a `prefix`. `function_call` is the old form of a call."""

    role: Literal["assistant"]
    content: TextContent = []
    reasoning: str = Field("", validation_alias=AliasChoices("reasoning_content", "reasoning"))
    tool_calls: list[FunctionCall] = []
    function_call: Invocation | None = None
    prefix: bool = False


class ToolTurn(Shape):
    role: Literal["tool"]
    content: Content = []
    tool_call_id: str


class FunctionTurn(Shape):
    """The result of a `function_call`. Neither has an id, so the function's name stands for one."""

    role: Literal["function"]
    content: Content = []
    tool_call_id: str = Field(alias="name")


AnyTurn = Annotated[SystemTurn | UserTurn | AssistantTurn | ToolTurn | FunctionTurn, Field(discriminator="role")]
