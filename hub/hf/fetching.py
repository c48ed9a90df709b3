"""Gets a model's files into the standard cache. What is already there is used without asking the network."""

from __future__ import annotations

import shutil
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from huggingface_hub import get_hf_file_metadata, hf_hub_url

from hub.core.errors import Busy, ModelError
from hub.core.events import Progress
from hub.core.units import format_bytes
from hub.hf import snapshots
from hub.hf.cache import CachedRepo, cache_root
from hub.hf.claims import claimed
from hub.hf.failures import Unchecked, Unreachable, explained
from hub.hf.gguf_choices import choose_gguf, projector, projector_beside
from hub.hf.refs import ModelRef
from hub.hf.selection import (
    ADAPTER_CONFIG,
    Snapshot,
    config_files,
    is_vocabulary,
    model_files,
    tokenizer_files,
    weight_files,
)
from hub.hf.transfer import Transfer

T = TypeVar("T")
Fetching = Generator[Progress, None, T]
"""A download under way, which returns what it fetched. Closing it cancels."""

Select = Callable[[Snapshot], list[str]]


def fetch(ref: ModelRef, *, remote_code: bool = False, update: bool = False) -> Fetching[Path]:
    """Fetches all that the model needs, and returns its folder or its (first) GGUF file.

    A complete model yields nothing and stays at its commit, unless `update` finds a newer one on the Hub.
    If that cannot ask, it raises `Unchecked`.
    """
    if ref.path is not None:
        return ref.path
    select = partial(model_files, remote_code=remote_code)
    snapshot = None if update else _present(snapshots.remembered(ref), select)
    if snapshot is None:
        snapshot = yield from _fetch_missing(ref, select, update, remote_code)
    return snapshot.folder / weight_files(snapshot)[0] if snapshot.is_gguf else snapshot.folder


def fetch_projector(ref: ModelRef) -> Fetching[Path | None]:
    """Fetches the mmproj file that gives a GGUF model its sight, if it has one. A local one lies beside the model."""
    if ref.path is not None:
        sizes = {file.name: file.stat().st_size for file in ref.path.parent.glob("[!.]*.gguf") if file.is_file()}
        name = projector_beside(ref.path.name, sizes)
        return ref.path.parent / name if name else None
    snapshot = snapshots.remembered(ref) or _runnable(ref) or snapshots.on_hub(ref)
    if name := projector(snapshot.sizes):
        yield from _download(snapshot, [name])
    return snapshot.folder / name if name else None


def fetch_config(ref: ModelRef, *, remote_code: bool = False) -> Path:
    """Fetches everything but the weights, and returns the folder. A local model's own path comes back as it is."""
    return ref.path or described(ref, remote_code=remote_code).folder


def fetch_own_tokenizer(ref: ModelRef) -> Fetching[Path]:
    """Fetches the tokenizer's files and returns their folder; of a GGUF model, the file, which holds its tokenizer."""
    if ref.path is not None:
        return ref.path
    snapshot = _fetch_small(ref, tokenizer_files)
    return (yield from fetch(ref)) if snapshot.is_gguf else snapshot.folder


def described(ref: ModelRef, *, remote_code: bool = False) -> Snapshot:
    """A Hub model's listing, with everything but its weights on disk."""
    return _fetch_small(ref, partial(config_files, remote_code=remote_code))


def is_complete(ref: ModelRef) -> bool:
    """Whether the model would start without the network. An adapter also needs its base to."""
    return ref.is_local or _runnable(ref) is not None


def _fetch_small(ref: ModelRef, select: Select) -> Snapshot:
    """A model that was only looked at is looked up again, since its branch may have moved."""
    kept, runnable = _present(snapshots.remembered(ref), select), _runnable(ref)
    if kept and runnable:
        return kept
    if runnable and not snapshots.remembered(ref):
        return runnable
    try:
        snapshot = snapshots.on_hub(ref)
    except (Unreachable, Busy):
        if fallback := kept or runnable:
            return fallback
        raise
    if files := select(snapshot):  # The client takes a repository without any file for damage.
        Transfer.of(snapshot, files).run()
        snapshots.adopt(snapshot)
    return snapshot


