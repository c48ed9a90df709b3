"""The feedback's copy in a private dataset on the Hub, which outlasts a Space's disk.

    feedback-*.jsonl    the entries, a row each
    files/...           their attachments

Two runs of a Space overlap at a restart. Each writes new rows to a shard of its own, and a commit names the one that
it builds on, so neither can overwrite what the other has just sent.
"""

import secrets
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from fnmatch import fnmatch
from pathlib import Path
from tempfile import TemporaryDirectory

from huggingface_hub import CommitOperation, CommitOperationAdd, CommitOperationDelete, HfApi, RepoFile
from huggingface_hub.errors import RemoteEntryNotFoundError
from pydantic import ValidationError

from hub.chats.feedback.entries import Entry
from hub.chats.feedback.store import FeedbackStore
from hub.core.errors import StorageError

SHARDS = "feedback-*.jsonl"
SHARD_BYTES = 1_000_000
"""A shard is sent whole with each row that it gains."""
COMMIT_BYTES, COMMIT_ENTRIES = 50_000_000, 100
_DOWNLOADS_AT_ONCE = 8
_CARD = f"""---
configs:
  - config_name: default
    data_files: {SHARDS}
---
Visitors' ratings and votes, from a lenshub app. The paths in `file` count from this folder.
"""


@dataclass(frozen=True)
class _Shard:
    """`times` are those of its entries, by id. `unreadable` counts the rows that are damaged or of a newer format."""

    blob: str
    size: int
    times: dict[str, float]
    unreadable: int


class FeedbackDataset:
    """One thread at a time may call `sync`. Any may call `fetch`."""

    def __init__(self, api: HfApi, name: str, store: FeedbackStore) -> None:
        self._api = api
        self._name = name
        self._store = store
        self._shards: dict[str, _Shard] = {}
        self._own_shard = _new_shard()

    @property
    def unreadable(self) -> int:
        return sum(shard.unreadable for shard in self._shards.values())

    def sync(self) -> bool:
        """Take in the dataset's new rows, and commit some of what it lacks. False if it lacked nothing."""
        info = self._api.dataset_info(self._name)
        if not info.private:
            raise StorageError("It is public, and visitors are told that it is private. Make it private on the Hub.")
        listed = self._api.list_repo_tree(self._name, repo_type="dataset", revision=info.sha)
        root = {file.path: file for file in listed if isinstance(file, RepoFile)}
        self._shards = {path: self._read(file, info.sha) for path, file in root.items() if fnmatch(path, SHARDS)}
        if not (operations := list(self._operations(info.sha))):
            return False
        if "README.md" not in root:
            operations.append(CommitOperationAdd("README.md", _CARD.encode()))
        self._api.create_commit(
            self._name, operations, commit_message="Update the feedback", repo_type="dataset", parent_commit=info.sha
        )
        return True

    def fetch(self, paths: Iterable[str]) -> None:
        """Bring files into the store. They come only when they are wanted, since a Space restarts often."""

        def fetch_one(path: str) -> None:
            with suppress(RemoteEntryNotFoundError):  # The store goes on listing it as missing.
                self._store.add_file(path, self._download(path, None))

        with ThreadPoolExecutor(_DOWNLOADS_AT_ONCE, thread_name_prefix="lenshub-feedback") as pool:
            list(pool.map(fetch_one, paths))

    def _read(self, file: RepoFile, commit: str | None) -> _Shard:
        if (known := self._shards.get(file.path)) and known.blob == file.blob_id:
            return known
        rows = self._rows(file.path, commit)
        entries = [entry for _, entry in rows if entry]
        self._store.merge(self._name, entries)
        times = {entry.id: entry.time.timestamp() for entry in entries}
        return _Shard(file.blob_id, file.size, times, len(rows) - len(entries))

    def _operations(self, commit: str | None) -> Iterator[CommitOperation]:
        """Drop the rows that have been changed or removed since, add the unsent, and do the same with their files."""
        unsent = list(self._store.entries(self._unsent()))
        changes = self._store.changes() | {entry.id: entry.time.timestamp() for entry in unsent}
        if (own := self._shards.get(self._own_shard)) and own.size > SHARD_BYTES:
            self._own_shard = _new_shard()
        lines: dict[str, list[bytes]] = {}
        dropped: set[str] = set()
        for path, shard in self._shards.items():
            stale = {entry_id for entry_id, time in shard.times.items() if changes.get(entry_id, time) != time}
            if stale or (unsent and path == self._own_shard):
                rows = self._rows(path, commit)
                lines[path] = [line for line, entry in rows if not (entry and entry.id in stale)]
                dropped.update(file for _, entry in rows if entry and entry.id in stale for file in entry.file)
        for entry in unsent:
            lines.setdefault(self._own_shard, []).append(entry.as_line())

        for path, kept in lines.items():
            yield CommitOperationAdd(path, b"".join(kept)) if kept else CommitOperationDelete(path)
        added = {path for entry in unsent for path in entry.file}
        for path in added:
            if (content := self._store.file(path)) is not None:
                yield CommitOperationAdd(path, content)
        if unused := [path for path in dropped - added if not self._store.is_used(path)]:
            there = self._api.get_paths_info(self._name, unused, repo_type="dataset", revision=commit)
            yield from (CommitOperationDelete(file.path) for file in there)

    def _unsent(self) -> Iterator[str]:
        """The oldest first, and no more than a commit should carry."""
        size = 0
        for summary in self._store.unsent(self._name)[:COMMIT_ENTRIES]:
            if size < COMMIT_BYTES:
                yield summary.id
            size += summary.size

    def _rows(self, path: str, commit: str | None) -> list[tuple[bytes, Entry | None]]:
        lines = self._download(path, commit).splitlines()
        return [(line + b"\n", _parsed(line)) for line in lines if line.strip()]

    def _download(self, path: str, commit: str | None) -> bytes:
        """Around the Hub's cache, where an entry would outlive its removal."""
        with TemporaryDirectory() as folder:
            file = self._api.hf_hub_download(self._name, path, repo_type="dataset", revision=commit, local_dir=folder)
            return Path(file).read_bytes()


def _new_shard() -> str:
    return SHARDS.replace("*", f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(4)}")


def _parsed(line: bytes) -> Entry | None:
    try:
        return Entry.model_validate_json(line)
    except ValidationError:
        return None
