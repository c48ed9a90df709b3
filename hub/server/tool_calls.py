"""gradio's MCP server passes a tool's call on through a `gradio_client`, which has this machine's files and token."""

from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass
from typing import Any

import gradio as gr
import httpx2
from mcp.types import CallToolRequest, CallToolResult, ServerResult, TextContent
from starlette.requests import Request

from hub.ui import compat

_NO_PATHS = "A file must be sent, since a path means nothing here. Give a data URL such as data:image/png;base64,..."
_NO_ADDRESS = "This app listens on no port, so its tools cannot reach it. Its owner must serve it on one."


async def guard_tool_calls(page: gr.Blocks) -> None:
    """As the page starts, wherever it is served. The gate could not do this, since other Blocks have none."""
    for server in compat.tool_servers(page):
        handlers = compat.mcp_of(server).request_handlers
        if not isinstance(handlers[CallToolRequest], ToolCallGuard):
            handlers[CallToolRequest] = ToolCallGuard(handlers[CallToolRequest], server, compat.is_homeless(server))


@dataclass(frozen=True)
class ToolCallGuard:
    """`handler`, for a call that names no file of this machine.

    Attributes:
        homeless: Nobody told gradio where its app is, so it would call whichever host the request names.
    """

    handler: Callable[[CallToolRequest], Awaitable[ServerResult]]
    server: compat.ToolServer
    homeless: bool

    async def __call__(self, call: CallToolRequest) -> ServerResult:
        if any(not path.startswith(("http://", "https://")) for path in _file_paths(call.params.arguments)):
            return _refusal(_NO_PATHS)
        if self.homeless:
            if (address := _own_address(compat.mcp_of(self.server).request_context.request)) is None:
                return _refusal(_NO_ADDRESS)
            compat.call_back_to(self.server, address)
        return await self.handler(call)


def _file_paths(value: Any) -> Iterator[str]:
    """Of whatever looks like `handle_file`'s result, at any depth. The client uploads each that is no address."""
    if isinstance(value, dict):
        if "meta" in value and isinstance(value.get("path"), str):
            yield value["path"]
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _file_paths(item)


def _own_address(request: Request) -> str | None:
    """The socket that the request came in by, and the mount's path as that socket takes it."""
    scope = request.scope
    host, port = scope.get("server") or (None, None)
    if port is None:
        return None
    scheme = "http" if "x-forwarded-proto" in request.headers else scope["scheme"]
    path = scope["path"].partition("/gradio_api/mcp")[0]
    # The server puts its root path before every request's. That of a FastAPI app has to come with the request.
    outermost = getattr(scope["router"], "dependency_overrides_provider", None)
    if not getattr(outermost, "root_path", ""):
        path = path.removeprefix(scope["app_root_path"])
    return str(httpx2.URL(scheme=scheme, host=host, port=port, path=f"{path}/"))


def _refusal(reason: str) -> ServerResult:
    return ServerResult(CallToolResult(content=[TextContent(type="text", text=reason)], isError=True))
