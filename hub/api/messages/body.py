"""The body that asks for a message."""

# ruff: noqa: RUF012 - these are pydantic models, which copy their defaults

from typing import Annotated, Literal

from pydantic import Field

from hub.api.chat.body import ThinkingOptions
from hub.api.shapes import NO_FILE_STORE, Body, OptionalInt, Shape, ToolName, only, text_as
from hub.core.messages import MAX_MESSAGES
from hub.core.openai_json import Json
from hub.core.request import Effort

_NOTHING_HOSTED = "This server runs no tools. Give only those that your own code runs, each with its input_schema."


class Cacheable(Shape):
    """Every prompt is cached. A `cache_control` shows only that the client knows how that is counted."""

    cache_control: Json | None = None


class TextBlock(Cacheable):
    type: Literal["text"]
    text: str


TextBlocks = Annotated[list[TextBlock], text_as("text")]


class InlineSource(Shape):
    type: Literal["base64", "text"]
    data: str


class UrlSource(Shape):
    type: Literal["url"]
    url: str


class StoredSource(Shape):
    refused = {"file_id": NO_FILE_STORE}

    type: Literal["file"]
    file_id: str = Field(min_length=1)


class ImageBlock(Cacheable):
    type: Literal["image"]
    source: InlineSource | UrlSource | StoredSource = Field(discriminator="type")


class BlockSource(Shape):
    type: Literal["content"]
    content: Annotated[list[Annotated[TextBlock | ImageBlock, Field(discriminator="type")]], text_as("text")]


class DocumentBlock(Cacheable):
    type: Literal["document"]
    source: InlineSource | UrlSource | StoredSource | BlockSource = Field(discriminator="type")
    title: str = ""
    context: str = ""


class SearchResultBlock(Cacheable):
    type: Literal["search_result"]
    source: str
    title: str
    content: TextBlocks


class ToolReferenceBlock(Cacheable):
    """What a client's own search for tools found. The model has every tool from the start, deferred or not."""

    type: Literal["tool_reference"]
    tool_name: str


ShownBlock = TextBlock | ImageBlock | DocumentBlock | SearchResultBlock | ToolReferenceBlock


class ToolResultBlock(Cacheable):
    type: Literal["tool_result"]
    tool_use_id: str
    content: Annotated[list[Annotated[ShownBlock, Field(discriminator="type")]], text_as("text")] = []
    is_error: bool = False


class ToolUseBlock(Cacheable):
    type: Literal["tool_use"]
    id: str
    name: str
    input: Json


class ThinkingBlock(Cacheable):
    """A redacted one has no text for us."""

    type: Literal["thinking", "redacted_thinking"]
    thinking: str = ""


class AskingTurn(Shape):
    role: Literal["user", "system"]
    content: Annotated[
        list[Annotated[ShownBlock | ToolResultBlock, Field(discriminator="type")]], Field(min_length=1), text_as("text")
    ]


class AnsweringTurn(Shape):
    role: Literal["assistant"]
    content: Annotated[
        list[Annotated[TextBlock | ThinkingBlock | ToolUseBlock, Field(discriminator="type")]], text_as("text")
    ]


class ClientTool(Cacheable):
    type: Annotated[str, only("custom", otherwise=_NOTHING_HOSTED)] = "custom"
    name: ToolName
    description: str = ""
    input_schema: Json
    strict: bool = False


class OpenChoice(Shape):
    type: Literal["auto", "any", "none"]
    disable_parallel_tool_use: bool = False


class NamedChoice(Shape):
    type: Literal["tool"]
    name: str
    disable_parallel_tool_use: bool = False


class OutputFormat(Shape):
    type: Literal["json_schema"]
    definition: Json = Field(alias="schema")


class OutputConfig(Shape):
    effort: Effort | None = None
    format: OutputFormat | None = None


class MessagesBody(Body, Cacheable):
    labels = frozenset(
        {"anthropic_beta", "anthropic_version", "context_management", "diagnostics", "inference_geo", "metadata"}
        | {"service_tier", "speed", "user_profile_id", "workspace_id"}
    )
    refused = dict.fromkeys(("container", "mcp_servers"), _NOTHING_HOSTED)

    messages: list[Annotated[AskingTurn | AnsweringTurn, Field(discriminator="role")]] = Field(max_length=MAX_MESSAGES)
    system: TextBlocks = []
    max_tokens: OptionalInt = None
    stop_sequences: list[str] = []
    tools: list[ClientTool] = []
    tool_choice: OpenChoice | NamedChoice = Field(OpenChoice(type="auto"), discriminator="type")
    thinking: ThinkingOptions | None = None
    output_config: OutputConfig = OutputConfig()
    output_format: OutputFormat | None = None

    @property
    def asks_for_caching(self) -> bool:
        blocks = (block for turn in self.messages for block in turn.content)
        return any(part.cache_control for part in (self, *self.system, *self.tools, *blocks))
