"""Usage: URL PICTURE RECORDING"""

import asyncio
import base64
import json
import sys
from pathlib import Path

from mcp import Client


def data_url(file, kind):
    return f"data:{kind};base64,{base64.b64encode(Path(file).read_bytes()).decode()}"


async def main(url, picture, recording):
    steps, sign = [], {"files": [data_url(picture, "image/png")], "detail": "low"}
    calls = {
        "chat": {"message": "What does the sign say?", "temperature": 0, "max_tokens": 16, **sign},
        "ocr": sign,
        "transcribe": {"file": data_url(recording, "audio/ogg")},
    }

    async def note(*step):
        steps.append(step)

    async with Client(f"{url}/gradio_api/mcp/") as client:
        results = {"listed": [tool.name for tool in (await client.list_tools()).tools]}
        for name, arguments in calls.items():
            results[name] = (await client.call_tool(name, arguments, progress_callback=note)).content[0].text
        refusal = await client.call_tool("chat", {"message": "Hi", "temperature": 9}, progress_callback=note)
    print(json.dumps({**results, "steps": len(steps), "refusal": [refusal.is_error, refusal.content[0].text]}))


asyncio.run(main(*sys.argv[1:]))
