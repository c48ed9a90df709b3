"""Gets the kernels ready without making anyone wait for them."""

import logging
import subprocess
import sys
import threading
from functools import cache
from pathlib import Path

import torch

from hub.core.processes import started_in_background
from hub.kernels.jit.entry import Kernels, receipt

logger = logging.getLogger(__name__)


class Compiler:
    """Has `kernels` at once if they are cached. Otherwise it has them later, or a `failure` to report.

    They compile in a child process: in a thread, numba would hold the interpreter and stall every answer. The
    child finishes even if we exit first, so that the next run finds them.
    """

    def __init__(self) -> None:
        self.kernels: Kernels | None = None
        self.failure = ""
        self.done = threading.Event()
        try:
            cached = receipt().exists()
        except RuntimeError:
            self._fail("no folder can hold them. Set NUMBA_CACHE_DIR to a writable one")
            return
        if cached:
            self._load()
        else:
            threading.Thread(target=self._compile, name="kernel-compiler", daemon=True).start()

    def _compile(self) -> None:
        child = started_in_background(
            [sys.executable, "-m", "hub.engine.kernels.jit"],
            cwd=Path(__file__).parents[2],  # On a Space the package is not installed.
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
        )
        _, complaints = child.communicate()
        if child.returncode:
            logger.warning("Compiling the kernels failed:\n%s", complaints)
            self._fail("numba could not compile them; the log has its error")
        else:
            self._load()

    def _load(self) -> None:
        threads = torch.get_num_threads()
        try:
            self.kernels = Kernels()
        except Exception:
            logger.exception("Loading the kernels failed.")
            self._fail(f"numba could not load them. Delete its cache in {receipt().parent}")
        torch.set_num_threads(threads)  # Numba has set OpenMP, which it shares with torch, to all the host's cores.
        self.done.set()

    def _fail(self, cause: str) -> None:
        self.failure = f"The fast CPU kernels are off, because {cause}. Until that is mended, --no-fused is quicker."
        self.done.set()


@cache
def compiler() -> Compiler:
    """The kernels suit every model, so a process needs them once."""
    return Compiler()
