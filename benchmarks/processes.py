"""Runs a command to its end, and watches its memory and its children meanwhile."""

import os
import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import psutil

POLL_SECONDS = 0.02
POLLS_BETWEEN_SEARCHES = 25
"""Finding children takes milliseconds, which a timed command would feel."""


@dataclass(frozen=True)
class Outcome:
    stdout: str
    stderr: str
    seconds: float
    peak_bytes: int


def watched(command: Sequence[object], **environment: str) -> Outcome:
    """Children that it leaves behind, such as the kernels' compiler, are ended."""
    started, peak, polls, children = time.perf_counter(), 0, 0, set()
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with psutil.Popen(list(map(str, command)), env=os.environ | environment, **pipes) as process:
        try:
            while process.returncode is None:
                with suppress(psutil.NoSuchProcess):
                    peak, polls = max(peak, process.memory_info().rss), polls + 1
                    if polls % POLLS_BETWEEN_SEARCHES == 0:
                        children.update(process.children(recursive=True))
                with suppress(subprocess.TimeoutExpired):
                    stdout, stderr = process.communicate(timeout=POLL_SECONDS)
        finally:
            for child in children:
                with suppress(psutil.NoSuchProcess):
                    child.kill()
    if process.returncode:
        raise RuntimeError(f"{' '.join(map(str, command))} failed:\n{stderr[-2000:]}")
    return Outcome(stdout, stderr, time.perf_counter() - started, peak)
