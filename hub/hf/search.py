"""Finding models on the Hub, and what it says about one."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any, Literal

from huggingface_hub import HfApi, ModelInfo, constants, get_session
from huggingface_hub.utils import build_hf_headers, hf_raise_for_status

from hub.hf.failures import Unreachable, explained
from hub.hf.refs import ModelRef

Kind = Literal["text", "vision", "ocr", "gguf"]
Order = Literal["downloads", "likes", "trending"]

_TEXT = {"pipeline_tag": "text-generation"}
_VISION = {"pipeline_tag": "image-text-to-text"}
# The Hub takes one pipeline a query, so some kinds need two.
_FILTERS: dict[Kind | None, tuple[dict[str, str], ...]] = {
    None: (_TEXT, _VISION),
    "text": (_TEXT,),
    "vision": (_VISION,),
    "ocr": (_VISION | {"filter": "ocr"}, {"pipeline_tag": "image-to-text", "filter": "ocr"}),
    "gguf": ({"filter": "gguf"},),
}
_SORT_KEYS: dict[Order, str] = {"downloads": "downloads", "likes": "likes", "trending": "trendingScore"}
_FIELDS = ["downloads", "gated", "gguf", "likes", "pipeline_tag", "safetensors", "tags", "trendingScore"]


@dataclass(frozen=True, kw_only=True)
class Query:
    text: str = ""
    kind: Kind | None = None
    max_parameters: int | None = None
    order: Order = "downloads"
    limit: int = 20


@dataclass(frozen=True, kw_only=True)
class Listing:
    """A model as the Hub lists it. `None` is what it does not say; it gives an architecture only for GGUF."""

    name: str
    kind: Kind = "text"
    parameters: int | None = None
    downloads: int | None = None
    likes: int | None = None
    gated: bool = False
    private: bool = False
    license: str | None = None
    architecture: str | None = None
    context_length: int | None = None
    note: str = ""


def search(query: Query) -> list[Listing]:
    """The best matches, in the query's order."""
    key = _SORT_KEYS[query.order]
    shared: dict[str, Any] = {"sort": key, "limit": query.limit, "expand": _FIELDS}
    if query.text.strip():
        shared["search"] = query.text.strip()
    if query.max_parameters:
        shared["num_parameters"] = f"max:{query.max_parameters}"
    with explained("the search"):
        found = [item for kind in _FILTERS[query.kind] for item in islice(_pages(shared | kind), query.limit)]
    found.sort(key=lambda item: item.get(key) or 0, reverse=True)
    return [_listing(ModelInfo(**item)) for item in found[: query.limit]]


def look_up(ref: ModelRef) -> Listing:
    """One model's entry, which the Hub shows even when its files are gated."""
    with explained(str(ref)):
        return _listing(HfApi().model_info(ref.repo, revision=ref.revision, timeout=constants.DEFAULT_REQUEST_TIMEOUT))


def _pages(params: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """As `list_models`, which has no timeout and sleeps through a rate limit while a person waits."""
    url: str | None = f"{constants.ENDPOINT}/api/models"
    query: dict[str, Any] | None = params
    while url:
        response = get_session().get(
            url, params=query, headers=build_hf_headers(), timeout=constants.DEFAULT_REQUEST_TIMEOUT
        )
        hf_raise_for_status(response)
        try:
            yield from response.json()
        except ValueError as error:
            raise Unreachable("Something other than the Hub answered. Check your network's login or proxy.") from error
        url, query = response.links.get("next", {}).get("url"), None


def _listing(model: ModelInfo) -> Listing:
    tags, gguf = model.tags or [], model.gguf or {}
    licenses = [tag.removeprefix("license:") for tag in tags if tag.startswith("license:")]
    card = model.card_data
    return Listing(
        name=model.id,
        kind=_kind(model.pipeline_tag, {tag.lower() for tag in tags}, has_safetensors=model.safetensors is not None),
        parameters=model.safetensors.total if model.safetensors else gguf.get("total"),
        downloads=model.downloads,
        likes=model.likes,
        gated=bool(model.gated),
        private=bool(model.private),
        license=(card and card.get("license_name")) or ", ".join(licenses) or (card and card.get("license")) or None,
        architecture=gguf.get("architecture"),
        context_length=gguf.get("context_length"),
    )


def _kind(pipeline: str | None, tags: set[str], has_safetensors: bool) -> Kind:
    if "gguf" in tags and not has_safetensors:
        return "gguf"
    if pipeline in ("image-text-to-text", "image-to-text", "video-text-to-text"):
        return "ocr" if "ocr" in tags else "vision"
    return "text"
