"""Who is using a repository's files, across processes, so that nobody deletes them meanwhile."""

from __future__ import annotations

import logging
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from filelock import FileLock, Timeout

from hub.core.errors import ModelError, ModelNotFound
from hub.hf.cache import CachedRepo, cached_repos
from hub.hf.refs import parse_model

logger = logging.getLogger(__name__)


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

    Any name will do, and any thread may end the claim. A model that cannot be claimed is still of use, with a warning.
    """
    with ExitStack() as claim:
        if repo := repository_of(name):
            path = CachedRepo(repo).assets / f"{uuid.uuid4().hex}.claim"
            lock = FileLock(path, thread_local=False)
            try:
                lock.acquire()
            except (OSError, NotImplementedError) as error:
                logger.warning(
                    "%s cannot be locked (%s), so another lenshub could delete it while it is in use. "
                    "Set HF_ASSETS_CACHE to a folder that can be written.",
                    repo,
                    error,
                )
            else:
                claim.callback(path.unlink, missing_ok=True)
                claim.callback(lock.release)
        yield


def is_claimed(repo: str) -> bool:
    for path in CachedRepo(repo).assets.glob("*.claim"):
        try:
            with FileLock(path, blocking=False):
                pass  # Its process has died.
        except Timeout:
            return True
        except OSError as error:
            raise ModelError(f"Whether {repo} is in use cannot be told ({error}). Delete that file first.") from error
        path.unlink(missing_ok=True)
    return False
