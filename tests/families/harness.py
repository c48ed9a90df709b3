"""A checkpoint behind our adapter, beside the same checkpoint under stock `generate`."""

import inspect
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image as Pillow
from transformers.video_utils import VideoMetadata

from hub.backends.transformers import TransformersBackend
from hub.core.events import Finished, Progress, Prompted, ReasoningDelta, TextDelta, ToolCalled
from hub.core.generators import drain
from hub.core.messages import Frame, Image, Message, Text
from hub.core.options import LoadOptions
from hub.core.request import Request, Sampling
from hub.engine.engine import Engine
from hub.engine.inline import InlineRunner
from hub.media import clip, picture
from hub.models.cache_layers import can_rewind, new_cache
from hub.models.loading import load_model
from hub.prompt.keys import shared_length

TOKENS = 4
FRAME_RATE = 25
PLAIN_FP32 = {"dtype": "float32", "device": "cpu", "fused": False}


def noise(seed, width=150, height=110):
    return Pillow.fromarray(np.random.default_rng(seed).integers(0, 256, (height, width, 3), np.uint8))


def photo(seed, *size):
    return picture(noise(seed, *size), f"photo-{seed}.png")


def film(seed, frames=4, *size):
    return clip([Frame(2.0 * i, noise(100 * seed + i, *size)) for i in range(frames)], f"film-{seed}.mp4", 2.0 * frames)


def user(*parts):
    return Message.of("user", *parts)


def assistant(*parts):
    return Message.of("assistant", *parts)


def greedy(*messages, tokens=TOKENS, **settings):
    sampling = Sampling(temperature=0, repetition_penalty=1, max_tokens=tokens)
    return Request(messages, sampling, **{"detail": "high", "logprobs": 10, "inspect": True, **settings})


def open_model(folder, runner=None, **options):
    chosen = LoadOptions(**options)
    return TransformersBackend(folder.name, lambda: load_model(folder, chosen), chosen, runner or InlineRunner())


@dataclass
class Answer:
    events: list

    def __post_init__(self):
        self.events = list(self.events)
        carriers = [event for event in self.events if isinstance(event, TextDelta | ReasoningDelta | ToolCalled)]
        self.tokens = [token for event in carriers for token in event.tokens]
        self.finished = self.events[-1]
        assert isinstance(self.finished, Finished)
        assert self.finished.completion_tokens == len(self.tokens) > 0

    @property
    def prompted(self):
        return next(event for event in self.events if isinstance(event, Prompted))

    @property
    def ids(self):
        return [token.id for token in self.tokens]

    @property
    def logprobs(self):
        return [other.logprob for token in self.tokens for other in token.alternatives]

    @property
    def tower_steps(self):
        return sum(isinstance(event, Progress) and event.stage == "media" and event.total > 0 for event in self.events)

    def assert_equals(self, other):
        assert self.ids == other.ids
        assert self.logprobs == pytest.approx(other.logprobs, abs=1e-3)


@dataclass
class StockAnswer:
    prompt_tokens: int
    ids: list
    logprobs: torch.Tensor

    def assert_is(self, ours):
        """Ours may end sooner, at an end token that only the tokenizer names."""
        assert ours.finished.prompt_tokens == self.prompt_tokens
        assert ours.ids == self.ids[: len(ours.ids)]
        pairs = [(i, other.id) for i, token in enumerate(ours.tokens) for other in token.alternatives]
        assert ours.logprobs == pytest.approx([float(self.logprobs[pair]) for pair in pairs], abs=1e-3)


