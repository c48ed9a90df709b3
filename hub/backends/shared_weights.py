"""Weights that several models in memory run on: a base and its adapters."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from hub.models.loaded import LoadedModel


@dataclass(eq=False)
class SharedWeights:
    """They live as long as any model that asked for them by this `key`, and each counts `nbytes` as its own too.

    The first to load sets `loaded`, on the thread that does the torch work.
    """

    key: Hashable
    nbytes: int = 0
    loaded: "LoadedModel | None" = None
