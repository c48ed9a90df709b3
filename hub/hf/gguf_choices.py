"""The GGUF files of a repository, grouped into the quantizations that a person chooses among."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from hub.core.errors import ModelNotFound
from hub.core.units import format_bytes
from hub.hf.refs import ModelRef

_SHARD = re.compile(r"-(\d{5})-of-(\d{5})(?=\.gguf$)", re.IGNORECASE)
_QUANT = re.compile(
    r"(?<![A-Z0-9])(?:UD-)?(?:[IT]?Q\d(?:_[A-Z0-9]{1,3})*|B?FP?(?:16|32)|MXFP4(?:_MOE)?)(?![A-Z0-9])", re.IGNORECASE
)
_NOT_A_MODEL = re.compile(r"mmproj|(?:^|[/.])imatrix[^/-]*\.gguf$", re.IGNORECASE)


@dataclass(frozen=True)
class GgufChoice:
    """One model file, or its shards in order. `name` is what follows the colon in `owner/repo:name`."""

    name: str
    files: tuple[str, ...]
    size: int


def gguf_choices(sizes: Mapping[str, int]) -> list[GgufChoice]:
    """The choices among these files, smallest first. Where two share a quantization, file names tell them apart."""
    groups: dict[str, list[str]] = defaultdict(list)
    for file in sorted(sizes):
        if file.lower().endswith(".gguf") and not _NOT_A_MODEL.search(file):
            groups[_SHARD.sub("", file)].append(file)
    holders = Counter(_quantization(whole) for whole in groups)
    choices = []
    for whole, files in groups.items():
        quantization = _quantization(whole)
        name = quantization if quantization and holders[quantization] == 1 else whole
        choices.append(GgufChoice(name, _every_shard(files[0]), sum(sizes[file] for file in files)))
    return sorted(choices, key=lambda choice: choice.size)


def choose_gguf(ref: ModelRef, sizes: Mapping[str, int]) -> GgufChoice:
    """The choice that `ref` names. It need name none where there is just one."""
    choices = gguf_choices(sizes)
    if not choices:
        raise ModelNotFound(f"{ref.repo} has no GGUF files. Leave out ':{ref.gguf}', or name a repository that has.")
    matches = [choice for choice in choices if ref.gguf is None or ref.gguf.lower() in _aliases(choice)]
    if len(matches) == 1:
        return matches[0]
    listed = ", ".join(f"{choice.name} ({format_bytes(choice.size)})" for choice in matches or choices)
    problem = "has several GGUF files" if matches else f"has no {ref.gguf} file"
    raise ModelNotFound(f"{ref.repo} {problem}. Name one as {ref.repo}:CHOICE, from {listed}.")


def projector(sizes: Mapping[str, int]) -> str | None:
    """The vision projector that llama.cpp pairs with any of the choices, in 16 bits where there is one."""
    files = [file for file in sizes if "mmproj" in file.lower() and file.lower().endswith(".gguf")]
    return min(files, key=lambda file: (_quantization(file) not in ("F16", "FP16"), sizes[file]), default=None)


def projector_beside(model: str, sizes: Mapping[str, int]) -> str | None:
    """As `projector`, in a folder of the user's own. Among several models, it must be named after this one."""
    titles = {_title(choice.files[0]) for choice in gguf_choices(sizes)}
    return projector({file: size for file, size in sizes.items() if len(titles) == 1 or _title(file) == _title(model)})


def _title(file: str) -> str:
    """What a model's quantizations, shards and projectors have in common."""
    return re.sub(r"mmproj|gguf$|[\W_]", "", _QUANT.sub("", _SHARD.sub("", file)).lower())


def _quantization(file: str) -> str:
    found = _QUANT.findall(file)
    return found[-1].upper() if found else ""


def _every_shard(file: str) -> tuple[str, ...]:
    """Counted from the name, so that a shard missing from a listing of the disk is noticed."""
    shard = _SHARD.search(file)
    if shard is None:
        return (file,)
    return tuple(_SHARD.sub(f"-{number:05}-of-{shard[2]}", file) for number in range(1, max(int(shard[2]), 1) + 1))


def _aliases(choice: GgufChoice) -> set[str]:
    return {alias.lower() for alias in (choice.name, _quantization(choice.files[0]), *choice.files)}
