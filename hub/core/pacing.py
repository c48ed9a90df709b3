"""How often the reader of a generation acts on it. Each write or drawing takes a core from the model."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from hub.core.events import Event, Progress, ReasoningDelta, TextDelta

QUIET_SECONDS = 0.1
"""The scheduler's heartbeat. A `Progress` that comes sooner stands for a token, such as half a character."""


@dataclass
class Pace:
    """Says after which events a reader should pass on all that it has gathered. It never waits.

    The first event of each kind is due at once, since the next may be seconds away. A quiet stream repeats its
    `Progress`, so no timer is needed to let the last words out.

    Attributes:
        seconds: The usual time from one due event to the next.
        characters_per_second: For a reader that handles the whole answer each time: a long one is due less often.
        flush_when_quiet: Words that were held back are due once the stream is quiet, even before their time.
    """

    seconds: float
    characters_per_second: float = math.inf
    flush_when_quiet: bool = True
    clock: Callable[[], float] = time.monotonic
    _kinds: set[object] = field(default_factory=set, init=False)
    _characters: int = field(default=0, init=False)
    _next: float = field(default=-math.inf, init=False)
    _quiet_at: float = field(default=math.inf, init=False)

    def due(self, event: Event) -> bool:
        """Ask once for every event, in order."""
        if isinstance(event, TextDelta | ReasoningDelta):
            self._characters += len(event.text)
        now = self.clock()
        if self.flush_when_quiet and not isinstance(event, Progress):
            self._quiet_at = now + QUIET_SECONDS
        kind = event.stage if isinstance(event, Progress) else type(event)
        if kind in self._kinds and now < min(self._next, self._quiet_at):
            return False
        self._kinds.add(kind)
        self._next, self._quiet_at = now + max(self.seconds, self._characters / self.characters_per_second), math.inf
        return True
