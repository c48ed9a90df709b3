"""Pictures and clips to placeholder text and pixel values, each processed once."""

from __future__ import annotations

import hashlib
import inspect
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from huggingface_hub.errors import StrictDataclassError
from PIL.Image import Image as Pixels
from torch import Tensor
from transformers import PreTrainedModel

from hub.core.errors import InvalidRequest
from hub.core.events import SeenMedia
from hub.core.lru import ByteCache
from hub.core.messages import Detail, Image, Media, Message, Part, Video
from hub.media import timed_pictures, without_repeats
from hub.models.inputs.base import InputProcessor, Inputs, Kind, MediaRequest
from hub.models.tensors import storage_bytes
from hub.prompt.template import ChatTemplate
from hub.prompt.turns import kind_of

CPU_BUDGET = {"image": 256, "video": 1024}
GPU_BUDGET = {"image": 1280, "video": 8192}


@dataclass(frozen=True)
class Processed:
    """One picture or clip, ready for the tower.

    Attributes:
        key: A digest of its content and of the settings that processed it.
        text: What stands in the prompt in the place of its placeholder.
        encoder: Which of the model's encoders reads it; SmolVLM reads a clip as pictures.
        slots: How many of its `tokens` are filled with vision features.
        token_types: The processor's other per-token inputs, each as a table from token id to value.
    """

    key: str
    media: Media
    processor: InputProcessor
    inputs: Inputs
    text: str
    encoder: Kind
    tokens: int
    slots: int
    token_types: Mapping[str, Mapping[int, int]]

    @property
    def nbytes(self) -> int:
        """Its tensors, the pixels that they came from, and room for its views at a byte a value."""
        frames = [self.media.pixels] if isinstance(self.media, Image) else [f.pixels for f in self.media.frames]
        return storage_bytes(self.inputs) * 5 // 4 + sum(4 * frame.width * frame.height for frame in frames)

    @cached_property
    def views(self) -> list[Pixels]:
        return self.processor.views(self.media, self.inputs)

    def seen(self, name: str, *, cached: bool, views: bool) -> SeenMedia:
        times = tuple(frame.seconds for frame in self.media.frames) if isinstance(self.media, Video) else ()
        size = self.processor.size(self.text, self.views)
        return SeenMedia(name, self.tokens, size, times, cached, tuple(self.views) if views else ())


class MediaProcessor:
    """A model's processor, behind a cache of `cache_bytes`.

    A few models, such as Llama 3.2 Vision, are not `separable`: they take pixels only with their whole
    prompt, so nothing about their pictures is cached.
    """

    def __init__(
        self,
        model: PreTrainedModel,
        device: torch.device,
        inputs: InputProcessor,
        template: ChatTemplate,
        cache_bytes: int,
    ) -> None:
        self.inputs = inputs
        self.separable = inputs.separable and "mm_encoder_outputs" in inspect.signature(model.forward).parameters
        self.native_video = self.separable and inputs.videos is not None and template.shows("video")
        self._config = model.config
        self._template = template
        self._budget = CPU_BUDGET if device.type == "cpu" else GPU_BUDGET
        self._processed: ByteCache[Processed] = ByteCache(cache_bytes)

    def slot_id(self, encoder: Kind) -> int:
        return getattr(self._config, f"{encoder}_token_id")

    def adapt(self, message: Message, detail: Detail) -> Message:
        """The message with its clips as timed pictures, if the model has no other way to watch them."""
        parts: list[Part] = []
        for part in message.parts:
            if isinstance(part, Video) and not self.native_video:
                parts += timed_pictures(without_repeats(part, 1) if (part.detail or detail) == "auto" else part)
            else:
                parts.append(part)
        return Message(message.role, tuple(parts))

    def process(self, media: Media, detail: Detail, options: Mapping[str, Any]) -> Processed:
        kind = kind_of(media)
        assert kind is not None
        wishes = MediaRequest(media.detail or detail, self._budget[kind], options)
        recipe = json.dumps([kind, media.digest, wishes.detail, dict(options)], sort_keys=True, default=repr)
        key = hashlib.sha256(recipe.encode()).hexdigest()
        item = self._processed.get(key) or self._process(key, kind, media, wishes)
        self._processed.put(key, item)
        return item

    def process_together(self, text: str, pictures: list[Image], detail: Detail, options: Mapping[str, Any]) -> Inputs:
        """The inputs of a whole prompt, for a model that is not `separable`."""
        with _blaming(", ".join(picture.name for picture in pictures)):
            inputs = self.inputs.process_together(text, pictures, MediaRequest(detail, self._budget["image"], options))
        tensors = {name: value for name, value in inputs.items() if isinstance(value, Tensor)}
        return {name: value for name, value in tensors.items() if name != "attention_mask" and value.numel()}

    def _process(self, key: str, kind: Kind, media: Media, wishes: MediaRequest) -> Processed:
        if isinstance(media, Video) and wishes.detail == "auto" and self.inputs.times_frames:
            media = without_repeats(media, self.inputs.min_frames)
        with _blaming(media.name):
            inputs = dict(self.inputs.process(self._template.render_alone(kind), media, wishes))
        ids = inputs.pop("input_ids")[0].tolist()
        text = inputs.pop("text_replacement_offsets")[0][0]["replacement"]
        encoder: Kind = "video" if "pixel_values_videos" in inputs else "image"
        token_types = {
            name: {id_: value for id_, value in zip(ids, inputs.pop(name)[0].tolist(), strict=True) if value}
            for name in list(inputs)
            if name.endswith("token_type_ids")
        }
        tokens = len(self.inputs.processor.tokenizer.encode(text, add_special_tokens=False, verbose=False))
        slots = ids.count(self.slot_id(encoder))
        return Processed(key, media, self.inputs, inputs, text, encoder, tokens, slots, token_types)


@contextmanager
def _blaming(name: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, StrictDataclassError) as error:
        raise InvalidRequest(f"The model's processor cannot take {name}: {error}") from error
