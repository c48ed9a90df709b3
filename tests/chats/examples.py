"""A chat with one of everything that a chat can hold."""

import math

from PIL import Image as Pil

from hub.chats import Conversation, Setup
from hub.core.events import Finished, Notice, Prompted, ReasoningDelta, SeenMedia, TextDelta, Token, ToolCalled
from hub.core.messages import Document, Frame, Message, ToolCall, ToolResult
from hub.core.request import Sampling, Tool
from hub.media import clip, picture

SETUP = Setup(
    model="acme/model",
    quant="4bit",
    system="Be brief.",
    sampling=Sampling(temperature=0.5, top_k=7, stop=("END",)),
    detail="low",
    thinking=True,
    tools=(Tool("weather", "The weather in a city"),),
)


def noise(seed, size=(8, 6)):
    return Pil.frombytes("RGB", size, bytes((seed + index * index) % 251 for index in range(size[0] * size[1] * 3)))


def stream(*events):
    yield from (TextDelta(event) if isinstance(event, str) else event for event in events)


def answer(chat, *events, setup=SETUP):
    list(chat.answer(setup, stream(*events, Finished("stop", 5, 2))))
    return chat.path[-1]


def asked(*parts):
    chat = Conversation()
    chat.add(Message.of("user", *parts))
    return chat


def full_chat():
    video = clip([Frame(0.0, noise(2)), Frame(1.5, noise(3))], "walk.mp4", 2.0)
    chat = asked(picture(noise(1), "Straße.png"), video, Document("notes.md", "```\ncode\n```"), "Weather in 東京?")
    rejected = answer(chat, "No idea.")
    chat.rewind(rejected.id)
    half_a_character = Token(7, b"\xe6\x9d", -0.25, (Token(8, b"x", -math.inf),))
    answer(
        chat,
        Prompted("<user>...", 5, 1, media=(SeenMedia("Straße.png", 4, (4, 4), views=(noise(4, (4, 4)),)),)),
        Notice("A notice."),
        ReasoningDelta("Ask the tool.", (half_a_character,)),
        ToolCalled(ToolCall("call_1", "weather", '{"city": "東京"}')),
    )
    chat.add(Message.of("tool", ToolResult("call_1", "Rain")))
    answer(chat, "It ", "rains.")
    return chat


def contents(chat):
    """All of a chat but its id and its time, with the pixels that equality leaves out."""
    nodes = list(chat.nodes.values())
    seen = [media for node in nodes if node.answer and node.answer.prompted for media in node.answer.prompted.media]
    return chat.title, chat.current, nodes, [view.tobytes() for media in seen for view in media.views]
