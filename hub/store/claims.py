"""Who is using a repository's files, across processes, so that nobody deletes them meanwhile."""

from __future__ import annotations

import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from filelock import FileLock, Timeout

from hub.errors import ModelNotFound
from hub.store.cache import CachedRepo
from hub.store.refs import parse_model


@contextmanager
def claimed(name: str) -> Iterator[None]:
    """Keeps a model in the cache from deletion. The claim is a file lock, so it ends with its process too.

    Any name will do, and any thread may end the claim. What is not in a writable cache cannot be deleted anyway.
    """
    with ExitStack() as claim:
        with suppress(ModelNotFound, OSError):
            ref = parse_model(name)
            cached = CachedRepo(ref.repo)
            if not ref.is_local and cached.folder.is_dir():
                path = cached.locks / f"{uuid.uuid4().hex}.claim"
                claim.callback(path.unlink, missing_ok=True)
                claim.enter_context(FileLock(path, thread_local=False))
        yield


def is_claimed(repo: str) -> bool:
    for path in CachedRepo(repo).locks.glob("*.claim"):
        try:
            FileLock(path, blocking=False).acquire().lock.release()
        except Timeout:
            return True
        path.unlink(missing_ok=True)
    return False
