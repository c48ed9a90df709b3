"""The models on this disk: listing and deleting them. Nothing here uses the network."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from huggingface_hub import DeleteCacheStrategy, HFCacheInfo, constants, scan_cache_dir

from hub.core.errors import InvalidRequest, ModelError, ModelNotFound
from hub.hf.adapters import Adapter
from hub.hf.cache import CachedRepo, cache_root, cached_repos
from hub.hf.claims import is_claimed
from hub.hf.fetching import is_complete
from hub.hf.gguf_choices import gguf_choices
from hub.hf.refs import ModelRef, parse_model
from hub.hf.selection import Snapshot
from hub.hf.snapshots import remembered


@dataclass(frozen=True)
class StoredModel:
    """One commit of a repository, or one GGUF quantization of it. `ref` loads it, or finishes its download.

    An adapter has a `base`, without which it is not `complete`.
    """

    ref: ModelRef
    commit: str
    size: int
    complete: bool
    folder: Path
    files: tuple[str, ...]
    base: ModelRef | None = None

    @property
    def name(self) -> str:
        return str(self.ref)

    @property
    def exact_name(self) -> str:
        """A name for this entry alone, whatever its branch comes to stand for."""
        return str(replace(self.ref, revision=self.commit))


def stored_models() -> list[StoredModel]:
    """Every model with weights here or a download begun. One that was only looked at is left out."""
    return [model for cached in cached_repos() for model in _stored_in(cached)]


def named_by(name: str) -> list[StoredModel]:
    """What `delete` would delete: a whole repository, or with `@revision` or `:QUANT` that part of it."""
    ref = parse_model(name)
    if ref.is_local:
        raise InvalidRequest(f"{name} is a path of your own, not a download. Only the Hub cache is deleted from.")
    cached = CachedRepo(ref.repo)
    one_revision = _names_a_revision(name)
    named = [
        model
        for model in _stored_in(cached)
        if (not one_revision or model.commit == cached.commit(ref.revision) or model.ref.revision == ref.revision)
        and (ref.gguf is None or ref.gguf.lower() in (str(model.ref.gguf).lower(), *map(str.lower, model.files)))
    ]
    if not cached.folder.is_dir() or (not named and (one_revision or ref.gguf)):
        raise ModelNotFound(f"{name} is not on this disk. `lenshub list` shows what is.")
    return named


def delete(name: str) -> int:
    """Deletes what a name stands for, and returns the bytes freed.

    The client's own strategy does the deleting: a file may be shared with another repository.
    """
    doomed, ref = named_by(name), parse_model(name)
    cached = CachedRepo(ref.repo)
    before = _bytes_held(cached)
    if is_claimed(cached.repo) or not cached.sweep():
        raise InvalidRequest(f"{cached.repo} is in use. Unload it, or stop its download, and then delete it.")
    for model in doomed:
        cached.drop_note(model.ref)
    if ref.gguf:
        _delete_files(cached, doomed)
    elif _names_a_revision(name):
        _scan(cached).delete_revisions(*{model.commit for model in doomed}).execute()
    else:
        _delete_whole(cached)
    if any(model in doomed for model in _stored_in(cached)):
        raise ModelError(f"{name} could not be deleted. Check the permissions of {cached.folder}.")
    return max(before - _bytes_held(cached), 0)


def _names_a_revision(name: str) -> bool:
    return parse_model(name).revision != constants.DEFAULT_REVISION or "@" in name


def _stored_in(cached: CachedRepo) -> Iterator[StoredModel]:
    for commit in cached.commits():
        sizes, begun = cached.sizes(commit), cached.unfinished(commit)
        whole = ModelRef(cached.repo, next(iter(cached.branches(commit)), commit))
        found = {replace(whole, gguf=name): files for name, files in _quantizations(whole, sizes).items()}
        rest = tuple(file for file in sizes if not file.lower().endswith(".gguf"))
        if any(file.endswith((".safetensors", ".bin")) for file in rest):
            found[whole] = rest
        for ref in begun:
            # An unfinished update goes by its branch, which still stands for the commit before.
            files = found.pop(replace(ref, revision=whole.revision), () if ref.gguf else rest)
            found[ref] = files
        for ref, files in found.items():
            size = sum(sizes.get(file, 0) for file in files)
            base = _base_of(remembered(ref) or Snapshot(ref, cached.snapshot(commit), sizes), cached.snapshot(commit))
            complete = is_complete(replace(ref, revision=commit)) and (base is None or is_complete(base))
            yield StoredModel(ref, commit, size, complete, cached.snapshot(commit), files, base)


def _base_of(listing: Snapshot, folder: Path) -> ModelRef | None:
    try:
        return Adapter.of(replace(listing, folder=folder)).base if listing.is_adapter else None
    except ModelError:  # Listing it is still right. Loading it says what is wrong.
        return None


def _quantizations(ref: ModelRef, sizes: dict[str, int]) -> dict[str, tuple[str, ...]]:
    """The GGUF choices with a file on disk, by the names that they have in the whole repository."""
    listing = remembered(ref)
    choices = gguf_choices(listing.sizes if listing else sizes)
    return {choice.name: choice.files for choice in choices if sizes.keys() & choice.files}


def _delete_whole(cached: CachedRepo) -> None:
    """Without a scan, which would pass over a damaged repository."""
    DeleteCacheStrategy(
        expected_freed_size=0,
        repos=frozenset([cached.folder]),
        blobs=frozenset(),
        refs=frozenset(),
        snapshots=frozenset(),
        cache_dir=cache_root(),
    ).execute()


def _delete_files(cached: CachedRepo, doomed: list[StoredModel]) -> None:
    """Other programs keep their files in the same snapshot, so only one that is left empty goes too."""
    paths = {model.folder / file for model in doomed for file in model.files}
    scan = _scan(cached)
    files = [file for repo in scan.repos for commit in repo.revisions for file in commit.files]
    scan.delete_files(*(file for file in files if file.file_path in paths)).execute()
    if emptied := {model.commit for model in doomed if model.folder.is_dir() and not cached.sizes(model.commit)}:
        _scan(cached).delete_revisions(*emptied).execute()


def _scan(cached: CachedRepo) -> HFCacheInfo:
    """One repository alone: a fork shares its original's commits, and the client deletes from the first it meets."""
    scan = scan_cache_dir(cache_root())
    repos = frozenset(repo for repo in scan.repos if repo.repo_path == cached.folder)
    if not repos:
        raise ModelError(f"The cache of {cached.repo} is damaged. Delete it whole: `lenshub remove {cached.repo}`.")
    return replace(scan, repos=repos)


def _bytes_held(cached: CachedRepo) -> int:
    """In the repository's folder, and in the store of files that repositories share."""
    paths = [*cached.folder.rglob("*"), *cache_root().glob("blobs/*/*")]
    return sum(path.stat().st_size for path in paths if path.is_file() and not path.is_symlink())
