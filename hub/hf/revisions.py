"""Whether a name still stands for the same weights, as far as this disk can tell."""

import hashlib
import re
from pathlib import Path

from hub.core.errors import ModelError
from hub.hf.adapters import Adapter
from hub.hf.cache import CachedRepo
from hub.hf.refs import ModelRef
from hub.hf.selection import Snapshot

_MODEL_FILE = re.compile(
    r"(?!\.).*(\.(safetensors|bin|gguf|jinja|model|py)|(config|tokenizer|template|vocab)\.json)", re.IGNORECASE
)


def revision_on_disk(ref: ModelRef) -> str:
    """A Hub model's commit or a folder's stamp, followed for an adapter by its base's. Empty if either is unknown."""
    own, folder = _located(ref)
    if not (own and folder.is_dir() and (snapshot := Snapshot.of_folder(ref, folder)).is_adapter):
        return own
    try:
        base, _ = _located(Adapter.of(snapshot).base)
    except ModelError:  # Its load will say why.
        return ""
    return base and f"{own}+{base}"


def files_stamp(path: Path) -> str:
    """Changes when a model is saved anew. It starts with a letter, or a spreadsheet might take it for a number."""
    files = sorted(path.iterdir()) if path.is_dir() else [path]
    own = (file for file in files if _MODEL_FILE.fullmatch(file.name) and file.is_file())
    seen = [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in own]
    return f"k{hashlib.sha256(ascii(seen).encode()).hexdigest()[:20]}"


def _located(ref: ModelRef) -> tuple[str, Path]:
    if ref.path:
        return files_stamp(ref.path), ref.path
    cached = CachedRepo(ref.repo)
    commit = cached.commit(ref.revision) or ""
    return commit, cached.snapshot(commit)
