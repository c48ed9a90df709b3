"""One greedy answer through the API and through the page, against the bare backend, each from request to end."""

import json
import uuid
from collections.abc import Callable, Iterator
from functools import partial

import httpx
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.files import downloaded
from benchmarks.load import server, wait_until_ready
from benchmarks.ours import opened
from benchmarks.rows import Row, best_of, seconds, speed_row
from hub.cli.workloads import TASK, finished
from hub.core.messages import Message
from hub.core.request import Request, Sampling
from hub.engine.protocol import Runner
from tests.real_models import TEXT_MODEL

TOKENS = 256
QUANT = "8bit"


def streaming(runner: Runner) -> Iterator[Row]:
    request = Request((Message.of("user", TASK),), Sampling(temperature=0, max_tokens=TOKENS))
    with (
        opened(runner, downloaded(TEXT_MODEL), quant=QUANT) as (backend, _),
        server(["--dtype", "auto", "--quant", QUANT, "--draft", "none"]) as (url, process),
        httpx.Client(base_url=url, timeout=300, trust_env=False) as client,
    ):
        wait_until_ready(url, process)
        tokens = finished(backend.generate(request)).completion_tokens
        listeners = {listener["api_name"]: listener for listener in client.get("/config").json()["dependencies"]}

        def served(stream: Callable[[], None]) -> float:
            before = _tokens_served(client)
            elapsed = seconds(stream)
            if _tokens_served(client) - before != tokens:
                raise RuntimeError("The server did not give the backend's answer.")
            return tokens / elapsed

        bare, api, page = best_of(
            lambda: tokens / seconds(lambda: finished(backend.generate(request))),
            partial(served, partial(_through_api, client)),
            partial(served, partial(_through_page, client, listeners["chat_answer"]["id"])),
        )
    yield speed_row("streaming through the API, 8-bit", [api, bare], "backend", 0.9)
    yield speed_row("streaming through the page, 8-bit", [page, bare], "backend", 0.9)


def _tokens_served(client: httpx.Client) -> float:
    samples = [
        sample for family in text_string_to_metric_families(client.get("/metrics").text) for sample in family.samples
    ]
    return sum(sample.value for sample in samples if sample.name == "lenshub_completion_tokens_total")


def _through_api(client: httpx.Client) -> None:
    body = {"model": TEXT_MODEL, "messages": [{"role": "user", "content": TASK}], "temperature": 0}
    with client.stream("POST", "/v1/chat/completions", json=body | {"max_tokens": TOKENS, "stream": True}) as response:
        for _ in response.raise_for_status().iter_lines():
            pass


def _through_page(client: httpx.Client, listener: int) -> None:
    """What a browser does in a new tab, without drawing anything."""
    session = {"session_hash": uuid.uuid4().hex}
    settings = {"max_tokens": str(TOKENS), "temperature": "0"}
    draft = {"action": "send", "text": TASK, "model": TEXT_MODEL, "quant": QUANT, "settings": settings}
    event = {"fn_index": listener, "data": [], "event_data": draft, **session}
    client.post("/gradio_api/queue/join", json=event).raise_for_status()
    with client.stream("GET", "/gradio_api/queue/data", params=session) as response:
        for line in response.iter_lines():
            if line and json.loads(line.removeprefix("data:"))["msg"] == "process_completed":
                return
