"""Seconds to the first token about a photo, against llama.cpp and stock transformers. Each is timed once."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import torch
from PIL import Image as Pillow
from transformers import AutoModelForImageTextToText, AutoProcessor

from benchmarks.files import checkpoint, downloaded
from benchmarks.ours import opened
from benchmarks.peer import running_peer
from benchmarks.rows import Row, Selection, seconds, surviving
from benchmarks.shapes import VISION
from hub.cli.workloads import finished
from hub.core.events import Finished, collect
from hub.core.messages import Detail, Message
from hub.core.request import Request, Sampling
from hub.engine.protocol import Runner
from hub.media import picture
from hub.models.machine import native_bf16
from tests import gguf_files
from tests.real_models import VISION_MODEL

QUESTION, FOLLOW_UP = "What is in this picture?", "Which colours do you see?"
SMOLVLM = "smolvlm2-256m"


def towers(runner: Runner, selection: Selection) -> Iterator[Row]:
    """Each family in 16 bits against stock bfloat16. All but SmolVLM2 have random weights."""
    for name in selection.among([*VISION, SMOLVLM]):
        yield from surviving(name, _first_token(runner, name, selection.ours_only))


def _first_token(runner: Runner, name: str, ours_only: bool) -> Iterator[Row]:
    folder = downloaded(VISION_MODEL) if name == SMOLVLM else runner.call(partial(checkpoint, name))
    work, pixels = f"{name}: photo at `high`", scene(0)
    with opened(runner, folder) as (backend, _):
        finished(backend.generate(_ask(Message.of("user", picture(scene(1), "warm-up"), QUESTION), detail="low")))
        high = finished(backend.generate(_ask(Message.of("user", picture(pixels, "photo"), QUESTION))))
    if ours_only:
        yield Row(work, f"{high.first_token_seconds:.2f} s", note=f"{high.prompt_tokens} prompt tokens")
        return
    yield _row(work, high, runner.call(partial(_stock, folder, pixels, torch.bfloat16)), "stock bf16", 2)
    if not native_bf16():  # There float32 is stock's faster type.
        yield _row(work, high, runner.call(partial(_stock, folder, pixels, torch.float32)), "stock float32", None)


def photo(runner: Runner, _: Selection) -> Iterator[Row]:
    folder, pixels = downloaded(VISION_MODEL), scene(0)
    with opened(runner, folder) as (backend, _):
        question = Message.of("user", picture(pixels, "photo"), QUESTION)
        finished(backend.generate(_ask(Message.of("user", picture(scene(1), "warm-up"), QUESTION), detail="low")))
        auto = finished(backend.generate(_ask(question, detail="auto")))
        events = list(backend.generate(_ask(question)))
        finished(backend.generate(_ask(Message.of("user", picture(scene(2), "other"), QUESTION), detail="auto")))
        later = finished(backend.generate(_ask(question, collect(events), Message.of("user", FOLLOW_UP))))
    high = events[-1]
    yield _row("photo at `high`", high, _peer(pixels), "llama.cpp", 2.5)
    yield _row("photo at defaults", auto, runner.call(partial(_stock, folder, pixels, "auto")), "stock", 8)
    yield _row("follow-up", later, (high.first_token_seconds, high.prompt_tokens), "first answer", 20)


def scene(seed: int) -> Pillow.Image:
    """Soft patches of colour. No side's time depends on what a picture shows."""
    patches = np.random.default_rng(seed).integers(0, 256, (12, 16, 3), np.uint8)
    return Pillow.fromarray(patches).resize((1024, 768), Pillow.Resampling.BICUBIC)


def _ask(*messages: Message, detail: Detail = "high") -> Request:
    return Request(messages, Sampling(temperature=0, max_tokens=4), detail=detail)


def _row(work: str, ours: Finished, theirs: tuple[float, int], other: str, target: float | None) -> Row:
    mine, (time, tokens) = ours.first_token_seconds, theirs
    note = f"{ours.prompt_tokens} and {tokens} prompt tokens"
    return Row(work, f"{mine:.2f} s", f"{time:.1f} ({other})", time / mine, target, note)


def _peer(pixels: Pillow.Image) -> tuple[float, int]:
    model = gguf_files.vision_gguf()
    with tempfile.TemporaryDirectory() as folder, running_peer() as peer:
        pixels.save(file := Path(folder) / "photo.png")
        return peer("first_token", model, model.with_name(gguf_files.PROJECTOR_FILE), file, QUESTION)


def _stock(folder: Path, pixels: Pillow.Image, dtype: torch.dtype | str) -> tuple[float, int]:
    model = AutoModelForImageTextToText.from_pretrained(folder, dtype=dtype)
    chat = [{"role": "user", "content": [{"type": "image", "image": pixels}, {"type": "text", "text": QUESTION}]}]
    options = {"add_generation_prompt": True, "tokenize": True, "return_dict": True, "return_tensors": "pt"}
    prepare = partial(AutoProcessor.from_pretrained(folder).apply_chat_template, chat, **options)
    for weight in model.parameters():
        weight.data.sum()  # Reading the mapped file is no part of the time.
    return seconds(lambda: model.generate(**prepare(), max_new_tokens=1)), prepare()["input_ids"].shape[1]
