"""A demo's default settings and its locks, applied to a request. They hold for every caller, the owner too."""

import math
from collections.abc import Collection
from dataclasses import fields, replace
from typing import Any

from hub.core.info import ModelInfo
from hub.core.messages import Media, Message, Part, Video
from hub.core.request import Request, Sampling
from hub.core.settings import Settings
from hub.media import ReadOptions
from hub.media.parts import clip

# Through these a request could undo a lock: a template's variables can switch reasoning or add instructions, an
# effort is a switch and a budget, and the processor's options set the size of a picture.
_WAYS_ROUND = {
    "system_prompt": ("template_kwargs",),
    "thinking": ("template_kwargs", "thinking_budget", "reasoning_effort"),
    "thinking_budget": ("template_kwargs", "reasoning_effort"),
    "detail": ("processor_kwargs",),
}


def all_locked(demo: Settings) -> frozenset[str]:
    """The demo's locks, and those that follow from them."""
    return demo.locked.union(*(_WAYS_ROUND.get(name, ()) for name in demo.locked))


def settled(request: Request, demo: Settings, info: ModelInfo) -> Request:
    """The request with the demo's value for all that it leaves open, and all that is locked."""
    if request.task:
        return _with_locked_detail(request, demo)
    request, defaults = _without_locked(request, demo), demo.defaults
    # The owner may load another model, whose processor has other options.
    knobs = {knob.name for knob in info.knobs}
    options = {name: value for name, value in defaults.processor_kwargs.items() if name in knobs}
    prompt = "system_prompt" in demo.locked and demo.system_prompt.strip()
    if request.reasoning_effort:  # It says whether to reason and for how long, so neither is left open.
        defaults = replace(defaults, thinking=None, thinking_budget=None)
    return replace(
        request,
        messages=(Message.of("system", demo.system_prompt), *request.messages) if prompt else request.messages,
        sampling=request.sampling.over(defaults.sampling),
        detail=defaults.detail if request.detail == "auto" else request.detail,
        processor_kwargs={**options, **request.processor_kwargs},
        thinking=defaults.thinking if request.thinking is None and info.thinking_switch else request.thinking,
        thinking_budget=(
            defaults.thinking_budget if request.thinking_budget is None and info.reasoning else request.thinking_budget
        ),
    )


def overruled(asked: Request, allowed: Request, demo: Settings) -> list[str]:
    """The locked settings for which a request wanted something else."""
    if not demo.locked:
        return []
    wanted, given = _choices(asked), _choices(allowed)
    if not asked.task:
        wanted["frames"] = any(_has_too_many_frames(part, demo) for part in asked.media) or None
    return sorted(name for name in all_locked(demo) if wanted.get(name) not in (None, given.get(name)))


def lock_notice(names: Collection[str]) -> str:
    return f"Locked in this demo, and so not as asked for: {', '.join(names)}."


def _without_locked(request: Request, demo: Settings) -> Request:
    if not (locked := all_locked(demo)):
        return request
    silent = Request(request.messages)
    sampling = {field.name: field.default for field in fields(Sampling) if field.name in locked}
    # A locked token limit is a ceiling: a shorter answer takes nothing from anyone.
    if (request.sampling.max_tokens or 0) <= (demo.defaults.sampling.max_tokens or math.inf):
        sampling.pop("max_tokens", None)
    messages = request.messages
    if "system_prompt" in locked:
        messages = tuple(message for message in messages if message.role != "system")
    if "detail" in locked:
        messages = tuple(map(_without_details, messages))
    if "frames" in locked:
        messages = tuple(Message.of(m.role, *(_thinned(part, demo) for part in m.parts)) for m in messages)
    return replace(
        request,
        messages=messages,
        sampling=replace(request.sampling, **sampling),  # type: ignore[arg-type]
        **{field.name: getattr(silent, field.name) for field in fields(Request) if field.name in locked},
    )


def _with_locked_detail(request: Request, demo: Settings) -> Request:
    """A lock on `auto` leaves a task to choose for each picture, as it does when nobody asks for a detail."""
    if "detail" not in demo.locked:
        return request
    messages = request.messages if demo.defaults.detail == "auto" else tuple(map(_without_details, request.messages))
    return replace(request, messages=messages, detail=demo.defaults.detail)


def _without_details(message: Message) -> Message:
    parts = (replace(part, detail=None) if isinstance(part, Media) else part for part in message.parts)
    return replace(message, parts=tuple(parts))


def _frame_count(demo: Settings) -> int:
    return demo.defaults.frames or ReadOptions().frames


def _has_too_many_frames(part: Part, demo: Settings) -> bool:
    return isinstance(part, Video) and len(part.frames) > _frame_count(demo)


def _thinned(part: Part, demo: Settings) -> Part:
    """A file is read within the lock, but a saved or imported chat brings the frames that it has."""
    if not (isinstance(part, Video) and _has_too_many_frames(part, demo)):
        return part
    count = _frame_count(demo)
    kept = [part.frames[int((index + 0.5) * len(part.frames) / count)] for index in range(count)]
    return replace(part, frames=tuple(kept), digest=clip(kept, part.name, part.duration).digest)


def _choices(request: Request) -> dict[str, Any]:
    """By the names of the locks, without what the request leaves open."""
    choices = {
        **vars(request),
        **vars(request.sampling),
        "system_prompt": "".join(message.text for message in request.messages if message.role == "system").strip(),
        "detail": {part.detail or request.detail for part in request.media} - {"auto"},
    }
    return {name: value for name, value in choices.items() if value not in ("", (), {}, set())}
