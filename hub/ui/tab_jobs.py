"""A tab's jobs: started and resumed through gradio's queue, and followed by calls that ask only for what is new."""

import time
from collections.abc import Callable, Iterator
from typing import Any, Generic, TypeVar

import gradio as gr
from pydantic import BaseModel, ValidationError
from starlette.exceptions import HTTPException

from hub.core.errors import InvalidRequest
from hub.jobs.job import Job, T
from hub.jobs.registry import Jobs
from hub.service import Caller, Service
from hub.ui import compat
from hub.ui.controls import showing_errors
from hub.ui.identity import identify

Json = dict[str, Any]
ServerFunction = Callable[[Any, gr.Request], Json]

# A page that has lost its connection never hears of its event's end, and must be able to send another.
STARTING: Json = {"postprocess": False, "trigger_mode": "multiple", "show_progress": "hidden"}
_EVENT_SECONDS = 2.0


class Following(BaseModel):
    """A subclass adds what the browser has already."""

    job: str
    stop: bool = False


F = TypeVar("F", bound=Following)


def server_function(service: Service, shape: type[F], handle: Callable[[Caller, F], Json]) -> ServerFunction:
    """For an `html_view`, whose script calls it by the name of `handle`."""

    def call(sent: Any, request: gr.Request) -> Json:
        try:
            browser = shape.model_validate(sent)
        except ValidationError as unreadable:
            raise HTTPException(400, "The page sent something that the server cannot read.") from unreadable
        return handle(identify(service, compat.listener_request(request)), browser)

    call.__name__ = handle.__name__
    return call


class TabJobs(Generic[T]):
    """`if_gone` says what to do about a job that the server has forgotten."""

    def __init__(self, service: Service, if_gone: str) -> None:
        self._service = service
        self._if_gone = if_gone
        self._jobs: Jobs[T] = Jobs()

    def follower(self, following: type[F], news: Callable[[Job[T], F], Json]) -> ServerFunction:
        """The server function that `jobs.js` calls."""

        def follow(caller: Caller, browser: F) -> Json:
            if (job := self._jobs.find(caller.id, browser.job)) is None:
                return {"gone": True}
            if browser.stop:
                job.stop()
            return news(job, browser)

        return server_function(self._service, following, follow)

    def start(self, caller: Caller, job: Job[T], described: Json) -> Iterator[Json]:
        self._jobs.add(caller.id, job)
        yield from _running(job, {"id": job.id, **described})

    def resume(self, event: gr.EventData, request: gr.Request) -> Iterator[Json]:
        described = compat.event_payload(event)
        job_id = str(described.get("id")) if isinstance(described, dict) else ""
        with showing_errors():
            if (job := self._jobs.find(identify(self._service, request).id, job_id)) is None:
                raise InvalidRequest(f"The server no longer has this job. {self._if_gone}")
        yield from _running(job, described)


def _running(job: Job[T], described: Json) -> Iterator[Json]:
    """Start a job, and name it to the page. The event stays open meanwhile, for ZeroGPU; the job outlives it."""
    job.start()
    started = described | {"started": time.time()}
    yield started
    while not job.wait(_EVENT_SECONDS):
        yield started
