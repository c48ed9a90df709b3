"""A request to the exact tokens that the model reads."""

from __future__ import annotations

from collections.abc import Generator, Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import islice
from typing import Any

from hub.core.errors import InvalidRequest
from hub.core.events import Progress
from hub.core.messages import Media, Message, ToolCall
from hub.core.request import Request
from hub.models.inputs.base import InputProcessor, Inputs
from hub.output import Dialect
from hub.prompt.keys import Key, shared_length
from hub.prompt.media import MediaProcessor, Processed
from hub.prompt.rearranging import order_results
from hub.prompt.template import ChatTemplate
from hub.prompt.trimming import Messages, prompt_limit, too_long, trim
from hub.prompt.turns import kind_of

MOST_CHARACTERS_A_TOKEN = 32
"""Text that would overflow the context even at this rate is refused without being tokenized."""


@dataclass(frozen=True)
class Placed:
    """A picture or clip in a prompt. `slots` are the positions that its features fill."""

    name: str
    item: Processed
    slots: list[int]

    @property
    def span(self) -> range:
        return range(self.slots[0], self.slots[-1] + 1)


@dataclass(frozen=True)
class Prompt:
    """The tokens of `messages`. A model whose pictures are not separable has `raw_inputs` in the place of `media`."""

    messages: Messages
    ids: list[int]
    media: tuple[Placed, ...] = ()
    raw_inputs: Inputs = field(default_factory=dict)

    @cached_property
    def key(self) -> Key:
        digests = {slot: placed.item.key for placed in self.media for slot in placed.slots}
        return tuple(digests.get(position, id_) for position, id_ in enumerate(self.ids))

    @property
    def spans(self) -> list[range]:
        return [placed.span for placed in self.media]


