"""The folder that holds uploads, and their deletion."""

import os
import secrets
import shutil
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

SWEEP_SECONDS = 30
FOLDER_VARIABLE = "GRADIO_TEMP_DIR"
_PREFIX = "lenshub-uploads-"


@contextmanager
def private_upload_folder() -> Iterator[Path]:
    """Give this process's gradio a folder of its own, which goes at the end. Enter it before the page is built.

    gradio serves any file in its folder, and by default all its apps share one.
    """
    before = os.environ.get(FOLDER_VARIABLE)
    parent = Path(before or tempfile.gettempdir()).resolve()
    parent.mkdir(parents=True, exist_ok=True)
    _remove_abandoned(parent)
    with _held(parent / f"{_PREFIX}{secrets.token_hex(8)}") as folder:
        os.environ[FOLDER_VARIABLE] = str(folder)
        try:
            yield folder
        finally:
            if before is None:
                del os.environ[FOLDER_VARIABLE]
            else:
                os.environ[FOLDER_VARIABLE] = before


@contextmanager
def _held(folder: Path) -> Iterator[Path]:
    """The lock beside the folder ends with the process, however that ends."""
    with FileLock(folder.with_suffix(".lock")):
        folder.mkdir(mode=0o700)
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)
    folder.with_suffix(".lock").unlink(missing_ok=True)


def _remove_abandoned(parent: Path) -> None:
    """The folders of servers that were killed. One that is still running, or is another user's, stays."""
    for lock in parent.glob(f"{_PREFIX}*.lock"):
        with suppress(Timeout, OSError):
            with FileLock(lock, blocking=False):
                shutil.rmtree(lock.with_suffix(""))
            lock.unlink(missing_ok=True)


@contextmanager
def expiring_uploads(folder: Path, seconds: float) -> Iterator[None]:
    """Delete whatever arrives in the folder once it is that old. What is there already is the page's own.

    gradio's `delete_cache` knows only the uploads that completed, and stops for good if one lands while it looks.
    """
    permanent = set(folder.rglob("*"))
    ended = threading.Event()

    def sweep_until_ended() -> None:
        while not ended.wait(min(SWEEP_SECONDS, seconds)):
            sweep(folder, permanent, time.time() - seconds)

    threading.Thread(target=sweep_until_ended, name="lenshub-uploads", daemon=True).start()
    try:
        yield
    finally:
        ended.set()


def sweep(folder: Path, permanent: set[Path], cutoff: float) -> None:
    for parent, folders, files in os.walk(folder, topdown=False):
        for path in {Path(parent, name) for name in (*files, *folders)} - permanent:
            # A folder that still holds a file, or a file that is open on Windows, waits for a later sweep.
            with suppress(OSError):
                changed = path.lstat()
                if max(changed.st_mtime, changed.st_ctime) < cutoff:
                    (path.rmdir if path.is_dir() else path.unlink)()
