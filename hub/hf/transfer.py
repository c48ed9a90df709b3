"""Moves files from the Hub to the cache. Weights move in a child process, since only that can surely be stopped."""

from __future__ import annotations

import glob
import os
import pickle
import queue
import subprocess
import sys
import threading
from collections.abc import Callable, Generator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from huggingface_hub import constants, get_token, snapshot_download
from huggingface_hub.utils import logging, tqdm

from hub.core.errors import LenshubError, ModelError
from hub.core.processes import shielded_from_ctrl_c
from hub.hf.cache import cache_root
from hub.hf.failures import explained
from hub.hf.selection import Snapshot

_HEARTBEAT_SECONDS = 0.2
_CHILD = "from hub.hf.transfer import serve_parent; serve_parent()"


@dataclass(frozen=True)
class Transfer:
    """Files to fetch, with all that a child needs to fetch them as its parent would."""

    snapshot: Snapshot
    files: list[str]
    cache: Path
    endpoint: str

    @classmethod
    def of(cls, snapshot: Snapshot, files: list[str]) -> Transfer:
        return cls(snapshot, files, cache_root(), constants.ENDPOINT)

    def run(self, report: Callable[[int], None] = lambda done: None) -> None:
        """Fetches in this process, reporting the bytes written so far."""
        cut_off = [file for file in self.snapshot.missing(self.files) if (self.snapshot.folder / file).is_file()]
        others = [file for file in self.files if file not in cut_off]
        with explained(str(self.snapshot.ref), known=True):
            # The client takes any file that is there for whole.
            for files, again in ((cut_off, True), (others, False)):
                if files:
                    snapshot_download(
                        self.snapshot.ref.repo,
                        revision=self.snapshot.commit,
                        allow_patterns=[glob.escape(file) for file in files],
                        cache_dir=self.cache,
                        endpoint=self.endpoint,
                        force_download=again,
                        tqdm_class=_silent_bar(report),
                    )

    def run_in_child(self) -> Generator[int, None, None]:
        """Yields the bytes written so far, several times a second even when none arrive. Closing kills the child."""
        token = get_token()
        with subprocess.Popen(
            [sys.executable, "-c", _CHILD],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            cwd=Path(__file__).parents[2],  # Where `hub` imports from, installed or not.
            env=os.environ | ({"HF_TOKEN": token} if token else {}),
            **shielded_from_ctrl_c(),
        ) as child:
            try:
                yield from self._follow(child)
            finally:
                child.kill()

    def _follow(self, child: subprocess.Popen[bytes]) -> Generator[int, None, None]:
        assert child.stdin and child.stdout
        pickle.dump(self, child.stdin)
        child.stdin.flush()
        reports: queue.SimpleQueue[int | LenshubError] = queue.SimpleQueue()
        reader = threading.Thread(target=_read_reports, args=(child.stdout, reports), daemon=True)
        reader.start()
        done, alive = 0, True
        while alive:
            reader.join(_HEARTBEAT_SECONDS)
            alive = reader.is_alive()
            while not reports.empty():
                if isinstance(report := reports.get(), LenshubError):
                    raise report
                done = report
            yield done
        if status := child.wait():
            raise ModelError(
                f"The download of {self.snapshot.ref} stopped with status {status}. Try again: finished files are kept."
            )


def serve_parent() -> None:
    """The child's whole life: one transfer from stdin, reports to stdout."""
    transfer: Transfer = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    logging.set_verbosity_error()
    constants.DOWNLOAD_CHUNK_SIZE = 2**19  # Progress moves once a chunk, and the client's chunks are 10 MB.

    def report(value: int | LenshubError) -> None:
        os.write(sys.stdout.fileno(), pickle.dumps(value))

    try:
        transfer.run(report)
    except LenshubError as error:
        report(error)


def _exit_with_parent() -> None:
    """The pipe closes however the parent ends, SIGKILL included."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


def _read_reports(stream: IO[bytes], reports: queue.SimpleQueue[int | LenshubError]) -> None:
    while True:
        try:
            reports.put(pickle.load(stream))
        except (EOFError, ValueError):  # The child has ended, or a cancel has closed the pipe.
            return


def _silent_bar(report: Callable[[int], None]) -> type[tqdm]:
    """The client makes three bars. The one named for the download itself counts each written byte once."""

    class Bar(tqdm):
        def __init__(self, *args: Any, **kwargs: Any) -> None:
            self._counts = kwargs.get("name") == "huggingface_hub.snapshot_download" and kwargs.get("unit") == "B"
            self._written = 0
            self._counting = threading.Lock()
            super().__init__(*args, **kwargs | {"disable": True})

        def update(self, n: float | None = 1) -> None:
            if self._counts:
                with self._counting:
                    self._written += int(n or 0)
                    report(self._written)

    return Bar
