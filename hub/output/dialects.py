"""What one model's answers may hold besides text: chosen by name, declared by its files, or usual in its family."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from hub.core.errors import InvalidRequest
from hub.core.plugins import Group, load_plugin, plugin_names
from hub.output.boxes import BOX_TOKENS
from hub.output.formats import deepseek, ernie, gemma, glm, harmony, lfm, llama, mistral, qwen
from hub.output.formats.declared import declared_calls, declared_reasoning
from hub.output.reasoning_formats import THINK, ReasoningFormat
from hub.output.table_markup import TABLE_TOKENS
from hub.output.tool_formats import TAGGED_JSON, ToolFormat

Format = TypeVar("Format", ReasoningFormat, ToolFormat)

# The values of the two flags. A template gets the first form whose signs it shows, so the narrower come first.
REASONING_PARSERS: Mapping[str, ReasoningFormat] = {
    "gpt-oss": harmony.REASONING,
    "gemma4": gemma.REASONING,
    "mistral": mistral.REASONING,
    "ernie": ernie.REASONING,
    "think": THINK,
}
TOOL_PARSERS: Mapping[str, ToolFormat] = {
    "gpt-oss": harmony.CALLS,
    "gemma4": gemma.CALLS,
    "glm": glm.CALLS,
    "mistral-ids": mistral.CALLS_WITH_IDS,
    "mistral": mistral.CALLS,
    "mistral-list": mistral.LISTED_CALLS,
    "deepseek-r1": deepseek.FENCED_CALLS,
    "deepseek": deepseek.CALLS,
    "qwen-xml": qwen.XML_CALLS,
    "qwen-json": TAGGED_JSON,
    "ernie": TAGGED_JSON,
    "lfm2": lfm.CALLS,
    "llama3": llama.CALLS,
}


@dataclass(frozen=True)
class Dialect:
    """What a model's answers may hold besides text.

    Attributes:
        content_tokens: A regular expression for its special tokens that are part of an answer, beyond those of
            boxes and tables.
        thinking_variables: The template's variables that switch thinking.
        takes_effort: The template tells the model how long to reason, from its variable `reasoning_effort`.
        takes_tools: The template describes tools to the model, and we read its calls.
        takes_calls: The template writes earlier calls. What it does not do, `spell_out_tools` does.
    """

    reasoning: ReasoningFormat | None = None
    tools: ToolFormat | None = None
    content_tokens: str = ""
    thinking_variables: tuple[str, ...] = ()
    takes_tools: bool = False
    takes_calls: bool = False
    takes_effort: bool = False

    @property
    def thinking_switch(self) -> bool:
        return bool(self.thinking_variables)

    @property
    def call_format(self) -> ToolFormat:
        """The form of this model's calls: its own, or the one that `spell_out_tools` teaches it."""
        return self.tools or TAGGED_JSON

    @property
    def answer_header(self) -> str:
        """What must come between the end of the reasoning and the answer."""
        return harmony.ANSWER_HEADER if isinstance(self.reasoning, harmony.Channels) else ""

    @property
    def call_header(self) -> str:
        """What must come between the end of the reasoning and a call's opening marker."""
        return harmony.CALL_HEADER if self.answer_header and self.tools is harmony.CALLS else self.answer_header

    def may_reason_after(self, prompt_text: str) -> bool:
        return self.reasoning is not None and not self.reasoning.is_closed_in(prompt_text)

    def keeps(self, special_token: str) -> bool:
        """Whether a special token has text: it is content, or part of a marker that a parser looks for."""
        markers = (*self.call_format.markers, *(self.reasoning.markers if self.reasoning else ()))
        is_content = any(re.fullmatch(kind, special_token) for kind in (BOX_TOKENS, TABLE_TOKENS, self.content_tokens))
        return is_content or any(special_token in marker for marker in markers)


def choose_dialect(
    chat_template: str | None,
    reasoning_parser: str = "auto",
    tool_parser: str = "auto",
    *,
    response_template: Any = None,
    usual: Dialect = Dialect(),
) -> Dialect:
    """Each parser is `none`, the name of one of ours or of a plugin, or `auto`.

    `auto` asks the response template, then the chat template, and then takes what is `usual` in the family.
    """
    template = chat_template or ""
    lists_tools, writes_calls = re.search(r"\{[%{][^}]*\btools\b", template) is not None, "tool_calls" in template
    reasoning = _shown_in(template, REASONING_PARSERS.values()) or usual.reasoning
    reasoning = _declared_first(declared_reasoning(response_template), reasoning)
    reasoning = _choose(reasoning_parser, reasoning, REASONING_PARSERS, "reasoning_parsers", ReasoningFormat)
    tools = (_shown_in(template, TOOL_PARSERS.values()) or usual.tools) if lists_tools or writes_calls else None
    tools = _declared_first(declared_calls(response_template), tools)
    tools = _choose(tool_parser, tools, TOOL_PARSERS, "tool_parsers", ToolFormat)
    switches = {"enable_thinking": "enable_thinking", "thinking": r"(?<![.\w])thinking is (?:not |un)?defined"}
    return Dialect(
        reasoning,
        tools,
        usual.content_tokens,
        thinking_variables=tuple(variable for variable, sign in switches.items() if re.search(sign, template)),
        takes_tools=tools is not None and lists_tools,
        takes_calls=tools is not None and writes_calls,
        takes_effort="reasoning_effort" in template,
    )


def _shown_in(template: str, forms: Iterable[Format]) -> Format | None:
    return next((form for form in forms if all(re.search(sign, template) for sign in form.signs)), None)


def _declared_first(declared: Format | None, known: Format | None) -> Format | None:
    """Where the two begin alike they are one form, and ours can do more with it."""
    if declared is None or known is None:
        return declared or known
    alike = known.opening in declared.opening or declared.opening in known.opening
    return known if alike and known.opening else declared


def _choose(
    name: str, detected: Format | None, ours: Mapping[str, Format], group: Group, kind: type[Format]
) -> Format | None:
    if name in ("auto", "none"):
        return detected if name == "auto" else None
    if chosen := ours.get(name) or load_plugin(group, name, kind):
        return chosen
    names = ", ".join(["auto", "none", *sorted(ours), *plugin_names(group)])
    raise InvalidRequest(f"There is no {group.removesuffix('s').replace('_', ' ')} {name!r}. Choose from: {names}.")
