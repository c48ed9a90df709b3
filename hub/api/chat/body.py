"""The body of a chat completion."""

# ruff: noqa: RUF012 - these are pydantic models, which copy their defaults

from typing import Annotated, Literal

from pydantic import AliasChoices, AliasPath, BeforeValidator, Field

from hub.api.chat.turns import AnyTurn
from hub.api.shapes import NO_PARAMETERS, Body, OptionalInt, Shape, ToolKind, ToolName, only
from hub.core.messages import MAX_MESSAGES
from hub.core.openai_json import Json
from hub.core.request import Effort

MAX_ANSWERS = 128
OPENAI_LABELS = frozenset(
    {"id", "metadata", "request_id", "safety_identifier", "service_tier", "session_id", "store", "user"}
    | {"cache_control", "cache_prompt", "cache_salt", "prompt_cache_key", "prompt_cache_options"}
    | {"prompt_cache_retention", "prediction", "stream_options"}
)
NO_MODERATION = "This server has no moderation model. Leave it out."
_ONLY_SCHEMAS = "Only a JSON schema can be enforced. Give one in response_format."


class FunctionDefinition(Shape):
    name: ToolName
    description: str = ""
    parameters: Json = NO_PARAMETERS
    strict: bool = False


class FunctionTool(Shape):
    type: ToolKind = "function"
    function: FunctionDefinition


class AllowedFunctions(Shape):
    mode: Literal["auto", "required"]
    tools: list[FunctionTool]


class AllowedChoice(Shape):
    allowed_tools: AllowedFunctions


class PlainFormat(Shape):
    """TGI and huggingface_hub put a schema in `value`, and llama.cpp in `schema`."""

    type: Literal["text", "json_object", "json"]
    definition: Json = Field(default={"type": "object"}, validation_alias=AliasChoices("schema", "value"))


class Schema(Shape):
    """It is enforced whatever `strict` says."""

    definition: Json = Field(alias="schema")


class SchemaFormat(Shape):
    type: Literal["json_schema"]
    json_schema: Schema


class StructuredOutputs(Shape):
    """vLLM's."""

    refused = dict.fromkeys(("choice", "grammar", "regex", "structural_tag"), _ONLY_SCHEMAS)

    definition: Json | None = Field(default=None, alias="json")
    json_object: bool = False


class ReasoningOptions(Shape):
    """`enabled` and `max_tokens` are OpenRouter's."""

    effort: Effort | None = None
    summary: str | None = None
    enabled: bool | None = None
    max_tokens: int | None = None


class ThinkingOptions(Shape):
    """Anthropic's, which DeepSeek and GLM take in a chat completion. Any type but `disabled` turns it on."""

    type: str
    budget_tokens: int | None = None


def _as_stops(given: object) -> object:
    """A form whose field was left blank sends an empty string."""
    return ([given] if given else []) if isinstance(given, str) else given


class ChatBody(Body):
    labels = OPENAI_LABELS | {"function_call"}  # It chooses only among `functions`.
    refused = {
        **dict.fromkeys(("grammar", "guided_choice", "guided_grammar", "guided_regex"), _ONLY_SCHEMAS),
        **dict.fromkeys(("allowed_token_ids", "bad_words", "ignore_eos"), "It is not supported. Use logit_bias."),
        **dict.fromkeys(("echo", "min_tokens", "prompt_logprobs", "use_beam_search"), "It is not supported. Drop it."),
        **dict.fromkeys(("include_stop_str_in_output", "stop_token_ids"), "It is not supported. Use stop alone."),
        "audio": "This server answers only in text. Leave it out.",
        "chat_template": "A request cannot replace the chat template. Set its variables in chat_template_kwargs.",
        "documents": "Send each document as a part of type file.",
        "functions": "It is the old form of tools. Use tools and tool_choice.",
        "lora": "Serve the adapter as a model, and name it in model.",
        "moderation": NO_MODERATION,
        "truncate_prompt_tokens": 'It is not supported. Use "truncation": "auto".',
        "web_search_options": "This server does not search the web. Give the model a tool that does.",
    }

    messages: list[AnyTurn] = Field(max_length=MAX_MESSAGES)
    n: int = Field(1, ge=1, le=MAX_ANSWERS)
    include_usage: bool | None = Field(None, validation_alias=AliasPath("stream_options", "include_usage"))
    modalities: list[Annotated[str, only("text", otherwise="This server answers only in text.")]] = []
    continue_final_message: bool = False
    add_generation_prompt: bool = True

    max_tokens: OptionalInt = Field(None, validation_alias=AliasChoices("max_tokens", "max_new_tokens", "n_predict"))
    max_completion_tokens: OptionalInt = None
    stop: Annotated[list[str], BeforeValidator(_as_stops)] = []
    logprobs: bool = False
    top_logprobs: int = 0

    response_format: PlainFormat | SchemaFormat = Field(PlainFormat(type="text"), discriminator="type")
    structured_outputs: StructuredOutputs = StructuredOutputs()
    guided_json: Json | None = Field(None, validation_alias=AliasChoices("guided_json", "json_schema"))
    tools: list[FunctionTool] = []
    tool_choice: Literal["auto", "none", "required", "any"] | FunctionTool | AllowedChoice = "auto"
    parallel_tool_calls: bool = True

    reasoning_effort: Effort | None = None
    reasoning: ReasoningOptions = ReasoningOptions()
    thinking: ThinkingOptions | None = None
    enable_thinking: bool | None = None

    @property
    def answers(self) -> int:
        return self.n
