"""What a repository holds, as the disk remembers it or as the Hub says."""

from __future__ import annotations

from huggingface_hub import HfApi, RepoFile, constants, get_cached_repo_tree
from huggingface_hub.errors import CachedRepoTreeNotFoundError

from hub.hf.cache import CachedRepo, cache_root
from hub.hf.failures import explained
from hub.hf.refs import ModelRef
from hub.hf.selection import Snapshot


def remembered(ref: ModelRef) -> Snapshot | None:
    """The listing that the client saved with an earlier download, if it saved one."""
    cached = CachedRepo(ref.repo)
    commit = cached.commit(ref.revision)
    if commit is None:
        return None
    try:
        files = get_cached_repo_tree(ref.repo, revision=commit, cache_dir=cache_root())
    except CachedRepoTreeNotFoundError:
        return None
    return Snapshot(ref, cached.snapshot(commit), {file.path: file.size for file in files})


def on_disk(ref: ModelRef) -> Snapshot | None:
    """The repository as if it held only the files that are here."""
    cached = CachedRepo(ref.repo)
    commit = cached.commit(ref.revision)
    return Snapshot(ref, cached.snapshot(commit), cached.sizes(commit)) if commit else None


def on_hub(ref: ModelRef, update: bool = False) -> Snapshot:
    """Asks the Hub. A branch with weights on disk stays at their commit, unless it is to be updated."""
    cached = CachedRepo(ref.repo)
    commit = cached.commit(ref.revision)
    revision = commit if commit and cached.has_weights(commit) and not update else ref.revision
    with explained(str(ref)):
        # This call fails at once when there is no network; the next one would retry for half a minute.
        commit = _head(ref.repo, revision)
    with explained(str(ref), known=True):
        tree = HfApi().list_repo_tree(ref.repo, revision=commit, recursive=True)
        sizes = {entry.path: entry.size for entry in tree if isinstance(entry, RepoFile)}
    return Snapshot(ref, cached.snapshot(commit), sizes)


def adopt(snapshot: Snapshot) -> None:
    """Has the client make the branch or tag stand for this snapshot on disk, unless it has moved on meanwhile."""
    repo, revision = snapshot.ref.repo, snapshot.ref.revision
    with explained(str(snapshot.ref)):
        if CachedRepo(repo).commit(revision) != snapshot.commit and _head(repo, revision) == snapshot.commit:
            HfApi().resolve_revision(repo, revision=revision, cache_dir=cache_root())


def _head(repo: str, revision: str) -> str:
    return str(HfApi().model_info(repo, revision=revision, timeout=constants.DEFAULT_REQUEST_TIMEOUT).sha)
