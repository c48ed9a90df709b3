"""The body that asks for a response."""

# ruff: noqa: RUF012 - these are pydantic models, which copy their defaults

from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic import AliasChoices, BeforeValidator, Field

from hub.api.chat.body import NO_MODERATION, OPENAI_LABELS, ReasoningOptions
from hub.api.chat.turns import AudioPart, OpenAIDetail, TextPart
from hub.api.responses.tools import FlatFunction, OfferedTool, Toolbox
from hub.api.shapes import NO_FILE_STORE, Body, OptionalInt, Shape, listing, text_as
from hub.core.messages import MAX_MESSAGES
from hub.core.openai_json import Json

_STATELESS = "This server stores no responses. Send the whole conversation as input, with the earlier output in it."


class InputMedia(Shape):
    refused = {"file_id": NO_FILE_STORE}

    type: Literal["input_image", "input_video"]
    url: str = Field(validation_alias=AliasChoices("image_url", "video_url"))
    detail: OpenAIDetail | None = None


class InputFile(Shape):
    refused = {"file_id": NO_FILE_STORE}

    type: Literal["input_file"]
    source: str = Field(validation_alias=AliasChoices("file_data", "file_url"))
    filename: str = ""
    detail: OpenAIDetail | None = None


InputPart = Annotated[TextPart | InputMedia | InputFile | AudioPart, Field(discriminator="type")]
InputContent = Annotated[list[InputPart], text_as("input_text")]


class MessageItem(Shape):
    type: Literal["message"]
    role: Literal["system", "developer", "user", "assistant"]
    content: InputContent


class ThoughtPart(Shape):
    text: str


class ReasoningItem(Shape):
    type: Literal["reasoning"]
    content: list[ThoughtPart] = []
    summary: list[ThoughtPart] = []


class CallItem(Shape):
    type: Literal["function_call"]
    call_id: str
    namespace: str = ""
    name: str
    arguments: str


class CallOutputItem(Shape):
    type: Literal["function_call_output"]
    call_id: str
    output: InputContent


class ToolsItem(Shape):
    """Tools that became available during the conversation."""

    type: Literal["additional_tools"]
    tools: list[OfferedTool]


class ItemReference(Shape):
    refused = {"id": _STATELESS}

    type: Literal["item_reference"]
    id: str = Field(min_length=1)


def _typed(item: Any) -> Any:
    """A message and a reference may leave their type out."""
    if isinstance(item, dict) and item.get("type") is None:
        return item | {"type": "item_reference" if "id" in item and "role" not in item else "message"}
    return item


def _as_items(given: Any) -> Any:
    return [{"role": "user", "content": given}] if isinstance(given, str) else given


InputItem = Annotated[
    MessageItem | ReasoningItem | CallItem | CallOutputItem | ToolsItem | ItemReference,
    Field(discriminator="type"),
    BeforeValidator(_typed),
]


class AllowedFlatFunctions(Shape):
    type: Literal["allowed_tools"]
    mode: Literal["auto", "required"]
    tools: list[FlatFunction]


class LooseTextFormat(Shape):
    type: Literal["text", "json_object"]


class SchemaTextFormat(Shape):
    """It is enforced whatever `strict` says."""

    type: Literal["json_schema"]
    name: str = ""
    definition: Json = Field(alias="schema")


class TextOptions(Shape):
    format: LooseTextFormat | SchemaTextFormat = Field(default=LooseTextFormat(type="text"), discriminator="type")


class ResponsesBody(Body):
    # `max_tool_calls` limits only hosted tools.
    labels = OPENAI_LABELS | {"client_metadata", "max_tool_calls", "storage_routing"}
    refused = {
        "previous_response_id": _STATELESS,
        "conversation": _STATELESS,
        "background": "This server stores no responses to fetch later. Wait for it, or stream it.",
        "prompt": "This server stores no prompts. Send the text as instructions.",
        "moderation": NO_MODERATION,
    }

    input: Annotated[list[InputItem], Field(max_length=MAX_MESSAGES), BeforeValidator(_as_items)]
    instructions: str | None = None
    max_output_tokens: OptionalInt = None
    text: TextOptions = TextOptions()
    reasoning: ReasoningOptions = ReasoningOptions()
    tools: list[OfferedTool] = []
    tool_choice: Literal["auto", "none", "required"] | FlatFunction | AllowedFlatFunctions = "auto"
    parallel_tool_calls: bool = True
    include: list[str] = []
    top_logprobs: int = 0
    metadata: Json = {}

    @property
    def logprobs(self) -> bool:
        return "message.output_text.logprobs" in self.include or self.top_logprobs != 0

    @cached_property
    def toolbox(self) -> Toolbox:
        return Toolbox(self.tools, (item.tools for item in self.input if isinstance(item, ToolsItem)))

    @property
    def notices(self) -> list[str]:
        others = self.toolbox.left_out
        left_out = [f"Only functions can be called here. These tools were left out: {listing(others)}."]
        return super().notices + (left_out if others else [])