@dataclass
class Subject:
    folder: Path

    @cached_property
    def stock(self):
        return load_model(self.folder, LoadOptions(**PLAIN_FP32))

    @property
    def served(self):
        """The model behind our adapter."""
        return self.stock

    def open(self, **options):
        """A new backend, with empty caches, on the shared weights."""
        # Another count of threads can round otherwise, and on a busy machine it would change.
        chosen = LoadOptions(**PLAIN_FP32, threads=torch.get_num_threads(), **options)
        return TransformersBackend(self.folder.name, lambda: self.served, chosen, InlineRunner())

    @cached_property
    def cold(self):
        return self.open(cache_bytes=0)

    def answer(self, request):
        return Answer(self.cold.generate(request))

    def warm(self, *requests):
        """The answers of one backend, in turn, each checked against that of a backend without caches."""
        backend = self.open()
        answers = [Answer(backend.generate(request)) for request in requests]
        for answer, request in zip(answers[1:], requests[1:], strict=True):
            answer.assert_equals(self.answer(request))
        return answers

    @cached_property
    def is_stateful(self):
        """It has recurrent or sliding-window layers, and so resumes only at a checkpoint."""
        return not can_rewind(new_cache(self.stock.model.config))

    @cached_property
    def _prompts(self):
        return Engine(self.served, LoadOptions(**PLAIN_FP32)).prompts

    def prompt_ids(self, request):
        return drain(self._prompts.build(request)).ids

    def spans(self, request):
        return drain(self._prompts.build(request)).spans

    def shared(self, first, second):
        return shared_length(self.prompt_ids(first), self.prompt_ids(second))

    def after_system(self, request):
        return self.shared(request, replace(request, messages=(request.messages[0], user("#"))))

    def resumable(self, earlier, later):
        """How much of `later` the prompt of `earlier` should save."""
        if not self.is_stateful:
            return min(self.shared(earlier, later), len(self.prompt_ids(later)) - 1)
        cue = self.stock.tokenizer.encode(self._cue, add_special_tokens=False)
        return len(self.prompt_ids(earlier)) - max(len(cue), 1)

    @property
    def _cue(self):
        asked, unasked = (self._prompts.template.render([user("?")], ask=ask) for ask in (True, False))
        return asked[shared_length(asked, unasked) :]

    def assert_matches_stock(self, *messages, tokens=TOKENS):
        self.stock_answer(*messages, tokens=tokens).assert_is(self.answer(greedy(*messages, tokens=tokens)))

    def stock_answer(self, *messages, tokens=TOKENS):
        inputs = self._stock_inputs(messages)
        output = self.stock.model.generate(
            **inputs,
            max_new_tokens=tokens,
            do_sample=False,
            repetition_penalty=1.0,
            use_cache=True,
            output_logits=True,
            return_dict_in_generate=True,
        )
        length = inputs["input_ids"].shape[1]
        return StockAnswer(length, output.sequences[0, length:].tolist(), torch.cat(output.logits).log_softmax(-1))

    def _stock_inputs(self, messages):
        processor, tokenizer = self.stock.processor, self.stock.tokenizer
        media = [part for message in messages for part in message.media]
        if not self.stock.chat_template:
            text = "".join(message.text for message in messages)
            if not media:
                return tokenizer(text, return_tensors="pt")
            text = self._prompts.vision.inputs.lead_in * len(media) + text
            inputs = processor(text=[text], images=[[part.pixels for part in media]], return_tensors="pt")
            return {name: value for name, value in inputs.items() if name != "labels"}
        if processor is None:
            chat = [{"role": message.role, "content": message.text} for message in messages]
            text = tokenizer.apply_chat_template(chat, add_generation_prompt=True, tokenize=False)
            has_bos = bool(tokenizer.bos_token) and text.startswith(tokenizer.bos_token)
            return tokenizer(text, add_special_tokens=not has_bos, return_tensors="pt")
        chat = [{"role": message.role, "content": list(map(_stock_part, message.parts))} for message in messages]
        # Some processors need, for their own model or their own work, what they do not ask for.
        typed = "mm_token_type_ids" in inspect.signature(self.stock.model.forward).parameters
        options = (
            {"return_mm_token_type_ids": True} if typed and "mm_token_type_ids" in processor.model_input_names else {}
        )
        if clips := [part for part in media if not isinstance(part, Image)]:
            options |= {"do_sample_frames": False, "video_metadata": list(map(_stock_metadata, clips))}
            options |= {"return_metadata": True, "do_resize": processor.video_processor.do_resize}
        inputs = processor.apply_chat_template(
            chat,
            add_generation_prompt=True,
            tokenize=True,
            return_dict=True,
            return_tensors="pt",
            processor_kwargs=options,
        )
        inputs.pop("video_metadata", None)
        return inputs.to(torch.float32)


def _stock_part(part):
    if isinstance(part, Text):
        return {"type": "text", "text": part.text}
    if isinstance(part, Image):
        return {"type": "image", "image": part.pixels}
    return {"type": "video", "video": np.stack([np.asarray(frame.pixels) for frame in part.frames])}


def _stock_metadata(video):
    indices = [round(frame.seconds * FRAME_RATE) for frame in video.frames]
    return VideoMetadata(
        round(video.duration * FRAME_RATE), FRAME_RATE, duration=video.duration, frames_indices=indices
    )
