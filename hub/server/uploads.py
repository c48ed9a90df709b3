"""The folder that holds uploads, and their deletion."""

import os
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

SWEEP_SECONDS = 30
FOLDER_VARIABLE = "GRADIO_TEMP_DIR"


@contextmanager
def private_upload_folder() -> Iterator[Path]:
    """Give this process's gradio a folder of its own, which goes at the end. Enter it before the page is built.

    gradio serves any file in its folder, and by default all its apps share one.
    """
    before = os.environ.get(FOLDER_VARIABLE)
    parent = Path(before or tempfile.gettempdir()).resolve()
    parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="lenshub-", dir=parent, ignore_cleanup_errors=True) as folder:
        os.environ[FOLDER_VARIABLE] = folder
        try:
            yield Path(folder)
        finally:
            if before is None:
                del os.environ[FOLDER_VARIABLE]
            else:
                os.environ[FOLDER_VARIABLE] = before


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
