"""The jobs that callers can come back to."""

import threading
import time
from collections import Counter
from typing import Generic

from hub.jobs.job import Job, T

KEPT_SECONDS = 3600
MOST_EACH, MOST_IN_ALL = 3, 40


class Jobs(Generic[T]):
    """Thread-safe. An id opens nothing for anyone but its caller. When it is full, whoever has most loses one."""

    def __init__(self) -> None:
        self._jobs: dict[tuple[str, str], Job[T]] = {}
        self._lock = threading.Lock()

    def add(self, caller_id: str, job: Job[T]) -> None:
        with self._lock:
            self._jobs[caller_id, job.id] = job
            held = Counter(caller for caller, _ in self._jobs)
            ((fullest, count),) = held.most_common(1)
            if count > MOST_EACH or held.total() > MOST_IN_ALL:
                own = (key for key in self._jobs if key[0] == fullest)
                self._jobs.pop(min(own, key=lambda key: self._jobs[key].attended)).stop()

    def find(self, caller_id: str, job_id: str) -> Job[T] | None:
        with self._lock:
            for key in [key for key, job in self._jobs.items() if time.monotonic() - job.attended > KEPT_SECONDS]:
                self._jobs.pop(key).stop()
            return self._jobs.get((caller_id, job_id))
