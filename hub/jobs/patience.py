"""A job meets a visitor's limit for the minute, or a full queue, and waits instead of failing."""

import time

from hub.core.errors import Busy, NoGpuTime
from hub.core.events import Events, Progress
from hub.core.request import Request
from hub.service import Caller, ModelSpec, Service

_HEARTBEAT_SECONDS = 0.2


def generate_patiently(service: Service, caller: Caller, spec: ModelSpec, request: Request) -> Events:
    while True:
        try:
            yield from service.generate(caller, spec, request)
            return
        except NoGpuTime:
            raise
        except Busy as busy:
            again = time.monotonic() + busy.retry_after
        while time.monotonic() < again:
            yield Progress("queue")
            time.sleep(_HEARTBEAT_SECONDS)
