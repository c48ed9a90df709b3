"""Dense Llama models against llama.cpp: SmolLM2-135M with its real weights, and 1.5 billion random ones."""

import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from benchmarks.files import PEER_FORMATS, as_gguf, downloaded, random_llama
from benchmarks.ours import decode_speed, joint_speed, opened, with_path
from benchmarks.peer import running_peer
from benchmarks.roofline import arithmetic_share, bandwidth_share
from benchmarks.rows import PRECISIONS, Row, Selection, best_of, speed_row
from hub.backends.protocol import Backend
from hub.cli.workloads import finished, prompt_speed, story_request
from hub.core.messages import Message
from hub.core.request import Request
from hub.engine.protocol import Runner
from tests import gguf_files
from tests.real_models import TEXT_MODEL


def small(runner: Runner, selection: Selection) -> Iterator[Row]:
    for quant in selection.quants:
        file, other, precision = as_gguf(gguf_files.text_gguf(), "small", quant), PEER_FORMATS[quant], PRECISIONS[quant]
        with opened(runner, downloaded(TEXT_MODEL), quant=quant) as (backend, loaded), running_peer() as peer:
            speeds = best_of(partial(_read, backend, 512), partial(peer, "prompt", file, 512), rounds=2)
            note = with_path(backend, arithmetic_share(runner, loaded.model, quant, speeds[0]))
            yield speed_row(f"512-token prompt, {precision}", speeds, other, 1.3, note)
            for context in (1000, 40):
                sides = partial(_decode, backend, context, 64), partial(peer, "decode", file, context, 64)
                speeds, target = best_of(*sides, rounds=2), 1.3 if quant == "8bit" else 1.0
                note = bandwidth_share(runner, loaded.model, quant, context + 32, speeds[0])
                yield speed_row(f"decode at {context:,}, {precision}", speeds, other, target, note)
            yield _four_users(backend, precision)


def plain(runner: Runner, _: Selection) -> Iterator[Row]:
    """Through transformers' forward, as on every GPU."""
    with opened(runner, downloaded(TEXT_MODEL), fused=False) as (backend, _):
        yield _four_users(backend, "`--no-fused`")


def large(runner: Runner, selection: Selection) -> Iterator[Row]:
    folder = runner.call(random_llama)
    for quant in selection.quants:
        file = as_gguf(folder / "gguf" / gguf_files.MODEL_FILE, "large", quant)
        with opened(runner, folder, quant=quant) as (backend, loaded), running_peer() as peer:
            speeds = best_of(partial(_decode, backend, 40, 16), partial(peer, "decode", file, 40, 16), rounds=2)
            note = with_path(backend, bandwidth_share(runner, loaded.model, quant, 48, speeds[0]))
            yield speed_row(f"1.5B decode at 40, {PRECISIONS[quant]}", speeds, PEER_FORMATS[quant], 1.0, note)


def _read(backend: Backend, tokens: int) -> float:
    """A system prompt that is new each time keeps the prefix cache out of it."""

    def unseen(request: Request) -> Request:
        return replace(request, messages=(Message.of("system", str(time.time_ns())[::-1]), *request.messages))

    request = story_request(lambda request: backend.measure(unseen(request)), tokens, 1)
    return prompt_speed(finished(backend.generate(unseen(request))))


def _decode(backend: Backend, context: int, tokens: int) -> float:
    return decode_speed(backend, story_request(backend.measure, context, tokens))


def _four_users(backend: Backend, setting: str) -> Row:
    together = partial(joint_speed, backend, story_request(backend.measure, 40, 64))
    speeds = best_of(partial(together, 4), partial(together, 1), rounds=2)
    return speed_row(f"four users, {setting}", speeds, "one user", 2.0)
