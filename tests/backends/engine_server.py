"""An OpenAI-compatible server that plays a script, in the shapes that vLLM and its peers use."""

import asyncio
import json
import threading
from collections import deque

from starlette.applications import Starlette
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Route

MODEL = "org/served"
STALL, CRASH = "stall", "crash"


def delta(finish_reason=None, logprobs=None, **fields):
    return {"choices": [{"index": 0, "delta": fields, "logprobs": logprobs, "finish_reason": finish_reason}]}


def error(status, message, **headers):
    body = {"error": {"message": message, "type": "BadRequestError", "param": None, "code": status}}
    return JSONResponse(body, status, headers)


class EngineServer:
    """Says "Hi" unless `say` has queued an answer. Like vLLM it counts `max_tokens` against its context."""

    def __init__(self):
        self.cards = [{"id": MODEL, "object": "model", "owned_by": "vllm", "max_model_len": 100}]
        self.props = {}
        self.shown = None
        self.bodies, self.keys = [], []
        self.stalled, self.hung_up = threading.Event(), threading.Event()
        self._scripts = deque()
        self.app = Starlette(
            routes=[
                Route("/v1/models", lambda request: JSONResponse({"object": "list", "data": self.cards})),
                Route("/props", lambda request: JSONResponse(self.props)),
                Route("/api/show", self._show, methods=["POST"]),
                Route("/page/models", lambda request: Response("<html>")),
                Route("/v1/chat/completions", self._complete, methods=["POST"]),
            ]
        )

    def say(self, *script):
        """Queue a whole response, or the chunks of a stream. `STALL` waits for the client to hang up."""
        self._scripts.append(script)

    def _show(self, request):
        return JSONResponse(self.shown) if self.shown else error(404, "Not Found")

    async def _complete(self, request):
        body = await request.json()
        self.bodies.append(body)
        self.keys.append(request.headers.get("authorization"))
        words = sum(len(m["content"].split()) for m in body["messages"] if isinstance(m["content"], str))
        if (asked := words + body.get("max_tokens", 0)) > 100:
            return error(400, f"This model's maximum context length is 100 tokens. However, you requested {asked}.")
        script = self._scripts.popleft() if self._scripts else (delta(content="Hi"), delta("stop"))
        if script[0] == STALL:
            self.stalled.set()
            await request.receive()
            self.hung_up.set()
            return Response()
        return script[0] if isinstance(script[0], Response) else StreamingResponse(self._play(script))

    async def _play(self, script):
        yield ": a comment\r\n\r\n"
        for step in script:
            if step == CRASH:
                raise ConnectionAbortedError
            if step == STALL:
                try:
                    self.stalled.set()
                    await asyncio.Event().wait()
                finally:
                    self.hung_up.set()
            line = f"data: {json.dumps(step, ensure_ascii=False)}\r\n\r\n".encode()
            for piece in (line[:-60], line[-60:]):
                yield piece
        yield "data: [DONE]\n\n"
