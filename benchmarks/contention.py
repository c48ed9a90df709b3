"""Adaptive threads against the best fixed count, beside busy processes. The time that adapting takes counts."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

import psutil
import torch

from benchmarks.files import downloaded
from benchmarks.ours import decode_speed, opened
from benchmarks.rows import Row, Selection, speed_row
from hub.cli.workloads import story_request
from hub.engine.protocol import Runner
from hub.models.machine import cpu_cores
from tests.real_models import TEXT_MODEL

TOKENS = 128


def threads(runner: Runner, _: Selection) -> Iterator[Row]:
    cores = cpu_cores()
    loads = {"each core": psutil.cpu_count(), "one core": 1}
    speeds: dict[str, dict[int | None, float]] = {where: {} for where in loads}
    for count in (*sorted({1, cores // 2, cores - 1, cores} - {0}), None):
        with opened(runner, downloaded(TEXT_MODEL), threads=count) as (backend, _):
            for where, processes in loads.items():
                request = story_request(backend.measure, 40, TOKENS)
                decode_speed(backend, request)  # Each load meets threads that are used to a quiet machine.
                with busy(processes):
                    speeds[where][count] = decode_speed(backend, request)
        runner.call(partial(torch.set_num_threads, cores))
    for where, fixed in speeds.items():
        adaptive = fixed.pop(None)
        note = ", ".join(f"{speed:.1f} with `--threads {count}`" for count, speed in fixed.items())
        yield speed_row(f"a busy process on {where}", [adaptive, max(fixed.values())], "best fixed", 0.85, note)


@contextmanager
def busy(processes: int) -> Iterator[list[psutil.Popen]]:
    """Processes that spin, each on a core of its own where the system can pin them."""
    pinnable = hasattr(psutil.Process, "cpu_affinity")
    cores = psutil.Process().cpu_affinity() if pinnable else range(processes)
    # It stops by itself if the benchmark is killed.
    spin = "import os\nparent = os.getppid()\nprint(flush=True)\nwhile os.getppid() == parent: sum(range(100_000))"
    with ExitStack() as stack:
        spinners = []
        for core in cores[:processes]:
            spinners.append(stack.enter_context(psutil.Popen([sys.executable, "-c", spin], stdout=subprocess.PIPE)))
            stack.callback(spinners[-1].kill)
            spinners[-1].stdout.readline()
            if pinnable:
                spinners[-1].cpu_affinity([core])
        yield spinners
