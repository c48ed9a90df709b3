"""Rough sizes from the Hub's entry for a model, where no config can be read before the download."""

from dataclasses import replace
from typing import get_args

from hub.core.options import LoadOptions, Quant
from hub.hf.search import Listing
from hub.models.needs import Needs


def as_stored(listing: Listing, weights_bytes: int) -> Needs:
    """Weights that take the same memory at any precision. The chat's cache is not counted."""
    sizes = dict.fromkeys(get_args(Quant), weights_bytes)
    return Needs(
        family=listing.architecture or "",
        vision=listing.kind in ("vision", "ocr"),
        video=False,
        context_length=listing.context_length or 0,
        parameters=listing.parameters or 0,
        weights_bytes=sizes,
        loaded_bytes=sizes,
        cache_bytes=0,
        fixed_precision=True,
    )


def unquantized(listing: Listing, options: LoadOptions) -> Needs | None:
    """Every parameter as a float; `None` if the Hub does not count them. This imports torch."""
    from hub.models.devices import weight_dtype

    return as_stored(listing, listing.parameters * weight_dtype(options).itemsize) if listing.parameters else None


def dequantized(listing: Listing, options: LoadOptions) -> Needs | None:
    """A GGUF model in transformers. An architecture that only llama.cpp runs raises `ModelError`."""
    from hub.models.gguf import check_architecture

    if listing.architecture:
        check_architecture(listing.architecture)
    needs = unquantized(listing, options)
    return needs and replace(needs, unpacked_from="GGUF")
