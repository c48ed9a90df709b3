"""How many of our frames a token passes, from the scheduler's reader to the write of the response."""

import sys
import threading
import traceback
from contextlib import closing
from pathlib import Path

import openai
from starlette.applications import Starlette
from starlette.middleware import Middleware

import hub
from hub.api import build_routes
from hub.server.gate import Gate
from tests.fake_engine import FakeEngine, asking
from tests.loopback import listening, wait_until
from tests.scripted import ScriptedBackend, scripted_service

SOURCE = Path(hub.__file__).parent


def ours(frame):
    """The stack under a frame, outermost first."""
    codes = [caller.f_code for caller, _ in traceback.walk_stack(frame)]
    return [code.co_qualname for code in reversed(codes) if Path(code.co_filename).is_relative_to(SOURCE)]


def reading_stack():
    """The stack of the thread that waits for the scheduler's next event, if it is waiting."""
    stacks = map(ours, sys._current_frames().values())
    return next((stack for stack in stacks if "Scheduler.run" in stack), [])


def test_a_token_passes_at_most_seven_frames(tmp_path):
    engine, backend, held = FakeEngine(), ScriptedBackend(), threading.Event()
    service = scripted_service(backend, data_dir=tmp_path)
    engine.after_step = lambda: len(engine.steps) > 1 and held.wait()
    backend.generate = lambda request: service.runner.run(engine, asking("word", tiles=0))
    app, writing = Starlette(routes=build_routes(service), middleware=[Middleware(Gate, service=service)]), []
    app.blocks = None

    async def observed(scope, receive, send):
        async def write(message):
            if b"word" in message.get("body", b""):
                writing.append(ours(sys._getframe()))
            await send(message)

        await app(scope, receive, write)

    with closing(service), listening(observed) as url, openai.OpenAI(base_url=f"{url}/v1", api_key="-") as client:
        question = [{"role": "user", "content": "Hi"}]
        chunks = client.chat.completions.create(model=backend.info.name, messages=question, stream=True)
        reading = []
        try:
            wait_until(lambda: reading.append(reading_stack()) or reading[-1])
        finally:
            held.set()
        assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == "word" * 3

    frames = [*reading[-1], *max(writing, key=len)]
    assert {"Service.generate", "Completions.__call__"} <= set(frames)
    assert len(frames) <= 7, frames
