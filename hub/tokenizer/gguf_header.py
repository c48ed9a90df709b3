"""A GGUF file's metadata and its table of tensors. The weights that follow them are never read.

The `gguf` package builds an array for every token, which is far too slow for a large vocabulary.
"""

import mmap
import struct
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hub.core.errors import ModelError

_MAGIC = b"GGUF"
_VERSIONS = (2, 3)
_STRING, _ARRAY = 8, 9
_NUMBERS = {0: "B", 1: "b", 2: "H", 3: "h", 4: "I", 5: "i", 6: "f", 7: "?", 10: "Q", 11: "q", 12: "d"}
_LENGTH = struct.Struct("<Q")


@dataclass(frozen=True)
class TensorEntry:
    """`shape` is in torch's order, and `start` counts bytes from the beginning of the file."""

    shape: tuple[int, ...]
    ggml_type: int
    start: int


@dataclass(frozen=True)
class GgufHeader:
    path: Path
    metadata: Mapping[str, Any]
    tensors: Mapping[str, TensorEntry]


def cut_off(path: Path) -> ModelError:
    return ModelError(f"{path.name} is cut off: it ends before its contents do. Download or copy it again.")


def read_header(path: Path) -> GgufHeader:
    try:
        with path.open("rb") as file:
            magic = file.read(len(_MAGIC))
            if magic != _MAGIC:
                raise cut_off(path) if _MAGIC.startswith(magic) else _not_gguf(path)
            with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
                return _parse(path, _Cursor(data, len(_MAGIC)))
    except OSError as error:
        raise ModelError(f"{path} cannot be read: {error.strerror}.") from error
    except EOFError as error:
        raise cut_off(path) from error
    except (ValueError, RecursionError) as error:
        raise ModelError(f"{path.name} is damaged: {error}. Download or copy it again.") from error


def _not_gguf(path: Path) -> ModelError:
    return ModelError(f"{path.name} is not a GGUF file. If it came from git, fetch its contents with `git lfs pull`.")


class _Cursor:
    """Reads values one after another, and raises `EOFError` at one that the file is too short for."""

    def __init__(self, data: mmap.mmap, position: int) -> None:
        self._data = data
        self.position = position

    def numbers(self, code: str, count: int = 1) -> list[Any]:
        start, self.position = self.position, self.position + count * struct.calcsize("<" + code)
        if self.position > len(self._data):
            raise EOFError
        return list(struct.unpack_from(f"<{count}{code}", self._data, start))

    def strings(self, count: int = 1) -> list[str]:
        data, end, size, strings = self._data, self.position, len(self._data), []
        if end + count * _LENGTH.size > size:
            raise EOFError
        for _ in range(count):
            start = end + _LENGTH.size
            if start > size or (end := start + _LENGTH.unpack_from(data, end)[0]) > size:
                raise EOFError
            strings.append(data[start:end].decode(errors="replace"))
        self.position = end
        return strings

    def values(self, kind: int, count: int = 1) -> list[Any]:
        if kind == _STRING:
            return self.strings(count)
        if kind == _ARRAY:
            return [self.values(*self.numbers("I"), *self.numbers("Q")) for _ in range(count)]
        if kind not in _NUMBERS:
            raise ValueError(f"its metadata has a value of the unknown type {kind}")
        return self.numbers(_NUMBERS[kind], count)


def _parse(path: Path, cursor: _Cursor) -> GgufHeader:
    [version] = cursor.numbers("I")
    if version not in _VERSIONS:
        raise ModelError(f"{path.name} is not a little-endian GGUF file of version 2 or 3. Convert the model again.")
    tensor_count, key_count = cursor.numbers("Q", 2)
    metadata = {cursor.strings()[0]: cursor.values(*cursor.numbers("I"))[0] for _ in range(key_count)}
    table: list[tuple[Any, ...]] = [
        (*cursor.strings(), cursor.numbers("Q", *cursor.numbers("I")), *cursor.numbers("I"), *cursor.numbers("Q"))
        for _ in range(tensor_count)
    ]
    alignment = metadata.get("general.alignment", 32)
    if not isinstance(alignment, int) or alignment < 1:
        raise ValueError(f"its alignment is {alignment!r}")
    base = cursor.position + -cursor.position % alignment
    tensors = {name: TensorEntry(tuple(reversed(sizes)), kind, base + offset) for name, sizes, kind, offset in table}
    return GgufHeader(path, metadata, tensors)
