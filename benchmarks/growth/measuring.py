"""Runs one case at one size in a process of its own, so that no run inherits another's memory or caches."""

import gc
import multiprocessing
import time
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from benchmarks.growth.cases import Case, Cost
from hub.core.units import format_bytes
from hub.models.machine import resident_bytes, trim_heap

POLL_SECONDS = 0.005
MOST_SECONDS, MOST_MEMORY = 300, 3_000_000_000


class Unmeasured(Exception):
    """The run failed, or was ended before it could take the machine down."""


def measure(case: Case, size: int, *, most_memory: int = MOST_MEMORY) -> Cost:
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    with TemporaryDirectory() as folder, ours:
        child = context.Process(target=_run, args=(case, size, Path(folder), theirs))
        child.start()
        theirs.close()
        try:
            memory = _watch(psutil.Process(child.pid), ours, most_memory)
            result, seconds = ours.recv()
            child.join(MOST_SECONDS)
        except EOFError:
            raise Unmeasured(f"it crashed at {size:,} {case.unit}") from None
        finally:
            child.kill()
            child.join()
    return Cost(result, seconds, memory)


def _watch(child: psutil.Process, pipe: Connection, most_memory: int) -> int:
    """From outside, since a thread inside would not run while a library holds the interpreter's lock."""
    before = peak = pipe.recv()
    deadline = time.monotonic() + MOST_SECONDS
    while not pipe.poll(POLL_SECONDS):
        with suppress(psutil.NoSuchProcess):
            peak = max(peak, child.memory_info().rss)
        if peak - before > most_memory:
            raise Unmeasured(f"it took over {format_bytes(most_memory)}")
        if time.monotonic() > deadline:
            raise Unmeasured(f"it took over {MOST_SECONDS} s")
    return peak - before


def _run(case: Case, size: int, folder: Path, pipe: Connection) -> None:
    with case.prepare(size, folder) as work:
        gc.collect()
        trim_heap()
        pipe.send(resident_bytes())
        started = time.perf_counter()
        result = work()
        pipe.send((result, time.perf_counter() - started))
