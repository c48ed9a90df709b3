"""Tells an adapter from a whole model, and finds the base that it was trained on."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from huggingface_hub import metadata_load
from yaml import YAMLError  # type: ignore[import-untyped]

from hub.core.errors import ModelError, ModelNotFound
from hub.hf.cache import cache_root
from hub.hf.fetching import Fetching, described, fetch_own_tokenizer
from hub.hf.refs import ModelRef, parse_hub_id
from hub.hf.selection import ADAPTER_CONFIG, MODEL_CARD, Snapshot, is_vocabulary

BASE_FIELD = "base_model_name_or_path"
_IN_A_CACHE = re.compile(r"models--([^/\\]+?)--([^/\\]+)[/\\]snapshots[/\\][0-9a-f]{40}[/\\]?$")


@dataclass(frozen=True)
class Adapter:
    """`folder` has all its files but perhaps the weights. `config` is its `adapter_config.json`."""

    ref: ModelRef
    folder: Path
    config: dict[str, Any]

    @classmethod
    def of(cls, snapshot: Snapshot) -> Adapter:
        advice = "Save the adapter again." if snapshot.ref.is_local else "Download it again, or try another revision."
        damaged = ModelError(f"The {ADAPTER_CONFIG} of {snapshot.ref} is missing or damaged. {advice}")
        try:
            config = json.loads((snapshot.folder / ADAPTER_CONFIG).read_bytes())
        except (OSError, ValueError) as error:
            raise damaged from error
        if not isinstance(config, dict):
            raise damaged
        return cls(snapshot.ref, snapshot.folder, config)

    @cached_property
    def base(self) -> ModelRef:
        """The one in its config. If that is a path of the trainer's machine, the one on its model card."""
        if base := self._configured_base() or self._base_on_card():
            return base
        cause = f"names its base as {self._named}, which is not a model here" if self._named else "names no base"
        raise ModelNotFound(f"The adapter {self.ref} {cause}. {self.how_to_rebase}")

    @property
    def notices(self) -> tuple[str, ...]:
        if self._configured_base():
            return ()
        return (f"The adapter's config names no base that is here, so it runs on {self.base}, from its model card.",)

    @property
    def how_to_rebase(self) -> str:
        setting = f"{BASE_FIELD} in its {ADAPTER_CONFIG} to the Hub id or folder of the model that it was trained on."
        if self.ref.is_local:
            return f"Set {setting}"
        return f"Copy it to a folder with `hf download {self.ref.repo} --local-dir FOLDER`, and set {setting}"

    def base_files(self, *, remote_code: bool = False) -> Snapshot:
        """The base's listing, with everything but its weights on disk."""
        base = self.base
        with self.about_base():
            snapshot = listing_of(base, remote_code=remote_code)
            if snapshot.is_adapter:
                raise ModelError("That is an adapter too. Merge it into its own base with peft, and name the result.")
            if snapshot.is_gguf or snapshot.is_openvino:
                raise ModelError(f"An adapter needs its base in transformers' format. {self.how_to_rebase}")
        return snapshot

    @contextmanager
    def about_base(self) -> Iterator[None]:
        """Says why an error speaks of a model that nobody asked for."""
        base = self.base
        try:
            yield
        except ModelError as error:
            advice = f" If the name is wrong: {self.how_to_rebase}" if isinstance(error, ModelNotFound) else ""
            raise type(error)(f"{self.ref} is an adapter of {base}. {error}{advice}") from error

    @property
    def _named(self) -> str:
        return str(self.config.get(BASE_FIELD) or "").strip()

    def _configured_base(self) -> ModelRef | None:
        folder, cached = self._base_folder(), _IN_A_CACHE.search(self._named)
        if folder and not (cached and folder.is_relative_to(cache_root())):
            return ModelRef(path=folder)
        name, revision = "/".join(cached.groups()) if cached else self._named, self.config.get("revision")
        return _hub_model(f"{name}@{revision}" if revision and "@" not in name else name)

    def _base_folder(self) -> Path | None:
        """A relative path counts from where the trainer ran. An adapter from the Hub has no say over this disk.

        A Hub id is not looked for above the adapter, where a folder of that name is likely to hold the result.
        """
        if not (self.ref.is_local and self._named):
            return None
        named = os.path.expanduser(self._named)  # noqa: PTH111 (pathlib's raises for an unknown user)
        starts = () if _hub_model(named) else (self.folder, *self.folder.parents)
        places = filter(os.path.isdir, (start / named for start in (*starts, Path.cwd())))
        found = [Snapshot.of_folder(self.ref, place.resolve()) for place in places]
        whole = [place.folder for place in found if place.checkpoint]
        # Another adapter is found so as to be refused. The card would name that one's base, and leave it out.
        stacked = [place.folder for place in found if starts and place.is_adapter]
        return next((folder for folder in (*whole, *stacked) if folder != self.folder.resolve()), None)

    def _base_on_card(self) -> ModelRef | None:
        with suppress(OSError, ValueError, YAMLError):  # A card is optional, and often written by hand.
            named = (metadata_load(self.folder / MODEL_CARD) or {}).get("base_model")
            names = named if isinstance(named, list) else [named]
            return _hub_model(names[0]) if len(names) == 1 and isinstance(names[0], str) else None
        return None


def find_adapter(ref: ModelRef, *, remote_code: bool = False) -> Adapter | None:
    """The adapter that a name stands for, or `None` if it is a whole model."""
    if ref.is_gguf:
        return None
    snapshot = listing_of(ref, remote_code=remote_code)
    return Adapter.of(snapshot) if snapshot.is_adapter else None


def fetch_tokenizer(ref: ModelRef) -> Fetching[Path]:
    """As `fetch_own_tokenizer`, but an adapter that has none gives its base's."""
    path = yield from fetch_own_tokenizer(ref)
    here = Snapshot.of_folder(ref, path) if path.is_dir() else None
    if here is None or not here.is_adapter or any(map(is_vocabulary, here.sizes)):
        return path
    adapter = Adapter.of(here)
    with adapter.about_base():
        return (yield from fetch_own_tokenizer(adapter.base))


def listing_of(ref: ModelRef, *, remote_code: bool = False) -> Snapshot:
    """`described`, for a folder too."""
    return Snapshot.of_folder(ref, ref.path) if ref.path else described(ref, remote_code=remote_code)


def _hub_model(name: str) -> ModelRef | None:
    try:
        return None if ":" in name else parse_hub_id(name)  # With a colon it is a drive, or a GGUF file.
    except ModelNotFound:
        return None
