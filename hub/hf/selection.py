"""Which of a repository's files a model needs: one weight format, and what describes it."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from hub.core.errors import ModelError
from hub.hf.gguf_choices import choose_gguf, gguf_choices
from hub.hf.refs import ModelRef

# In the order that transformers looks for them.
_CHECKPOINTS = (
    "model.safetensors",
    "model.safetensors.index.json",
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
)
_ADAPTERS = ("adapter_model.safetensors", "adapter_model.bin")
ADAPTER_CONFIG, MODEL_CARD = "adapter_config.json", "README.md"
_OPENVINO = re.compile(r"openvino_[^/]*\.(?:xml|bin)")
_DESCRIPTION = re.compile(r"[^/]+\.(?:json|jinja|txt|model|tiktoken|ttf|otf)|additional_chat_templates/[^/]+\.jinja")
_NOT_NEEDED = re.compile(
    r".*\.index\.json|trainer_state\.json|.*results\.json|requirements\.txt|(?i:licen[cs]e|notice).*"
)
_TOKENIZER = re.compile(r"(?:adapter_)?config\.json|README\.md|.*(?:token|vocab|merges|chat_template).*|.*\.model")
_LARGEST_DESCRIPTION = 100_000_000  # Past any tokenizer: such a file is training data.


@dataclass(frozen=True)
class Snapshot:
    """A repository at one commit: its files with their sizes, and the folder that they go to in the cache."""

    ref: ModelRef
    folder: Path
    sizes: Mapping[str, int]

    @classmethod
    def of_folder(cls, ref: ModelRef, folder: Path) -> Snapshot:
        return cls(ref, folder, {file.name: file.stat().st_size for file in folder.iterdir() if file.is_file()})

    @property
    def commit(self) -> str:
        return self.folder.name

    @property
    def checkpoint(self) -> str | None:
        """The file that transformers would start from: the weights, or the index of their shards."""
        return next((file for file in _CHECKPOINTS if file in self.sizes), None)

    @property
    def is_adapter(self) -> bool:
        """Whole weights come first: beside an adapter, they usually have it merged in."""
        return not self.ref.is_gguf and self.checkpoint is None and ADAPTER_CONFIG in self.sizes

    @property
    def is_openvino(self) -> bool:
        return not self.ref.is_gguf and self.checkpoint is None and any(map(_OPENVINO.fullmatch, self.sizes))

    @property
    def is_gguf(self) -> bool:
        other = self.checkpoint or self.is_openvino or self.is_adapter
        return self.ref.is_gguf or bool(not other and gguf_choices(self.sizes))

    def size(self, files: list[str]) -> int:
        return sum(self.sizes.get(file, 0) for file in files)

    def missing(self, files: list[str]) -> list[str]:
        """Those that are not on disk, or are cut off."""
        return [file for file in files if not (self.folder / file).is_file() or self._is_cut_off(file)]

    def _is_cut_off(self, file: str) -> bool:
        """A config or a template that is merely shorter may have been edited on purpose."""
        path = self.folder / file
        size = path.stat().st_size
        if size >= self.sizes.get(file, 0):
            return False
        if path.suffix == ".json":
            return not _is_json(path)
        return not (size and path.suffix in (".jinja", ".py"))


def config_files(snapshot: Snapshot, remote_code: bool = False) -> list[str]:
    """All that a model needs but its weights. An OpenVINO model's graphs are here: they show what it is."""
    return [
        file
        for file, size in snapshot.sizes.items()
        if (_DESCRIPTION.fullmatch(file) and not _NOT_NEEDED.fullmatch(file) and size <= _LARGEST_DESCRIPTION)
        or (file.endswith(".json") and file == snapshot.checkpoint)
        or (file.endswith(".xml") and snapshot.is_openvino and _OPENVINO.fullmatch(file))
        or (file == MODEL_CARD and snapshot.is_adapter)
        or (file.endswith(".py") and remote_code)
    ]


def tokenizer_files(snapshot: Snapshot) -> list[str]:
    return [file for file in config_files(snapshot) if _TOKENIZER.fullmatch(file) and not file.endswith(".xml")]


def is_vocabulary(file: str) -> bool:
    return file.startswith(("tokenizer.", "vocab.")) or file.endswith((".model", ".tiktoken"))


def model_files(snapshot: Snapshot, remote_code: bool = False) -> list[str]:
    """All that a model needs. A GGUF file describes itself, and its first shard comes first."""
    weights = weight_files(snapshot)
    return weights if snapshot.is_gguf else config_files(snapshot, remote_code) + weights


def weight_files(snapshot: Snapshot) -> list[str]:
    """The weights in one format. Of a sharded checkpoint only the index is known, until that is on disk."""
    if snapshot.is_gguf:
        return list(choose_gguf(snapshot.ref, snapshot.sizes).files)
    if snapshot.is_openvino:
        graphs = [file for file in snapshot.sizes if _OPENVINO.fullmatch(file) and file.endswith(".xml")]
        return [graph.removesuffix(".xml") + ".bin" for graph in graphs]
    if snapshot.is_adapter:
        return [_adapter_weights(snapshot)]
    if snapshot.checkpoint is None:
        raise ModelError(
            f"{snapshot.ref.repo} has no safetensors, PyTorch, GGUF or OpenVINO weights of a whole model. "
            "Choose a repository that has; its page on the Hub may link to one."
        )
    index = snapshot.folder / snapshot.checkpoint
    is_read = index.suffix == ".json" and not snapshot.missing([snapshot.checkpoint])
    return _shards(index, snapshot.ref) if is_read else [snapshot.checkpoint]


def download_bytes(snapshot: Snapshot, remote_code: bool = False) -> int:
    """The size of `model_files`. While their index is out of reach behind a gate, shards go by their names."""
    files = set(model_files(snapshot, remote_code))
    index = snapshot.checkpoint
    if index and index.endswith(".json") and snapshot.missing([index]):
        stem, suffix = index.split(".")[:2]
        files |= {file for file in snapshot.sizes if file.startswith(stem) and file.endswith(suffix)}
    return snapshot.size(list(files))


def _adapter_weights(snapshot: Snapshot) -> str:
    if file := next((file for file in _ADAPTERS if file in snapshot.sizes), None):
        return file
    raise ModelError(f"The adapter {snapshot.ref} has no {_ADAPTERS[0]}. Choose a copy that has its weights.")


def _is_json(file: Path) -> bool:
    try:
        json.loads(file.read_bytes())
    except ValueError:
        return False
    return True


def _shards(index: Path, ref: ModelRef) -> list[str]:
    try:
        return sorted(set(json.loads(index.read_bytes())["weight_map"].values()))
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise ModelError(f"{index.name} of {ref.repo} is damaged. Try another revision or repository.") from error
