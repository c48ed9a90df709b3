"""The ways that people name a model."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from huggingface_hub import constants

from hub.core.errors import ModelNotFound

_NAME = r"\w(?:[\w.-]{0,94}\w)?"
_REPO = re.compile(rf"(?!.*(?:--|\.\.|\.git$))(?:{_NAME}/)?{_NAME}", re.ASCII)
_INSIDE = re.compile(r"(?!.*\.\.)\w[\w.+/ ()-]{0,254}", re.ASCII)
_SUFFIXES = re.compile(r"(?P<repo>[^@:]*)(?:@(?P<before>[^@:]+))?(?::(?P<gguf>[^@:]+))?(?:@(?P<after>[^@:]+))?")
_LINK = re.compile(r"(?:https?://)?(?:(?:www\.)?(?:huggingface\.co|hf\.co)/+)+(?P<path>[^?#]*).*", re.IGNORECASE)
_LINK_PATH = re.compile(
    r"(?P<repo>[^/]+/[^/]+)/(?:tree|blob|resolve|raw|commit)/(?P<revision>refs/pr/\d+|[^/]+)/?(?P<file>.*)"
)
_PATH = re.compile(r"[./~]|[A-Za-z]:[\\/]|.*\\|[^:]*\.gguf$", re.IGNORECASE)


@dataclass(frozen=True)
class ModelRef:
    """Where a model is: at `path` on this machine, or in the Hub repository `repo`.

    Attributes:
        revision: A branch, a tag or a commit.
        gguf: Which of the repository's GGUF files: a quantization such as `Q4_K_M`, or a file's name.
    """

    repo: str = ""
    revision: str = constants.DEFAULT_REVISION
    gguf: str | None = None
    path: Path | None = None

    @property
    def is_local(self) -> bool:
        return self.path is not None

    @property
    def is_gguf(self) -> bool:
        """Whether the name asks for a GGUF file. A repository that holds just one needs no such name."""
        return self.gguf is not None or (self.path is not None and self.path.suffix.lower() == ".gguf")

    @property
    def exact_name(self) -> str:
        """The text that `parse_model` reads back. It is a link if a folder here is named as the Hub's model is."""
        return f"hf.co/{self}" if not self.is_local and os.path.exists(str(self)) else str(self)  # noqa: PTH110

    def __str__(self) -> str:
        if self.path is not None:
            return str(self.path)
        revision = "" if self.revision == constants.DEFAULT_REVISION else f"@{self.revision}"
        return f"{self.repo}{revision}" + (f":{self.gguf}" if self.gguf else "")


def parse_model(text: str) -> ModelRef:
    """Reads a folder, a GGUF file, `owner/name[@revision][:QUANT]` or a link to the Hub. A path that exists wins."""
    text = text.strip()
    if link := _LINK.fullmatch(text):
        return _from_link(unquote(link["path"]).strip("/"), text)
    # Unlike pathlib's, these functions take an unknown user or an overlong name calmly.
    path = os.path.expanduser(text)  # noqa: PTH111
    if os.path.exists(path):  # noqa: PTH110
        return _from_path(Path(path).absolute())
    if _PATH.match(text):
        raise ModelNotFound(f"There is no folder or file at {text}. Check the path, or name a Hub model as owner/name.")
    return parse_hub_id(text)


def parse_hub_id(text: str) -> ModelRef:
    """Reads `owner/name[@revision][:QUANT]`."""
    parts = _SUFFIXES.fullmatch(text)
    if parts is None:
        raise _not_a_name(text)
    revision = parts["before"] or parts["after"] or constants.DEFAULT_REVISION
    return _checked(ModelRef(parts["repo"], revision, parts["gguf"]), text)


def _from_path(path: Path) -> ModelRef:
    if not path.is_dir() and path.suffix.lower() != ".gguf":
        raise ModelNotFound(f"{path.name} is not a GGUF file. For any other model, name the folder that holds it.")
    return ModelRef(path=path)


def _from_link(path: str, text: str) -> ModelRef:
    if path.split("/")[0] in ("datasets", "spaces", "collections", "papers", "docs", "blog"):
        raise ModelNotFound(f"{text} is not a model's page. Paste the link of a model, or its owner/name.")
    if inside := _LINK_PATH.fullmatch(path):
        gguf = inside["file"] if inside["file"].lower().endswith(".gguf") else None
        return _checked(ModelRef(inside["repo"], inside["revision"], gguf), text)
    return parse_hub_id(path if "@" in path else "/".join(path.split("/")[:2]))


def _checked(ref: ModelRef, text: str) -> ModelRef:
    """Each part becomes a path in the cache, so none may lead out of it."""
    if _REPO.fullmatch(ref.repo) and all(_INSIDE.fullmatch(part) for part in (ref.revision, ref.gguf) if part):
        return ref
    raise _not_a_name(text)


def _not_a_name(text: str) -> ModelNotFound:
    return ModelNotFound(
        f"{text[:200]!r} does not name a model. Give owner/name from the Hub, a link to it, a folder or a GGUF file."
    )
