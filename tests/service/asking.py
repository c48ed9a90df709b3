"""Requests, and streams that are held open."""

from PIL import Image as Pillow

from hub.core.events import TextDelta
from hub.core.messages import Frame, Image, Message, Video
from hub.core.request import Request, Sampling
from hub.service import OWNER, Caller
from tests.scripted import Gate

VISITOR = Caller("browser:one")
OTHER_VISITOR = Caller("browser:two")
PIXELS = Pillow.new("RGB", (10, 10))
PHOTO = Image("cat.png", "cat", PIXELS)


def clip(frames):
    return Video("walk.mp4", "walk", tuple(Frame(second, PIXELS) for second in range(frames)), frames)


def question(*parts, max_tokens=None, **options):
    return Request((Message.of("user", *parts, "hi"),), Sampling(max_tokens=max_tokens), **options)


def ask(service, name="test/scripted", request=None, caller=OWNER):
    return list(service.generate(caller, service.spec(name), request or question()))


def held_answer(service, backend, caller=OWNER, request=None):
    """An answer that has begun, and goes on until it is closed."""
    backend.say("Well", Gate())
    stream = service.generate(caller, service.spec(backend.info.name), request or question())
    next(event for event in stream if isinstance(event, TextDelta))
    return stream
