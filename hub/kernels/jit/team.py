"""How threads share a kernel's work without leaving it.

Every thread runs the whole kernel, which is a series of phases made of independent tasks. Tasks are numbered
through all the phases, and a thread draws the next number whenever it is free. A task starts once those of all
earlier phases are done. A thread only ever waits for tasks that a running thread has drawn, so the kernel ends
even if the threads start late, or one after another.
"""

import os
from collections.abc import Iterator
from typing import Any, NamedTuple

from numba import types
from numba.extending import intrinsic

from hub.kernels.jit import llvm
from hub.kernels.jit.llvm import I32, I64
from hub.kernels.jit.records import Floats, Integers, floats_at, inlined, integers_at, kernel

PANEL_FLOATS = 128 * 1024
SCORE_FLOATS = 128 * 1024
_LINE = 128  # bytes that keep two counters out of each other's cache lines
SHARED_BYTES = 2 * _LINE
MEMBER_BYTES = _LINE + 4 * (PANEL_FLOATS + SCORE_FLOATS)
_TICKET, _PHASE_START, _WORKING = range(3)
_SPINS_BEFORE_YIELDING = 1000


class Member(NamedTuple):
    """One thread's view of the team: two shared counters, then its own place in the work and its own scratch."""

    threads: int
    compute: int
    in_pairs: int
    drawn: Integers
    done: Integers
    place: Integers
    panel: Floats
    scores: Floats


@intrinsic
def _increment(_: Any, counter: Any) -> Any:
    return types.int64(counter), llvm.emitter(lambda b, counter: b.atomic_rmw("add", counter, I64(1), "acq_rel"))


@intrinsic
def _current(_: Any, counter: Any) -> Any:
    return types.int64(counter), llvm.emitter(lambda b, counter: b.load_atomic(counter, "acquire", 8))


@intrinsic
def _pause(_: Any, long: Any) -> Any:
    def emit(b: Any, long: Any) -> None:
        if "+sse2" in llvm.FEATURES:
            llvm.call(b, "llvm.x86.sse2.pause", llvm.VOID)
        if os.name == "posix":
            with b.if_then(long):
                llvm.call(b, "sched_yield", I32)

    return types.void(types.boolean), llvm.emitter(emit)


@inlined
def join(memory: int, index: int, threads: int, compute: int, in_pairs: int) -> Member:
    """`memory` holds `SHARED_BYTES` of zeros, then `MEMBER_BYTES` for each thread."""
    own = memory + SHARED_BYTES + index * MEMBER_BYTES
    panel = floats_at(own + _LINE)
    me = Member(
        threads,
        compute,
        in_pairs,
        integers_at(memory),
        integers_at(memory + _LINE),
        integers_at(own),
        panel,
        panel + PANEL_FLOATS,
    )
    me.place[_TICKET], me.place[_PHASE_START], me.place[_WORKING] = _increment(me.drawn), 0, 0
    return me


@kernel
def _next_task(me: Member, tasks: int) -> int:
    """Report the last task done and return this thread's next of the phase's `tasks`, or -1 to leave the phase."""
    place = me.place
    if place[_WORKING]:
        _increment(me.done)
        place[_TICKET] = _increment(me.drawn)
    task = place[_TICKET] - place[_PHASE_START]
    place[_WORKING] = task < tasks
    if task >= tasks:
        place[_PHASE_START] += tasks
        return -1
    spins = 0
    while _current(me.done) < place[_PHASE_START]:
        spins += 1
        _pause(spins > _SPINS_BEFORE_YIELDING)
    return task


@inlined
def share(me: Member, tasks: int) -> Iterator[int]:
    """A phase: this thread's part of `range(tasks)`. Every thread must go through every phase, to its end."""
    while True:
        task = _next_task(me, tasks)
        if task < 0:
            break
        yield task
