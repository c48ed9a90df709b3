"""One repository's folder in the standard Hub cache, read without the network."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, unquote

from filelock import FileLock, Timeout
from huggingface_hub import constants

from hub.hf.refs import ModelRef, parse_hub_id

_WEIGHTS = (".safetensors", ".bin", ".gguf")
_NOT_HIDDEN = "[!.]*"  # macOS leaves .DS_Store and ._ files in any folder.


def cache_root() -> Path:
    return Path(constants.HF_HUB_CACHE).expanduser().resolve()


def cached_repos() -> list[CachedRepo]:
    names = sorted(folder.name for folder in cache_root().glob("models--*"))
    return [CachedRepo(name.removeprefix("models--").replace("--", "/")) for name in names]


@dataclass(frozen=True)
class CachedRepo:
    """The folder need not exist, and only the Hub's client writes in it. Our notes and claims are in `assets`."""

    repo: str

    @property
    def folder(self) -> Path:
        return cache_root() / f"models--{self.repo.replace('/', '--')}"

    @property
    def assets(self) -> Path:
        """Where we keep what we know of it, in the place that the client sets aside for other libraries."""
        return Path(constants.HF_ASSETS_CACHE).expanduser() / "lenshub" / self.folder.name

    def snapshot(self, commit: str) -> Path:
        return self.folder / "snapshots" / commit

    def commit(self, revision: str) -> str | None:
        """The commit that a revision stands for on this disk."""
        if re.fullmatch(r"[0-9a-f]{40}", revision):
            return revision
        pointer = self.folder / "refs" / revision
        return (pointer.read_text().strip() or None) if pointer.is_file() else None

    def branches(self, commit: str) -> list[str]:
        """The branches and tags that stand for a commit, the default one first."""
        pointers = self.folder / "refs"
        names = [
            pointer.relative_to(pointers).as_posix() for pointer in pointers.rglob(_NOT_HIDDEN) if pointer.is_file()
        ]
        standing = [name for name in names if self.commit(name) == commit]
        return sorted(standing, key=lambda name: (name != constants.DEFAULT_REVISION, name))

    def sizes(self, commit: str) -> dict[str, int]:
        """The files of a commit that are on disk."""
        folder = self.snapshot(commit)
        return {
            file.relative_to(folder).as_posix(): file.stat().st_size for file in folder.rglob("*") if file.is_file()
        }

    def has_weights(self, commit: str) -> bool:
        return any(file.lower().endswith(_WEIGHTS) for file in self.sizes(commit))

    def note_unfinished(self, ref: ModelRef, commit: str) -> None:
        note = self._note(ref, commit)
        note.parent.mkdir(parents=True, exist_ok=True)
        note.touch()

    def drop_note(self, ref: ModelRef) -> None:
        for notes in self.assets.glob("unfinished/*/"):
            self._note(ref, notes.name).unlink(missing_ok=True)

    def unfinished(self, commit: str) -> list[ModelRef]:
        """The models whose download was begun at this commit and not finished."""
        return [parse_hub_id(unquote(note.name)) for note in sorted(self._notes(commit).glob(_NOT_HIDDEN))]

    def commits(self) -> list[str]:
        return sorted(folder.name for folder in self.folder.glob("snapshots/*") if folder.is_dir())

    def sweep(self) -> bool:
        """Deletes the pieces that dead downloads left, which the client never resumes. False if one is alive."""
        idle, locks = True, cache_root() / ".locks" / self.folder.name
        for piece in self.folder.glob("blobs/*.incomplete"):
            try:
                with FileLock(locks / f"{piece.name.partition('.')[0]}.lock", blocking=False):
                    piece.unlink(missing_ok=True)
            except Timeout:
                idle = False
        return idle

    def _notes(self, commit: str) -> Path:
        return self.assets / "unfinished" / commit

    def _note(self, ref: ModelRef, commit: str) -> Path:
        return self._notes(commit) / quote(str(ref), safe="")
