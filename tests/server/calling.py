"""The real gradio and MCP clients, as a test drives them."""

import asyncio
import base64
from contextlib import closing
from unittest.mock import patch

import httpx
from gradio_client import Client
from mcp import ClientSession
from mcp.client.streamable_http import streamable_http_client


def connect(url, **options):
    """Use it in a `with`. Verifying would load the certificates anew for every call, and loopback has no TLS."""
    with patch.dict("os.environ", HF_HUB_DISABLE_IMPLICIT_TOKEN="1"):
        return closing(Client(url, verbose=False, analytics_enabled=False, ssl_verify=False, token=False, **options))


def over_mcp(url, use, **options):
    """What the coroutine `use(session)` returns, in one connection. Keywords go to httpx."""

    async def connected():
        async with (
            httpx.AsyncClient(timeout=120, verify=False, **options) as http,
            streamable_http_client(f"{url}/gradio_api/mcp/", http_client=http) as (read, write, _),
            ClientSession(read, write) as session,
        ):
            await session.initialize()
            return await use(session)

    return asyncio.run(connected())


def call_tools(url, *calls, **options):
    """The text of each `(name, arguments)`, with `Error: ` before that of a failure."""

    async def use(session):
        results = [await session.call_tool(name, arguments) for name, arguments in calls]
        return ["Error: " * result.isError + result.content[0].text for result in results]

    return over_mcp(url, use, **options)


def data_url(file, kind):
    return f"data:{kind};base64,{base64.b64encode(file.read_bytes()).decode()}"
