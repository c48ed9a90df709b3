"""Pictures and clips to placeholder text and pixel values, each processed once."""

from __future__ import annotations

import hashlib
import inspect
import json
from collections.abc import Iterator, Mapping, Sequence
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
from hub.models.architectures import WHOLE_PICTURES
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
        fills: Whose token marks its slots; GLM-4V's clips take that of pictures.
        slots: How many of its `tokens` are filled with vision features.
        token_types: The processor's other per-token inputs, each as a table from token id to value.
    """

    key: str
    media: Media
    processor: InputProcessor
    inputs: Inputs
    text: str
    encoder: Kind
    fills: Kind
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
        usual_detail: Detail = "auto",
    ) -> None:
        self.inputs = inputs
        takes_features = "mm_encoder_outputs" in inspect.signature(model.forward).parameters
        cuttable = takes_features and model.config.model_type not in WHOLE_PICTURES
        self.separable = inputs.separable and cuttable and template.exists
        self.native_video = inputs.videos is not None and template.shows("video")
        self._config = model.config
        self._usual_detail = usual_detail
        self._template = template
        self._budget = CPU_BUDGET if device.type == "cpu" else GPU_BUDGET
        self._processed: ByteCache[Processed] = ByteCache(cache_bytes)

    def slot_id(self, kind: Kind) -> int | None:
        return getattr(self._config, f"{kind}_token_id", None)

    def separates(self, media: Sequence[Media]) -> bool:
        """Whether each of a prompt's pictures and clips can be processed, and cached, alone."""
        return self.separable and (self.inputs.alike_in_company or sum(isinstance(m, Image) for m in media) < 2)

    def adapt(self, messages: Sequence[Message], detail: Detail) -> tuple[Message, ...]:
        """The messages with their clips as timed pictures, if the model has no other way to watch them.

        A processor that must see the whole prompt is given a clip only when that is all there is.
        """
        media = [part for message in messages for part in message.media]
        if self.native_video and (self.separates(media) or len(media) == 1):
            return tuple(messages)

        def shown(part: Part) -> Sequence[Part]:
            if not isinstance(part, Video):
                return [part]
            return timed_pictures(without_repeats(part, 1) if (part.detail or detail) == "auto" else part)

        return tuple(Message(m.role, tuple(new for part in m.parts for new in shown(part))) for m in messages)

    def process(self, media: Media, detail: Detail, options: Mapping[str, Any]) -> Processed:
        kind = kind_of(media)
        assert kind is not None
        wishes = self._wishes(media, detail, options)
        recipe = json.dumps([kind, media.digest, wishes.detail, dict(options)], sort_keys=True, default=repr)
        key = hashlib.sha256(recipe.encode()).hexdigest()
        item = self._processed.get(key) or self._process(key, kind, media, wishes)
        self._processed.put(key, item)
        return item

    def process_together(self, text: str, media: Sequence[Media], detail: Detail, options: Mapping[str, Any]) -> Inputs:
        """The inputs of a whole prompt, with its pictures or its one clip. Without a template, pictures come first."""
        if not self._template.exists:
            text = self.inputs.lead_in * len(media) + text
        with _blaming(", ".join(part.name for part in media)):
            inputs = self.inputs.process_together(text, media, self._wishes(media[0], detail, options))
        return {name: value for name, value in inputs.items() if isinstance(value, Tensor) and value.numel()}

    def _wishes(self, media: Media, detail: Detail, options: Mapping[str, Any]) -> MediaRequest:
        detail = media.detail or detail
        if isinstance(media, Video):
            return MediaRequest(detail, self._budget["video"], options)
        return MediaRequest(self._usual_detail if detail == "auto" else detail, self._budget["image"], options)

    def _process(self, key: str, kind: Kind, media: Media, wishes: MediaRequest) -> Processed:
        if isinstance(media, Video) and wishes.detail == "auto" and self.inputs.times_frames:
            media = without_repeats(media, self.inputs.min_frames)
        with _blaming(media.name):
            inputs = dict(self.inputs.process(self._template.render_alone(kind), media, wishes))
        if wishes.options and not all(v.isfinite().all() for v in inputs.values() if isinstance(v, Tensor)):
            raise InvalidRequest(f"With these processor options, the pixels of {media.name} overflow. Check them.")
        ids = inputs.pop("input_ids")[0].tolist()
        text = inputs.pop("text_replacement_offsets")[0][0]["replacement"]
        encoder: Kind = "video" if "pixel_values_videos" in inputs else "image"
        token_types = {
            name: {id_: value for id_, value in zip(ids, inputs.pop(name)[0].tolist(), strict=True) if value}
            for name in list(inputs)
            if name.endswith("token_type_ids")
        }
        tokens = len(self.inputs.processor.tokenizer.encode(text, add_special_tokens=False, verbose=False))
        fills = encoder if self.slot_id(encoder) in ids else "image"
        slots = ids.count(self.slot_id(fills))
        return Processed(key, media, self.inputs, inputs, text, encoder, fills, tokens, slots, token_types)


@contextmanager
def _blaming(name: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, StrictDataclassError) as error:
        raise InvalidRequest(f"The model's processor cannot take {name}: {error}") from error
