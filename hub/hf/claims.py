"""Who is using a repository's files, across processes, so that nobody deletes them meanwhile."""

from __future__ import annotations

import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from filelock import FileLock, Timeout

from hub.core.errors import ModelNotFound
from hub.hf.cache import CachedRepo, cached_repos
from hub.hf.refs import parse_model


def repository_of(name: str) -> str | None:
    """The repository whose files a model's name leads to, also by a path into the cache."""
    try:
        ref = parse_model(name)
    except ModelNotFound:  # A remote server's models may be called anything.
        return None
    if ref.path is None:
        return ref.repo
    folder = (ref.path if ref.path.is_dir() else ref.path.parent).resolve()
    return next((cached.repo for cached in cached_repos() if folder.is_relative_to(cached.folder)), None)


@contextmanager
def claimed(name: str) -> Iterator[None]:
    """Keeps a model in the cache from deletion. The claim is a file lock, so it ends with its process too.

    Any name will do, and any thread may end the claim. What is not in a writable cache cannot be deleted anyway.
    """
    with ExitStack() as claim:
        if (repo := repository_of(name)) and CachedRepo(repo).folder.is_dir():
            with suppress(OSError):
                path = CachedRepo(repo).locks / f"{uuid.uuid4().hex}.claim"
                lock = FileLock(path, thread_local=False)
                lock.acquire()
                claim.callback(path.unlink, missing_ok=True)
                claim.callback(lock.release)
        yield


def is_claimed(repo: str) -> bool:
    for path in CachedRepo(repo).locks.glob("*.claim"):
        try:
            with FileLock(path, blocking=False):
                pass  # Its process has died.
        except Timeout:
            return True
        path.unlink(missing_ok=True)
    return False
