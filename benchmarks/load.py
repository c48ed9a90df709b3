"""Many clients at once against a server of its own: `python -m benchmarks.load`. It exits with 1 if a check fails.

Each good request is first answered alone. Under load it must give that answer again.
"""

import argparse
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import combinations

import httpx
import openai
import psutil
from openai.lib.streaming.chat import ChatCompletionStreamState
from openai.types.chat import ChatCompletion

from benchmarks.load_requests import Case, good_cases, mixture, picture_cases
from hub.core.units import format_bytes
from tests.real_models import TEXT_MODEL, VISION_MODEL

START_SECONDS = 900
RUN_SECONDS = 1800
DRAIN_SECONDS = 15
LOGPROB_TOLERANCE = 0.01
GROWTH_BYTES = 50_000_000
"""From the middle third of the run to the last. One request's keys and values take about a tenth of this."""


@dataclass(frozen=True)
class Outcome:
    """`status` is 0 for a failure that has none: a timeout, a broken connection, an error inside a stream."""

    status: int
    answer: tuple[object, ...] = ()
    logprobs: tuple[float, ...] = ()
    error: str = ""


@dataclass(frozen=True)
class Result:
    case: Case
    outcome: Outcome
    resident_bytes: int


def send(client: openai.OpenAI, case: Case, *, stream: bool) -> Outcome:
    def create(**options: object) -> object:
        return client.chat.completions.create(model="", messages=[], extra_body=case.body, **options)

    try:
        if case.leaves == "at once":
            create(stream=stream, timeout=0.3)
        elif case.leaves:
            with create(stream=True) as chunks:
                next(chunks)
        elif stream:
            state = ChatCompletionStreamState()
            for chunk in create(stream=True, stream_options={"include_usage": True}):
                state.handle_chunk(chunk)
            return _answered(state.current_completion_snapshot)
        else:
            return _answered(create())
    except openai.APIStatusError as error:
        return Outcome(error.status_code, error=error.message)
    except (openai.APIError, httpx.HTTPError) as error:
        if not (case.leaves == "at once" and isinstance(error, openai.APITimeoutError)):
            return Outcome(0, error=repr(error))
    return Outcome(200)


def _answered(completion: ChatCompletion) -> Outcome:
    choice, usage = completion.choices[0], completion.usage
    calls = [(call.function.name, call.function.arguments) for call in choice.message.tool_calls or ()]
    answer = (choice.message.content or "", *calls, choice.finish_reason, usage.prompt_tokens, usage.completion_tokens)
    return Outcome(200, answer, tuple(row.logprob for row in choice.logprobs.content) if choice.logprobs else ())


def problems(results: Sequence[Result], alone: Mapping[str, Outcome], still_held: int) -> Iterator[str]:
    """All that went wrong. `results` are in the order in which they ended."""
    for result in results:
        case, outcome = result.case, result.outcome
        if outcome.status != case.status:
            yield f"{case.name}: status {outcome.status}, not {case.status}. {outcome.error}"
        elif case.name in alone and not _same(outcome, alone[case.name]):
            yield f"{case.name}: {outcome}, but alone {alone[case.name]}"
    if still_held:
        yield f"{still_held} requests still hold a place {DRAIN_SECONDS} s after the last client left"
    _, middle, last = memory_by_thirds(results)
    if last - middle > GROWTH_BYTES:
        yield f"resident memory grew by {format_bytes(last - middle)} once the caches were full"


def _same(first: Outcome, second: Outcome) -> bool:
    if (first.answer, len(first.logprobs)) != (second.answer, len(second.logprobs)):
        return False
    return all(
        abs(one - other) <= LOGPROB_TOLERANCE for one, other in zip(first.logprobs, second.logprobs, strict=True)
    )


def memory_by_thirds(results: Sequence[Result]) -> list[float]:
    third = len(results) // 3
    parts = (results[:third], results[third:-third], results[-third:])
    return [statistics.median(result.resident_bytes for result in part) for part in parts]