@dataclass(frozen=True)
class PromptBuilder:
    template: ChatTemplate
    vision: MediaProcessor | None
    dialect: Dialect
    context_length: int
    processor_kwargs: Mapping[str, Any]

    def __post_init__(self) -> None:
        self._check(self.processor_kwargs)

    def build(self, request: Request) -> Generator[Progress, None, Prompt]:
        """Yields after each picture or clip that it has processed."""
        self._check(request.processor_kwargs)
        messages = self._adapted(request)
        items = yield from self._process(messages, request)

        @cache
        def encoded(kept: Messages) -> Prompt:
            return self._encode(kept, request, items)

        def fits(kept: Messages) -> bool:
            if self._least_tokens(kept, request, items) >= self.context_length:
                return False
            return len(encoded(kept).ids) <= prompt_limit(request, self.context_length)

        kept = trim(messages, fits) if request.trim else messages
        if (least := self._least_tokens(kept, request, items)) >= self.context_length:
            raise too_long(least, self.context_length, at_least=True)
        prompt = encoded(kept)
        if len(prompt.ids) >= self.context_length:
            raise too_long(len(prompt.ids), self.context_length)
        if not prompt.ids:
            raise InvalidRequest("The prompt is empty, and this model needs some text to continue.")
        return prompt

    def checkpoints(self, prompt: Prompt, request: Request) -> set[int]:
        """Where a later prompt may part from this one: after the system prompt or the media, and before the cue.

        Templates rewrite the cue once the answer is history, so the end of the prompt would not do.
        """
        system = tuple(message for message in prompt.messages if message.role == "system")
        greeting = (*system, Message.of("user", "?"))
        asked, unasked = (self.template.encode(self._render(greeting, request, ask=ask)) for ask in (True, False))
        cue = max(len(asked) - shared_length(asked, unasked), 1)
        media_ends = (span.stop for span in prompt.spans[-1:])
        return {shared_length(prompt.ids, asked), len(prompt.ids) - cue, *media_ends} - {0}

    def _options(self, request: Request) -> Mapping[str, Any]:
        return {**self.processor_kwargs, **request.processor_kwargs}

    def _check(self, options: Mapping[str, Any]) -> None:
        if self.vision:
            self.vision.inputs.check(options)
        elif options:
            raise InvalidRequest(f"This model reads no pictures, so it has no processor option {min(options)!r}.")

    def _adapted(self, request: Request) -> Messages:
        if self.vision is None and request.media:
            raise InvalidRequest(f"This model reads only text, and cannot look at {request.media[0].name}.")
        messages = tuple(order_results(request.messages))  # Their pictures are placed in this order.
        return self.vision.adapt(messages, request.detail) if self.vision else messages

    def _process(self, messages: Messages, request: Request) -> Generator[Progress, None, dict[Media, Processed]]:
        """Newest first, and no further back than the context could reach."""
        options, tokens = self._options(request), 0
        items: dict[Media, Processed] = {}
        if self.vision is None or not self.vision.separable:
            return items
        for media in reversed(_media_of(messages)):
            items[media] = self.vision.process(media, request.detail, options)
            tokens += items[media].tokens
            if tokens >= self.context_length:
                break
            yield Progress("media")
        return items

    def _least_tokens(self, messages: Messages, request: Request, items: Mapping[Media, Processed]) -> int:
        alone = _media_of(messages) if self.vision and self.vision.separates(_media_of(messages)) else ()
        media = sum(items[media].tokens for media in alone if media in items)
        parts = [part for message in messages for part in message.parts]
        texts = [part.arguments if isinstance(part, ToolCall) else getattr(part, "text", "") for part in parts]
        characters = sum(map(len, texts)) + sum(len(str(tool.definition)) for tool in request.tools)
        return media + characters // MOST_CHARACTERS_A_TOKEN

    def _render(self, messages: Messages, request: Request, *, ask: bool = True) -> str:
        return self.template.render_for(request, messages, self.dialect, ask=ask)

    def _encode(self, messages: Messages, request: Request, items: Mapping[Media, Processed]) -> Prompt:
        text, vision = self._render(messages, request), self.vision
        if vision is None or not _media_of(messages):
            return Prompt(messages, self.template.encode(text))
        if not vision.separates(_media_of(messages)):
            inputs = dict(vision.process_together(text, _media_of(messages), request.detail, self._options(request)))
            return Prompt(messages, self.template.with_bos(inputs.pop("input_ids")[0].tolist()), raw_inputs=inputs)
        text, order = _expand(text, messages, items, vision.inputs, self._options(request))
        ids = self.template.encode(text)
        slot_ids = {vision.slot_id(items[media].fills) for media in order}
        slots = (position for position, id_ in enumerate(ids) if id_ in slot_ids)
        placed = (Placed(media.name, items[media], list(islice(slots, items[media].slots))) for media in order)
        return Prompt(messages, ids, tuple(placed))


def _expand(
    text: str, messages: Messages, items: Mapping[Media, Processed], inputs: InputProcessor, options: Mapping[str, Any]
) -> tuple[str, list[Media]]:
    """The text with each placeholder replaced, and the media in the order that the template gave them."""
    media = _media_of(messages)
    pictures, clips = ([part for part in media if kind_of(part) == kind] for kind in ("image", "video"))
    (text,), (found,) = inputs.processor.get_text_with_replacements(
        [text],
        [inputs.label("image", i, options) + items[part].text for i, part in enumerate(pictures)],
        [inputs.label("video", i, options) + items[part].text for i, part in enumerate(clips)],
    )
    if len(found) != len(media):
        stray = next((m for m in messages if m.role != "user" and m.media), Message("user", media))
        name = stray.media[-1].name
        raise InvalidRequest(f"The model's chat template has no place for {name} in the {stray.role}'s message.")
    queues = {"image": iter(pictures), "video": iter(clips)}
    return text, [next(queues[place["type"]]) for place in found]


def _media_of(messages: Messages) -> tuple[Media, ...]:
    return tuple(part for message in messages for part in message.media)
