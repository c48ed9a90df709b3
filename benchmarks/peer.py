"""llama.cpp, compiled for this CPU, in a process of its own."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from hub.models.machine import cpu_cores

ENVIRONMENT = Path(__file__).parent.parent / ".venv-peer"
Peer = Callable[..., Any]
"""Calls a function of `peer_worker` by name."""


def peer_python() -> Path:
    """`LENSHUB_PEER_PYTHON`, or else an environment that is built here once, in about ten minutes."""
    if given := os.environ.get("LENSHUB_PEER_PYTHON"):
        return Path(given)
    python, ready = ENVIRONMENT / "bin/python", ENVIRONMENT / ".installed"
    if not ready.exists():
        subprocess.run([sys.executable, "-m", "venv", ENVIRONMENT], check=True)
        # A wheel would be a generic build, at under half the speed.
        install = ["install", "--no-cache-dir", "--no-binary", "llama-cpp-python", "llama-cpp-python"]
        subprocess.run([python, "-m", "pip", *install], check=True, stdout=sys.stderr)
        ready.touch()
    return python


@contextmanager
def running_peer() -> Iterator[Peer]:
    command = [peer_python(), Path(__file__).with_name("peer_worker.py"), str(cpu_cores())]
    with (
        tempfile.TemporaryFile("w+", errors="replace") as log,
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, text=True) as worker,
    ):

        def call(*words: object) -> Any:
            print(json.dumps(words, default=str), file=worker.stdin, flush=True)
            if answer := worker.stdout.readline():
                return json.loads(answer)
            log.seek(0)
            raise RuntimeError(f"llama.cpp failed:\n{log.read()[-2000:]}")

        yield call