def _fetch_missing(ref: ModelRef, select: Select, update: bool, remote_code: bool) -> Fetching[Snapshot]:
    """Another program may have fetched the model without a listing, or without a few files that we would take."""
    runnable = _runnable(ref)
    if runnable and not (update or remote_code or snapshots.remembered(ref)):
        return runnable
    yield Progress("download")
    try:
        snapshot = snapshots.on_hub(ref, update)
    except (Unreachable, Busy) as failure:
        if runnable and update:
            raise Unchecked(f"{ref} is on this disk, but could not be checked against the Hub. {failure}") from failure
        if runnable:
            return runnable
        raise
    weights = weight_files(snapshot)
    if weights[0].endswith(".json"):
        Transfer.of(snapshot, weights).run()
    yield from _download_model(snapshot, select(snapshot))
    return snapshot


def _download_model(snapshot: Snapshot, files: list[str]) -> Fetching[None]:
    ref, cached = snapshot.ref, CachedRepo(snapshot.ref.repo)
    if snapshot.is_gguf:
        ref = replace(ref, gguf=choose_gguf(ref, snapshot.sizes).name)
    if absent := [file for file in files if file not in snapshot.sizes]:
        raise ModelError(f"{ref.repo} lacks {absent[0]}, which is part of its weights. Try another revision.")
    with explained(str(ref), known=True):
        cached.sweep()
        _check_space(snapshot, files)
        _check_access(snapshot, files)
        cached.note_unfinished(ref, snapshot.commit)
        with claimed(str(ref)):
            yield from _download(snapshot, files)
        snapshots.adopt(snapshot)  # Only now: while an update downloads, the branch names the commit that works.
        cached.drop_note(ref)


def _download(snapshot: Snapshot, files: list[str]) -> Fetching[None]:
    missing = snapshot.missing(files)
    if not missing:
        return
    total = snapshot.size(files)
    before = total - snapshot.size(missing)
    try:
        with closing(Transfer.of(snapshot, missing).run_in_child()) as written:
            for done in written:
                yield Progress("download", min(before + done, total), total)
    finally:
        CachedRepo(snapshot.ref.repo).sweep()
    yield Progress("download", total, total)


def _check_space(snapshot: Snapshot, files: list[str]) -> None:
    cache_root().mkdir(parents=True, exist_ok=True)
    needed, free = snapshot.size(snapshot.missing(files)), shutil.disk_usage(cache_root()).free
    if needed > free:
        raise ModelError(
            f"{snapshot.ref} needs {format_bytes(needed)} of disk and {format_bytes(free)} is free. "
            "Remove a model that you no longer use, or set HF_HOME to a larger disk."
        )


def _check_access(snapshot: Snapshot, files: list[str]) -> None:
    """A gated repository lists its files to anyone. Asking for one now keeps a refusal from counting as begun."""
    for file in snapshot.missing(files)[-1:]:
        url = hf_hub_url(snapshot.ref.repo, file, revision=snapshot.commit)
        get_hf_file_metadata(url)


def _runnable(ref: ModelRef) -> Snapshot | None:
    """The snapshot, if the disk holds its weights with a config and a vocabulary, a whole GGUF, or an adapter."""
    snapshot = _present(snapshots.remembered(ref) or snapshots.on_disk(ref), weight_files)
    if snapshot is None or snapshot.is_gguf:
        return snapshot
    here = CachedRepo(ref.repo).sizes(snapshot.commit)
    whole = ADAPTER_CONFIG in here if snapshot.is_adapter else "config.json" in here and any(map(is_vocabulary, here))
    return snapshot if whole else None


def _present(snapshot: Snapshot | None, select: Select) -> Snapshot | None:
    """The snapshot, if all the selected files are on disk. Whatever else is wrong, the Hub's listing will tell."""
    try:
        return snapshot if snapshot and not snapshot.missing(select(snapshot)) else None
    except ModelError:
        return None
