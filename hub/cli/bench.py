"""`lenshub bench`: how fast a model runs on this machine."""

from __future__ import annotations

import argparse
import json
import time
from dataclasses import asdict, dataclass
from functools import partial
from typing import TYPE_CHECKING

from hub.cli.flags import Commands, add_load_flags, add_model_flag, whole_number
from hub.cli.session import loaded_model
from hub.cli.terminal import describe_model, printable, remark
from hub.cli.workloads import finished, long_answer, prompt_speed, story_request
from hub.core.units import format_bytes

if TYPE_CHECKING:
    from hub.core.info import ModelInfo
    from hub.service import ModelSpec, Service

POLL_SECONDS = 0.2


@dataclass(frozen=True)
class Speeds:
    first_token_seconds: float
    prompt_tokens: int
    prompt_tokens_per_second: float
    answer_tokens: int
    decode_tokens_per_second: float


def add_commands(commands: Commands) -> None:
    parser = commands.add_parser(
        "bench",
        help="time a model on this machine",
        description="Measure load time, first token, prompt and decode speed, and memory. The caches are off, "
        "and each speed is the best of the runs. Load time includes any download.",
    )
    add_model_flag(parser)
    add = partial(parser.add_argument, metavar="N")
    add("--prompt-tokens", type=whole_number(1), default=512, help="the long prompt's length (default: 512)")
    add("-n", "--max-tokens", type=whole_number(2), default=128, help="the answer's length (default: 128)")
    add("--runs", type=whole_number(1), default=3, help="how often to measure (default: 3)")
    parser.add_argument("--json", action="store_true", help="print JSON")
    add_load_flags(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    from hub.models.machine import resident_bytes

    args.cache_bytes = 0
    started = time.perf_counter()
    with loaded_model(args) as (service, spec):
        load_seconds = time.perf_counter() - started
        if not service.status().ready:
            remark("Waiting for the kernels to compile, which happens once.")
        while not service.status().ready:
            time.sleep(POLL_SECONDS)
        speeds, info, memory = _measure(service, spec, args), _info(service, spec), resident_bytes()
    for notice in info.notices:
        remark(notice)
    if args.json:
        model = {"model": info.name, "device": info.device, "precision": info.precision, "path": info.path}
        sizes = {"weights_bytes": info.memory_bytes, "resident_bytes": memory}
        print(json.dumps({**model, "load_seconds": load_seconds, **asdict(speeds), **sizes}, indent=2))
        return
    print(printable(describe_model(info)))
    print(f"load         {load_seconds:.1f} s")
    print(f"first token  {speeds.first_token_seconds:.2f} s")
    print(f"prompt       {speeds.prompt_tokens_per_second:.0f} tokens/s ({speeds.prompt_tokens} tokens)")
    print(f"decode       {speeds.decode_tokens_per_second:.1f} tokens/s ({speeds.answer_tokens} tokens)")
    print(f"memory       {format_bytes(memory)} resident in this process")


def _info(service: Service, spec: ModelSpec) -> ModelInfo:
    from hub.service import OWNER

    info = service.catalog.info(OWNER, spec)
    assert info is not None
    return info


def _measure(service: Service, spec: ModelSpec, args: argparse.Namespace) -> Speeds:
    from hub.service import OWNER

    generate, measure = partial(service.generate, OWNER, spec), partial(service.measure, OWNER, spec)
    short, long = story_request(measure, 0, args.max_tokens), story_request(measure, args.prompt_tokens, 1)
    prompts = [finished(generate(long)) for _ in range(args.runs)]
    answers = [long_answer(generate, short) for _ in range(args.runs)]
    fastest = max(answers, key=lambda answer: answer.tokens_per_second)
    return Speeds(
        first_token_seconds=min(answer.first_token_seconds for answer in answers),
        prompt_tokens=prompts[0].prompt_tokens,
        prompt_tokens_per_second=max(map(prompt_speed, prompts)),
        answer_tokens=fastest.completion_tokens,
        decode_tokens_per_second=fastest.tokens_per_second,
    )
