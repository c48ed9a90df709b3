"""The owner's models: finding, reporting on, downloading and deleting them."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from hub.core.errors import Busy, InvalidRequest, ModelError
from hub.core.options import LoadOptions
from hub.engine.protocol import Runner
from hub.hf import ModelRef, fetch, fetch_projector, inventory, parse_model
from hub.hf.adapters import Adapter, find_adapter
from hub.hf.claims import repository_of
from hub.hf.downloads import Download, Downloads
from hub.hf.fetching import Fetching, described, is_complete
from hub.hf.search import Listing, Query, search
from hub.hf.selection import Snapshot
from hub.models.adapters.support import check_adapter
from hub.models.catalog import SUGGESTIONS, Suggestion
from hub.models.support import check_supported, is_speech_model
from hub.service.access import Caller, require_owner
from hub.service.model_pool import ModelPool
from hub.service.model_report import ModelReport, judge, survey


@dataclass(frozen=True)
class Found:
    """`suggested` says that these are our suggestions; `notice` says why, if the Hub was to be searched."""

    listings: list[Listing]
    suggested: bool = False
    notice: str = ""


def find_models(query: Query) -> Found:
    """Searches the Hub. When it does not answer: the suggestions that match, or else all of them."""
    try:
        return Found(search(query))
    except (ModelError, Busy) as failure:
        return Found(suggestions(query).listings[: query.limit] or suggestions(Query()).listings, True, str(failure))


def suggestions(query: Query) -> Found:
    matching = [entry for entry in SUGGESTIONS if _matches(entry, query)]
    listings = [
        Listing(name=entry.name, kind=entry.kind, parameters=entry.parameters, gated=entry.gated, note=entry.note)
        for entry in matching
    ]
    return Found(listings, suggested=True)


def pull(ref: ModelRef, options: LoadOptions, *, update: bool = False) -> Fetching[Path]:
    """Downloads all that `options` would load. A checkpoint that cannot run is refused before its weights move."""
    if adapter := find_adapter(ref, remote_code=options.trust_remote_code):
        return (yield from _pull_adapter(adapter, options, update))
    if ref.is_local:
        raise InvalidRequest(f"{ref} is on this machine already. There is nothing to download.")
    if not is_complete(ref):
        snapshot = described(ref, remote_code=options.trust_remote_code)
        if not (snapshot.is_gguf or snapshot.is_openvino or is_speech_model(snapshot.folder)):
            check_supported(snapshot.folder, options)
    path = yield from fetch(ref, remote_code=options.trust_remote_code, update=update)
    if path.is_file() and options.engine == "llama.cpp":
        yield from fetch_projector(ref)
    return path


def _pull_adapter(adapter: Adapter, options: LoadOptions, update: bool) -> Fetching[Path]:
    """With its base, which an update may have changed."""
    check_adapter(adapter.config)
    folder = yield from fetch(adapter.ref, remote_code=options.trust_remote_code, update=update)
    adapter = Adapter.of(Snapshot.of_folder(adapter.ref, folder))
    base = adapter.base_files(remote_code=options.trust_remote_code).ref
    if not base.is_local:
        with adapter.about_base():
            yield from pull(base, options, update=update)
    return folder


class ModelHub:
    """All of it is for the owner alone. Thread-safe."""

    def __init__(self, options: LoadOptions, runner: Runner, pool: ModelPool) -> None:
        self._options = options
        self._runner = runner
        self._pool = pool
        self._downloads = Downloads()

    def search(self, caller: Caller, query: Query) -> Found:
        require_owner(caller, "search the Hub")
        return find_models(query)

    def report(self, caller: Caller, name: str) -> ModelReport:
        """What a model is and whether it fits, counting the memory that idle models would give back."""
        require_owner(caller, "look up other models")
        found = survey(name, self._options)
        return self._runner.call(lambda: judge(found, self._options, self._pool.idle_bytes()))

    def download(self, caller: Caller, name: str) -> None:
        """Begins a download, or finishes one that was cut short, and returns at once."""
        require_owner(caller, "download a model")
        ref = parse_model(name)
        # An entry that is listed as incomplete while its branch works is an update.
        self._downloads.start(str(ref), pull(ref, self._options, update=is_complete(ref)))

    def downloads(self, caller: Caller) -> list[Download]:
        require_owner(caller, "see the downloads")
        return self._downloads.statuses()

    def dismiss(self, caller: Caller, name: str) -> None:
        """Takes a download off the list, and cancels it if it runs."""
        require_owner(caller, "cancel a download")
        self._downloads.dismiss(name)

    def stored(self, caller: Caller) -> list[inventory.StoredModel]:
        require_owner(caller, "see what is on disk")
        return inventory.stored_models()

    def delete(self, caller: Caller, name: str) -> int:
        """Deletes from the Hub cache, and returns the bytes freed. A repository in use keeps all its files."""
        require_owner(caller, "delete a model")
        repo = parse_model(name).repo
        for status in self._pool.statuses() if repo else ():
            if status.state != "failed" and repo == repository_of(status.spec.name):
                raise InvalidRequest(f"{repo} is in memory. Unload it, and then delete it.")
            if status.info and status.info.base_model and repo == repository_of(status.info.base_model):
                raise InvalidRequest(f"{repo} is in memory as the base of {status.spec.name}. Unload that first.")
        return inventory.delete(name)

    def close(self) -> None:
        self._downloads.close()


def _matches(entry: Suggestion, query: Query) -> bool:
    words = f"{entry.name} {entry.note}".lower()
    return (
        all(word in words for word in query.text.lower().split())
        and (query.kind in (None, entry.kind) or (query.kind, entry.kind) == ("vision", "ocr"))
        and entry.parameters <= (query.max_parameters or entry.parameters)
    )
