"""The tools that a response is offered, and the flat list of functions that a model gets of them."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Annotated, Any

from pydantic import ConfigDict, Discriminator, Tag

from hub.api.chat.body import FunctionDefinition
from hub.api.shapes import Shape, ToolKind, ToolName
from hub.api.translation import allowed_tools
from hub.core.request import Tool


class TypedTool(Shape):
    type: ToolKind


class FlatFunction(FunctionDefinition, TypedTool):
    """Its type is checked first: a hosted tool has no name either."""


class OtherTool(Shape):
    """One that OpenAI would run, or whose input is free text. No model here can call it."""

    model_config = ConfigDict(extra="allow")

    type: str


def _kind(tool: Any) -> str:
    """Tags show in the place of an error, so these are unlike any field's name."""
    kind = tool.get("type") if isinstance(tool, dict) else getattr(tool, "type", None)
    return f"a {kind}" if kind in ("function", "namespace") else "another tool"


_Function = Annotated[FlatFunction, Tag("a function")]
_Other = Annotated[OtherTool, Tag("another tool")]


class ToolNamespace(Shape):
    """Codex sends the tools of each MCP server in one."""

    type: str
    name: ToolName
    description: str = ""
    tools: list[Annotated[_Function | _Other, Discriminator(_kind)]]


OfferedTool = Annotated[_Function | Annotated[ToolNamespace, Tag("a namespace")] | _Other, Discriminator(_kind)]


def full_name(namespace: str, name: str) -> str:
    """What the model calls a function. Not every form of call has room for a dot."""
    return f"{namespace.rstrip('_')}__{name}" if namespace else name


class Toolbox:
    """The tools of one body. One that is `added` during the conversation replaces an earlier one of its name.

    Attributes:
        functions: Each under its full name.
        left_out: The types of the other tools.
    """

    def __init__(self, tools: Sequence[OfferedTool], added: Iterable[Sequence[OfferedTool]]) -> None:
        functions: dict[str, Tool] = {}
        self.left_out: dict[str, None] = {}
        self._addresses: dict[str, dict[str, str]] = {}
        for offer in (tools, *added):
            functions |= {tool.name: tool for tool in allowed_tools(self._functions(offer), None)}
        self.functions = tuple(functions.values())

    def address(self, called: str) -> dict[str, str]:
        """The fields by which the client knows the function that the model called."""
        return self._addresses.get(called, {"name": called})

    def _functions(self, offer: Iterable[OfferedTool]) -> Iterator[Tool]:
        for namespace, tool in _flattened(offer):
            if isinstance(tool, OtherTool):
                self.left_out[tool.type] = None
                continue
            name = full_name(namespace, tool.name)
            self._addresses[name] = {"name": tool.name} | ({"namespace": namespace} if namespace else {})
            yield Tool(name, tool.description, tool.parameters, strict=tool.strict)


def _flattened(tools: Iterable[OfferedTool]) -> Iterator[tuple[str, FlatFunction | OtherTool]]:
    for tool in tools:
        if isinstance(tool, ToolNamespace):
            yield from ((tool.name, member) for member in tool.tools)
        else:
            yield "", tool
