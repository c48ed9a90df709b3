"""Downloads that run in the background, whoever is or is not watching."""

from __future__ import annotations

import logging
import threading
import time
from collections import deque
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Literal

from hub.core.errors import LenshubError
from hub.hf.fetching import Fetching

_SPEED_SAMPLES = 25  # About five seconds of progress.

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Download:
    """Where a download stands. `total` is 0 until the Hub has said."""

    name: str
    state: Literal["running", "finished", "failed"] = "running"
    done: int = 0
    total: int = 0
    bytes_per_second: float = 0.0
    error: str = ""

    @property
    def seconds_left(self) -> float | None:
        return (self.total - self.done) / self.bytes_per_second if self.bytes_per_second > 0 else None


class Downloads:
    """One thread for each download. Thread-safe. An ended download is listed until it is dismissed or begun again."""

    def __init__(self) -> None:
        self._threads: dict[str, _DownloadThread] = {}
        self._lock = threading.Lock()

    def start(self, name: str, fetching: Fetching[object]) -> None:
        """Does nothing if that name is downloading already."""
        with self._lock:
            if name not in self._threads or self._threads[name].status.state != "running":
                self._threads[name] = _DownloadThread(name, fetching)

    def statuses(self) -> list[Download]:
        with self._lock:
            return [thread.status for thread in self._threads.values()]

    def dismiss(self, name: str) -> None:
        """Forgets a download, cancelling it if it runs. No more bytes arrive once this returns."""
        with self._lock:
            thread = self._threads.pop(name, None)
        if thread is not None:
            thread.cancel()

    def close(self) -> None:
        for status in self.statuses():
            self.dismiss(status.name)


class _DownloadThread:
    def __init__(self, name: str, fetching: Fetching[object]) -> None:
        self.status = Download(name)
        self._cancelled = threading.Event()
        self._thread = threading.Thread(target=self._run, args=(fetching,), name="lenshub-download", daemon=True)
        self._thread.start()

    def cancel(self) -> None:
        self._cancelled.set()
        if self.status.total:  # Before that it may be waiting on the Hub, and has moved nothing.
            self._thread.join()

    def _run(self, fetching: Fetching[object]) -> None:
        try:
            self._follow(fetching)
        except LenshubError as error:
            self.status = replace(self.status, state="failed", error=str(error))
        except Exception as bug:
            logger.exception("Downloading %s failed", self.status.name)
            self.status = replace(self.status, state="failed", error=f"It failed unexpectedly: {bug!r}.")
        else:
            self.status = replace(self.status, state="finished")

    def _follow(self, fetching: Fetching[object]) -> None:
        samples: deque[tuple[float, int]] = deque(maxlen=_SPEED_SAMPLES)
        with closing(fetching):
            for progress in fetching:
                if self._cancelled.is_set():
                    return
                if progress.total != self.status.total:
                    samples.clear()
                samples.append((time.monotonic(), progress.done))
                (then, before), (now, done) = samples[0], samples[-1]
                speed = (done - before) / (now - then) if now > then else 0.0
                self.status = replace(self.status, done=done, total=progress.total, bytes_per_second=speed)
