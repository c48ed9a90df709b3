"""The compiled kernels as Python calls them, and their place in numba's cache."""

import hashlib
import sys
import threading
from pathlib import Path
from typing import NamedTuple

import numba
import numpy as np
from filelock import FileLock

from hub.kernels.jit import products
from hub.kernels.jit.blocks import Pass
from hub.kernels.jit.linear import Product, Shortlist, Unpacking, project, shortlist, unpack
from hub.kernels.jit.llvm import FEATURES
from hub.kernels.jit.low_rank import AdaptedProduct, project_adapted
from hub.kernels.jit.records import call, pack, pointer_to
from hub.kernels.jit.team import MEMBER_BYTES, SHARED_BYTES, join
from hub.kernels.jit.transformer import run_blocks

Job = Product | Shortlist | Unpacking | AdaptedProduct | Pass
_JOBS = (Product, Shortlist, Unpacking, AdaptedProduct, Pass)


class _Shift(NamedTuple):
    """One thread's part in a job. `kind` is the place of the job's type in `_JOBS`."""

    kind: int
    job: int
    memory: int
    member: int
    threads: int
    compute: int
    in_pairs: int


_shift_at, _product_at, _shortlist_at, _unpacking_at, _adapted_at, _pass_at = map(pointer_to, (_Shift, *_JOBS))


def _work(address: int) -> None:
    kind, job, memory, member, threads, compute, in_pairs = _shift_at(address)[0]
    me = join(memory, member, threads, compute, in_pairs)
    if kind == 0:
        project(me, _product_at(job)[0], products.SET)
    elif kind == 1:
        shortlist(me, _shortlist_at(job)[0])
    elif kind == 2:
        unpack(me, _unpacking_at(job)[0])
    elif kind == 3:
        product, lowered = _adapted_at(job)[0]
        project_adapted(me, product, lowered, products.SET)
    else:
        run_blocks(me, _pass_at(job)[0])


def _launch(
    work: int, compute: int, kind: int, threads: int, in_pairs: int, job: np.ndarray, memory: np.ndarray
) -> None:
    job_address, memory_address = numba.int64(job.ctypes.data), numba.int64(memory.ctypes.data)
    for i in range(SHARED_BYTES):
        memory[i] = 0
    for member in numba.prange(threads):
        call(work, _Shift(kind, job_address, memory_address, numba.int64(member), threads, compute, in_pairs))


def _version() -> str:
    """Numba notices changes only to a function's own file, so all of ours go into the function's name."""
    sources = [(path.read_bytes(), path.stat().st_mtime) for path in sorted(Path(__file__).parent.glob("*.py"))]
    target = [sys.version, numba.__version__, numba.config.CPU_NAME, sorted(FEATURES)]
    return hashlib.sha256(repr([sources, target]).encode()).hexdigest()[:16]


for _function in (products.compute, _work, _launch):
    _function.__qualname__ += _version()


def receipt() -> Path:
    """The file that exists once the kernels are in the cache. Raises `RuntimeError` if no folder can hold one."""
    return Path(numba.njit(cache=True)(_launch).stats.cache_path) / f"{_launch.__qualname__}.compiled"


def fill_cache() -> None:
    with FileLock(receipt().with_suffix(".lock")):
        Kernels()
        receipt().touch()


class Kernels:
    """Loads the kernels from the cache. If they are not there it compiles them, holding the interpreter meanwhile."""

    def __init__(self) -> None:
        by_address = numba.cfunc("void(int64)", cache=True, error_model="numpy")
        self._work, self._compute = by_address(_work), by_address(products.compute)
        data = numba.types.Array(numba.uint8, 1, "C")
        signature = numba.void(*[numba.int64] * 5, data.copy(readonly=True), data)
        self._launch = numba.njit(signature, parallel=True, nogil=True, cache=True)(_launch)
        # A thread's scratch takes no memory until that thread uses it.
        memory = np.empty(SHARED_BYTES + numba.config.NUMBA_NUM_THREADS * MEMBER_BYTES + 64, np.uint8)
        self._memory = memory[-memory.ctypes.data % 64 :]
        self._lock = threading.Lock()

    def run(self, job: Job, threads: int, in_pairs: bool) -> None:
        """Do a job, while other Python threads run. `in_pairs` lets products round to bfloat16."""
        threads = min(threads, numba.config.NUMBA_NUM_THREADS)
        kind, record = _JOBS.index(type(job)), np.frombuffer(pack(job), np.uint8)
        with self._lock:
            numba.set_num_threads(threads)
            self._launch(self._work.address, self._compute.address, kind, threads, int(in_pairs), record, self._memory)
