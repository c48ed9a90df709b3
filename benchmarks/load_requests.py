"""The requests of the load test. Every good one has an answer of its own, so a mix-up shows."""

import base64
import io
import random
from dataclasses import dataclass
from typing import Any, Literal

from PIL import Image, ImageDraw

from tests.real_models import TEXT_MODEL, VISION_MODEL

WORDS = (
    "apple",
    "river",
    "tiger",
    "piano",
    "cloud",
    "lemon",
    "castle",
    "rocket",
    "garden",
    "silver",
    "winter",
    "ocean",
)

Json = dict[str, Any]


@dataclass(frozen=True)
class Case:
    """A body, and what to expect of it. `leaves` says when its client gives up."""

    name: str
    body: Json
    status: int = 200
    leaves: Literal["at once", "after the first token"] | None = None


def good_cases() -> list[Case]:
    """Their prompts together are several times the size of the cache, which therefore keeps evicting."""
    cases = []
    for index, word in enumerate(WORDS):
        told = [
            {"role": "system", "content": f"Ticket {index}. You help visitors of the {word} museum, in few words."},
            {"role": "user", "content": f"My favourite word is {word}."},
            {"role": "assistant", "content": f"Your favourite word is {word}."},
            {"role": "user", "content": "What is my favourite word?"},
        ]
        schema = {"type": "object", "properties": {word: {"type": "boolean"}}, "required": [word]}
        schema |= {"additionalProperties": False}
        tool = {"type": "function", "function": {"name": "note", "parameters": schema}}
        story = [*told[:-1], *_user("Begin a story about it.")]
        kind, body = [
            ("story", _body(story, temperature=0.8, seed=index, presence_penalty=0.5, logprobs=True, top_logprobs=2)),
            ("schema", _body(told, response_format=_format(schema), max_tokens=16)),
            ("tool", _body(told, tools=[tool], tool_choice="required", max_tokens=40)),
        ][index % 3]
        cases += [Case(f"chat about {word}", _body(told, logprobs=True)), Case(f"{kind} about {word}", body)]
    return cases


def picture_cases() -> list[Case]:
    return [Case(f"picture of {word}", _about(_sign(word.upper()), logprobs=True)) for word in WORDS[:2]]


def bad_cases() -> list[Case]:
    return [
        Case("temperature out of range", _body(_user("Hi."), temperature=9), 400),
        Case("unsupported option", _body(_user("Hi."), min_tokens=3), 400),
        Case("invalid schema", _body(_user("Hi."), response_format=_format({"type": "colour"})), 400),
        Case("prompt too long", _body(_user("word " * 9000)), 400),
        Case("unknown model", _body(_user("Hi."), model="nobody/nothing"), 404),
        Case("cut-off picture", _about(_sign("CUT")[:402]), 400),
        Case("local path", _about("picture.png"), 400),
        Case("picture for a text model", _about(_sign("TEXT"), model=TEXT_MODEL), 400),
    ]


def abandoned_cases() -> list[Case]:
    """The schema makes these run for minutes unless they are cancelled."""
    endless = _format({"type": "array", "items": {"type": "integer"}, "minItems": 4000})
    body = _body(_user("Count upwards."), response_format=endless, max_tokens=8000)
    return [Case(f"left {when}", body, leaves=when) for when in ("at once", "after the first token")]


def mixture(count: int, seed: int) -> list[Case]:
    """A tenth are bad, a tenth abandoned, and one in thirty shows a picture."""
    shares = [(bad_cases(), count // 10), (abandoned_cases(), count // 10), (picture_cases(), count // 30)]
    shares.append((good_cases(), count - sum(share for _, share in shares)))
    cases = [kinds[index % len(kinds)] for kinds, share in shares for index in range(share)]
    random.Random(seed).shuffle(cases)
    return cases


def _body(messages: list[Json], **options: Any) -> Json:
    return {"model": TEXT_MODEL, "messages": messages, "temperature": 0, "max_tokens": 8} | options


def _user(content: str | list[Json]) -> list[Json]:
    return [{"role": "user", "content": content}]


def _format(schema: Json) -> Json:
    return {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}}


def _about(url: str, **options: Any) -> Json:
    parts = [{"type": "image_url", "image_url": {"url": url, "detail": "low"}}, {"type": "text", "text": "Read it."}]
    return _body(_user(parts), **{"model": VISION_MODEL} | options)


def _sign(text: str) -> str:
    sign = Image.new("RGB", (384, 256), "white")
    ImageDraw.Draw(sign).text((192, 128), text, "black", anchor="mm", font_size=80)
    png = io.BytesIO()
    sign.save(png, "PNG")
    return f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"
