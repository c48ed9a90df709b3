"""Decoding and prompts against llama.cpp. The two take turns, and each side's best round counts."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache, partial

import torch

from benchmarks.files import PEER_FORMATS, as_gguf, downloaded, random_llama
from benchmarks.ours import PRECISIONS, Row, opened
from benchmarks.peer import running_peer
from hub.backends.protocol import Backend
from hub.cli.workloads import finished, long_answer, prompt_speed, story_request
from hub.core.messages import Message
from hub.core.request import Request
from hub.engine.protocol import Runner
from hub.kernels.compiler import compiler
from hub.kernels.modules import ComputeContext, Linear
from hub.kernels.weights import Weights
from hub.models.loaded import LoadedModel
from tests import gguf_files
from tests.real_models import TEXT_MODEL

ROUNDS = 3
DRAFT_HEAD_BITS = {"none": 8, "8bit": 8, "4bit": 4.5}


def small(runner: Runner) -> Iterator[Row]:
    for quant, precision in PRECISIONS.items():
        file, other = as_gguf(gguf_files.text_gguf(), "small", quant), PEER_FORMATS[quant]
        with opened(runner, downloaded(TEXT_MODEL), quant=quant) as (backend, loaded), running_peer() as peer:
            speeds = best_of(partial(_read, backend, 512), partial(peer, "prompt", file, 512))
            yield speed_row(f"512-token prompt, {precision}", speeds, other, 1.3)
            for context in (1000, 40):
                speeds = best_of(partial(_decode, backend, context, 64), partial(peer, "decode", file, context, 64))
                row = speed_row(f"decode at {context:,}, {precision}", speeds, other, 1.3 if quant == "8bit" else 1.0)
                yield replace(row, note=_bandwidth_share(runner, loaded, quant, context + 32, speeds[0]))
            speeds = best_of(partial(_together, backend, 4), partial(_together, backend, 1))
            yield speed_row(f"four users, {precision}", speeds, "one user", 2.0)


def plain(runner: Runner) -> Iterator[Row]:
    """Through transformers' forward, as on every GPU."""
    with opened(runner, downloaded(TEXT_MODEL), fused=False) as (backend, _):
        speeds = best_of(partial(_together, backend, 4), partial(_together, backend, 1))
        yield speed_row("four users, `--no-fused`", speeds, "one user", 2.0)


def large(runner: Runner) -> Iterator[Row]:
    folder = runner.call(random_llama)
    for quant, precision in PRECISIONS.items():
        file = as_gguf(folder / "gguf" / gguf_files.MODEL_FILE, "large", quant)
        with opened(runner, folder, quant=quant) as (backend, loaded), running_peer() as peer:
            speeds = best_of(partial(_decode, backend, 40, 16), partial(peer, "decode", file, 40, 16))
            row = speed_row(f"1.5B decode at 40, {precision}", speeds, PEER_FORMATS[quant], 1.0)
            yield replace(row, note=_bandwidth_share(runner, loaded, quant, 48, speeds[0]))


def best_of(*sides: Callable[[], float]) -> list[float]:
    return [max(speeds) for speeds in zip(*([side() for side in sides] for _ in range(ROUNDS)), strict=True)]


def speed_row(work: str, speeds: list[float], other: str, target: float) -> Row:
    ours, theirs = speeds
    return Row(work, f"{ours:.1f} tokens/s", f"{theirs:.1f} ({other})", ours / theirs, target)


@cache
def memory_bandwidth() -> float:
    """Bytes a second: the best of torch's sum and our own product, each over a gigabyte."""
    values = torch.ones(1 << 17, 1 << 11)
    product = Linear(Weights(values), ComputeContext(compiler(), False, torch.float32))
    return values.nbytes / min(seconds(read) for read in [values.sum, partial(product.by_kernel, values[0])] * 5)


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def _read(backend: Backend, tokens: int) -> float:
    """A system prompt that is new each time keeps the prefix cache out of it."""

    def unseen(request: Request) -> Request:
        return replace(request, messages=(Message.of("system", str(time.time_ns())[::-1]), *request.messages))

    request = story_request(lambda request: backend.measure(unseen(request)), tokens, 1)
    return prompt_speed(finished(backend.generate(unseen(request))))


def _decode(backend: Backend, context: int, tokens: int) -> float:
    return long_answer(backend.generate, story_request(backend.measure, context, tokens)).tokens_per_second


def _together(backend: Backend, users: int) -> float:
    """All users' tokens, over the time until the last has finished."""
    request = story_request(backend.measure, 40, 64)
    requests = [replace(request, sampling=replace(request.sampling, seed=seed)) for seed in range(users)]
    started = time.perf_counter()
    with ThreadPoolExecutor(users) as pool:
        tokens = sum(pool.map(lambda request: finished(backend.generate(request)).completion_tokens, requests))
    return tokens / (time.perf_counter() - started)


def _bandwidth_share(runner: Runner, loaded: LoadedModel, quant: str, context: int, speed: float) -> str:
    """Each token reads the layers, the draft of the head, and the keys and values so far."""
    model, config = loaded.model, loaded.model.config
    layers = [module.weights for module in model.get_decoder().modules() if isinstance(module, Linear)]
    weights = sum(part.nbytes for layer in layers for part in (layer.values, layer.scales) if part is not None)
    head = config.vocab_size * config.hidden_size * DRAFT_HEAD_BITS[quant] / 8
    past = 2 * context * config.num_hidden_layers * config.num_key_value_heads * config.head_dim * model.dtype.itemsize
    return f"{(weights + head + past) * speed / runner.call(memory_bandwidth):.0%} of bandwidth"