@contextmanager
def server(flags: Sequence[str]) -> Iterator[tuple[str, psutil.Process]]:
    """In float32, where a batch or a cached prefix changes logits by rounding alone."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as data:
        command = [sys.executable, "-c", "from hub.cli import main; main()", "serve", "--data-dir", data]
        command += ["--port", str(port), "-m", TEXT_MODEL, "-m", VISION_MODEL, "--dtype", "float32"]
        with subprocess.Popen([*command, "--cache-size", "32MB", *flags], stdout=subprocess.DEVNULL) as process:
            try:
                yield f"http://127.0.0.1:{port}", psutil.Process(process.pid)
            finally:
                process.terminate()
                try:
                    process.wait(60)
                finally:
                    process.kill()


def health(url: str) -> dict[str, int]:
    return httpx.get(f"{url}/health", timeout=30, trust_env=False).json()


def wait_until_ready(url: str, process: psutil.Process) -> None:
    def ready() -> bool:
        if process.status() == psutil.STATUS_ZOMBIE:
            sys.exit("The server has ended.")
        try:
            return bool(health(url)["ready"])
        except httpx.TransportError:
            return False

    if not _eventually(ready, START_SECONDS):
        sys.exit("The server did not become ready.")


def places_held(url: str) -> int:
    def held() -> int:
        status = health(url)
        return status["active"] + status["waiting"]

    return 0 if _eventually(lambda: held() == 0, DRAIN_SECONDS) else held()


def _eventually(condition: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.5)
    return True


def answer_alone(client: openai.OpenAI) -> dict[str, Outcome]:
    alone = {case.name: send(client, case, stream=False) for case in (*picture_cases(), *good_cases())}
    if failed := [f"{name}: {outcome.error}" for name, outcome in alone.items() if outcome.status != 200]:
        sys.exit(f"Even alone, {failed[0]}")
    for first, second in combinations(alone, 2):
        if _same(alone[first], alone[second]):
            sys.exit(f"{first} and {second} both give {alone[first].answer}, so a mix-up would not show.")
    return alone


def crowd(client: openai.OpenAI, process: psutil.Process, cases: Sequence[Case], clients: int) -> list[Result]:
    results: list[Result] = []
    deadline = time.monotonic() + RUN_SECONDS

    def run(index: int, case: Case) -> None:
        timely = client.with_options(timeout=max(0.001, deadline - time.monotonic()))
        outcome = send(timely, case, stream=index % 2 == 0)
        results.append(Result(case, outcome, process.memory_info().rss))

    with ThreadPoolExecutor(clients) as pool:
        list(pool.map(run, range(len(cases)), cases))
    return results


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other flags go to `lenshub serve`.")
    parser.add_argument("--requests", type=int, default=300)
    parser.add_argument("--clients", type=int, default=16)
    parser.add_argument("--seed", type=int, default=0, help="of the requests' order")
    args, flags = parser.parse_known_args()
    if args.requests < 30 or args.clients < 1:
        parser.error("it takes at least 30 requests and one client")

    with server(flags) as (url, process):
        client = openai.OpenAI(base_url=f"{url}/v1", api_key="unused", max_retries=0, timeout=START_SECONDS)
        wait_until_ready(url, process)
        alone = answer_alone(client)
        wait_until_ready(url, process)
        started = time.monotonic()
        results = crowd(client, process, mixture(args.requests, args.seed), args.clients)
        seconds = time.monotonic() - started
        found = list(problems(results, alone, places_held(url)))

    compared = sum(result.case.name in alone for result in results)
    abandoned = sum(result.case.leaves is not None for result in results)
    print(f"{len(results)} requests from {args.clients} clients in {seconds:.0f} s")
    print(f"{compared} compared with their answer alone, {len(results) - compared - abandoned} bad, {abandoned} left")
    print("Median resident MB, by thirds:", *(f"{size / 1e6:.0f}" for size in memory_by_thirds(results)))
    print(*found or ["No problem found."], sep="\n")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
