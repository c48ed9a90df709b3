"""The `llama-server` child."""

import logging
import os
import secrets
import shutil
import socket
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Generator, Mapping, Sequence
from pathlib import Path
from typing import IO

from hub.backends.remote.connection import Connection
from hub.core.errors import ModelError
from hub.core.events import Progress
from hub.core.processes import shielded_from_ctrl_c

POLL_SECONDS = 0.2
KILLED = 128 + 9
KEEPER = Path(__file__).with_name("keeper.py")

logger = logging.getLogger(__name__)


def find_program() -> str:
    if program := shutil.which("llama-server"):
        return program
    raise ModelError(
        "--engine llama.cpp needs llama-server on PATH. "
        "Install llama.cpp from conda-forge, Homebrew or winget, or leave --engine out."
    )


class LlamaServer:
    """A server on a loopback port, behind a key that only we know. Thread-safe.

    `defaults` are `LLAMA_ARG_*` variables, which the user's own environment overrides.
    """

    def __init__(self, command: Sequence[str], defaults: Mapping[str, str]) -> None:
        port, key = _free_port(), secrets.token_urlsafe(24)
        self.connection = Connection(f"http://127.0.0.1:{port}/v1", key, label="llama-server")
        self._command = [*command, "--host", "127.0.0.1", "--port", str(port)]
        self._environment = {**defaults, **os.environ, "LLAMA_API_KEY": key}
        self._lock = threading.Lock()
        self._stopped = False
        self._process = _ServerProcess(self._command, self._environment)

    def until_ready(self) -> Generator[Progress, None, None]:
        """Wait until it has loaded the model."""
        process = self._process
        while not process.ready:
            yield Progress("load")
            process.ready = self._is_healthy()
            if not process.ready and process.has_ended(POLL_SECONDS):
                raise process.failure("could not load the model", "Check the file, or update llama.cpp.")

    def revive(self) -> None:
        """Start it again if it has died."""
        with self._lock:
            if not self._stopped and self._process.has_ended():
                self._process.stop()
                self._process = _ServerProcess(self._command, self._environment)

    def death(self) -> ModelError | None:
        """After a failed call: the better explanation, if it has just died."""
        process = self._process
        if self._stopped or not process.has_ended(within_seconds=1):
            return None
        return process.failure("stopped", "Send the message again to restart it.")

    def stop(self) -> None:
        with self._lock:
            self._stopped = True
        self._process.stop()

    def _is_healthy(self) -> bool:
        try:
            self.connection.fetch("health")
        except ModelError:  # It is not listening yet, or answers 503 while it loads.
            return False
        return True


class _ServerProcess:
    """One life of the process, under its keeper."""

    def __init__(self, command: Sequence[str], environment: Mapping[str, str]) -> None:
        self.ready = False
        self._keeper = subprocess.Popen(
            [sys.executable, "-I", "-S", KEEPER, *command],
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            **shielded_from_ctrl_c(),
        )
        self._log: deque[str] = deque(maxlen=30)
        self._reader = threading.Thread(target=self._read_log, args=(self._keeper.stdout,), daemon=True)
        self._reader.start()

    def has_ended(self, within_seconds: float = 0) -> bool:
        self._reader.join(within_seconds)
        return not self._reader.is_alive()

    def failure(self, what: str, advice: str) -> ModelError:
        """Why it has ended. Its last lines go to our log, since they hold paths that a visitor should not see."""
        status = self._keeper.returncode
        logger.error("llama-server ended with status %s. Its last lines:\n%s", status, "\n".join(self._log))
        cause = "it was killed, perhaps for lack of memory" if status == KILLED else f"exit status {status}"
        return ModelError(f"llama-server {what} ({cause}); its last lines are in the log. {advice}")

    def stop(self) -> None:
        if self._keeper.stdin:
            self._keeper.stdin.close()
        self._keeper.wait()

    def _read_log(self, output: IO[bytes]) -> None:
        with output:
            for line in output:
                self._log.append(line.decode(errors="replace").rstrip())
        self._keeper.wait()


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]
