"""Prometheus metrics of every answer, from the page and the API alike. No label names a person or a model."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

from hub.core.errors import Busy, Forbidden, InvalidRequest, ModelNotFound
from hub.core.events import Event, Finished, ReasoningDelta, TextDelta, ToolCalled
from hub.service.status import ModelStatus, Status

OUTCOMES = ("finished", "cancelled", "refused", "busy", "failed")
SECONDS = (0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120)
SPEEDS = (1, 2.5, 5, 10, 20, 40, 80, 160, 320)


class Metrics:
    """Each service has a registry of its own."""

    def __init__(self, status: Callable[[], Status], models: Callable[[], list[ModelStatus]]) -> None:
        self.registry = CollectorRegistry()
        self._requests = Counter(
            "lenshub_requests", "Requests, by how they ended.", ["outcome"], registry=self.registry
        )
        for outcome in OUTCOMES:
            self._requests.labels(outcome)
        self._prompt = self._counter("prompt_tokens", "Tokens in the prompts of finished requests.")
        self._cached = self._counter("cached_tokens", "Prompt tokens that came from the prefix cache.")
        self._hits = self._counter("cache_hits", "Finished requests that used the prefix cache.")
        self._completion = self._counter("completion_tokens", "Tokens in the answers of finished requests.")
        self._first_token = self._histogram("first_token_seconds", "From arrival to the first token.", SECONDS)
        self._speed = self._histogram("tokens_per_second", "Decoding speed of each finished request.", SPEEDS)
        self._gauge("requests_active", "Requests that a model is working on.", lambda: status().active)
        self._gauge("requests_waiting", "Requests in the queue, or waiting for a load.", lambda: status().waiting)
        self._gauge("models_bytes", "Weights in memory.", lambda: sum(m.info.memory_bytes for m in models() if m.info))

    @contextmanager
    def observing(self) -> Iterator[Callable[[Event], None]]:
        """Count one request, by how the block ends. Give each of its events to the function."""
        arrived: float | None = time.monotonic()
        outcome = "cancelled"

        def observe(event: Event) -> None:
            nonlocal arrived, outcome
            if arrived is not None and isinstance(event, TextDelta | ReasoningDelta | ToolCalled):
                self._first_token.observe(time.monotonic() - arrived)
                arrived = None
            elif isinstance(event, Finished):
                self._count(event)
                outcome = "finished"

        try:
            yield observe
        except Exception as error:
            refused = isinstance(error, InvalidRequest | Forbidden | ModelNotFound)
            outcome = "refused" if refused else "busy" if isinstance(error, Busy) else "failed"
            raise
        finally:
            self._requests.labels(outcome).inc()

    def _count(self, finished: Finished) -> None:
        self._prompt.inc(finished.prompt_tokens)
        self._cached.inc(finished.cached_tokens)
        self._hits.inc(finished.cached_tokens > 0)
        self._completion.inc(finished.completion_tokens)
        if finished.tokens_per_second > 0:
            self._speed.observe(finished.tokens_per_second)

    def _counter(self, name: str, meaning: str) -> Counter:
        return Counter(f"lenshub_{name}", meaning, registry=self.registry)

    def _gauge(self, name: str, meaning: str, read: Callable[[], float]) -> None:
        Gauge(f"lenshub_{name}", meaning, registry=self.registry).set_function(read)

    def _histogram(self, name: str, meaning: str, buckets: tuple[float, ...]) -> Histogram:
        return Histogram(f"lenshub_{name}", meaning, buckets=buckets, registry=self.registry)
