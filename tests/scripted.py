"""A backend that says what a test tells it to, for testing everything above the adapter."""

import re
import threading
from collections import deque
from dataclasses import replace

from hub.core.errors import ModelNotFound
from hub.core.events import Finished, Progress, Prompted, SeenMedia, TextDelta, Token
from hub.core.info import ModelInfo
from hub.core.messages import Document
from hub.core.settings import Settings
from hub.engine.scheduler import Scheduler
from hub.service import Service

PATIENCE_SECONDS = 60
MEDIA_TOKENS = 64


class Gate:
    """Holds a stream or a load, with heartbeats, until the test opens it."""

    def __init__(self, heartbeat=None):
        self.heartbeat = heartbeat or Progress("answer")
        self._reached = threading.Event()
        self._opened = threading.Event()

    def open(self):
        self._opened.set()

    def wait_until_reached(self):
        assert self._reached.wait(PATIENCE_SECONDS), "nothing reached the gate"

    def hold(self):
        self._reached.set()
        while not self._opened.wait(0.02):
            yield self.heartbeat


class ScriptedBackend:
    """Echoes the last message word by word, unless `say` has queued an answer.

    Keywords go to its `ModelInfo`. It records its `requests` and `reads_ahead`, sets `cancelled` when a reader
    leaves early, and counts `closings`. A `load_gate` holds its loading and a `load_error` fails it.
    It sees pictures at `seen_size`, or else at their own.
    """

    def __init__(self, name="test/scripted", *, load_gate=None, load_error=None, seen_size=None, **info):
        defaults = {"context_length": 4096, "vision": True, "device": "cpu", "precision": "bf16", "path": "scripted"}
        self.info = ModelInfo(name=name, **{**defaults, "placement": {"cpu": 1_000_000}, **info})
        self.load_gate = load_gate
        self.load_error = load_error
        self.seen_size = seen_size
        self.requests = []
        self.reads_ahead = []
        self.cancelled = threading.Event()
        self.loads = []
        self.closings = 0
        self._scripts = deque()

    def say(self, *script):
        """Queue the next answer: text, events, gates, or an exception to raise. `Finished` is added if missing."""
        self._scripts.append(script)

    def wait_until_cancelled(self):
        assert self.cancelled.wait(PATIENCE_SECONDS), "the answer was not cancelled"

    def generate(self, request):
        self.requests.append(request)
        script = self._scripts.popleft() if self._scripts else re.findall(r"\s*\S+", echo(request))
        try:
            yield from self._play(script, request)
        except GeneratorExit:
            self.cancelled.set()
            raise

    def measure(self, request):
        text = "".join(f"<{message.role}>{spoken(message)}\n" for message in request.messages)
        media = tuple(SeenMedia(part.name, MEDIA_TOKENS, self.seen_size or _size(part)) for part in request.media)
        return Prompted(text, len(text.split()) + MEDIA_TOKENS * len(media), media=media)

    def read_ahead(self, request):
        self.reads_ahead.append(request)

    def close(self):
        self.closings += 1

    def _play(self, script, request):
        prompted, count, reason = self.measure(request), 0, "stop"
        if request.inspect:
            yield prompted
        for step in script:
            if isinstance(step, BaseException):
                raise step
            if isinstance(step, Gate):
                yield from step.hold()
            elif not isinstance(step, str):
                yield step
            elif count == request.sampling.max_tokens:
                reason = "length"
                break
            else:
                count += 1
                yield TextDelta(step, (Token(count, step.encode(), None if request.logprobs is None else -0.5),))
        if not (script and isinstance(script[-1], Finished)):
            yield Finished(reason, prompted.tokens, count, first_token_seconds=0.25, decode_seconds=0.01 * count)


def _size(media):
    return (media.frames[0] if hasattr(media, "frames") else media).pixels.size


def spoken(message):
    """Its documents and its words."""
    return "".join(part.quoted for part in message.parts if isinstance(part, Document)) + message.text


def echo(request):
    """The answer to an unscripted request: `You said: hello [cat.png]`."""
    last = request.messages[-1]
    return " ".join(["You said:", last.text, *(f"[{part.name}]" for part in last.media)])


def scripted_opener(*backends):
    """An `open_backend` that knows these backends by name. Each records the options of its `loads`."""
    by_name = {backend.info.name: backend for backend in backends}

    def open_backend(name, options, host):
        if name not in by_name:
            raise ModelNotFound(f"There is no model named {name}.")
        backend = by_name[name]
        backend.loads.append(options)
        host.make_room(backend.info.memory_bytes)
        if backend.load_gate:
            yield from backend.load_gate.hold()
        if backend.load_error:
            raise backend.load_error
        return backend

    return open_backend


def scripted_service(*backends, data_dir, **settings):
    """A service over these backends, all named by the owner unless `models` says otherwise. Close it after use."""
    named = Settings(models=tuple(backend.info.name for backend in backends), port=0, data_dir=data_dir)
    return Service(replace(named, **settings), Scheduler(active=8, memory_bytes=10**9), scripted_opener(*backends))
