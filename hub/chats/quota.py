"""How much of the owner's disk visitors may fill with one kind of thing."""

from collections.abc import Sequence
from dataclasses import dataclass

from hub.core.errors import TooLarge
from hub.core.units import format_bytes


@dataclass(frozen=True, kw_only=True)
class Quota:
    """`things` is a plural. A visitor can pose as many, so the totals are what protects the disk."""

    things: str
    item_bytes: int
    own_count: int
    own_bytes: int
    total_count: int
    total_bytes: int

    def check(self, size: int, stored: Sequence[tuple[bool, int]]) -> None:
        """`stored` tells of each item, the new one too, whether it is this visitor's, and its size."""
        own = [size for is_own, size in stored if is_own]
        if size > self.item_bytes:
            raise TooLarge(
                f"This chat takes {format_bytes(size)} with its files, and visitors' {self.things} can each take "
                f"{format_bytes(self.item_bytes)}. Try a shorter chat."
            )
        if len(own) > self.own_count or sum(own) > self.own_bytes:
            raise TooLarge(
                f"A visitor can have {self.own_count:,} {self.things}, of {format_bytes(self.own_bytes)} in all. "
                "Take one back first."
            )
        if len(stored) > self.total_count or sum(size for _, size in stored) > self.total_bytes:
            raise TooLarge(f"This app has no room for more {self.things}. Tell its owner.")
