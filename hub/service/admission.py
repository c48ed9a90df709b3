"""Whether there is room for one more request: for its visitor, and in the app as a whole."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from hub.core.errors import Busy
from hub.core.messages import Audio, Document, Image, Part, Reasoning, Text, ToolCall, ToolResult, Video
from hub.core.request import Request
from hub.core.settings import Settings
from hub.service.access import Caller, require_login

MINUTE = 60.0
BYTES_PER_PIXEL = 4  # Pillow pads RGB.


@dataclass(eq=False)
class Ticket:
    """A request that has been let in. It is `waiting` until its model starts on it.

    One that is `yielding` is served only while no other kind is under way.
    """

    caller: Caller
    held_bytes: int
    yielding: bool = False
    waiting: bool = True


class Admission:
    """Counts every request from its arrival, so those that wait for a load or a remote server are bounded too.

    `memory_bytes` bounds the text and pixels that admitted requests hold.
    """

    def __init__(self, settings: Settings, memory_bytes: int, clock: Callable[[], float] = time.monotonic) -> None:
        self._settings = settings
        self._visitor = settings.visitor
        self._capacity = settings.queue.active + settings.queue.waiting
        self._memory_bytes = memory_bytes
        self._clock = clock
        self._tickets: set[Ticket] = set()
        self._last_minute: deque[tuple[float, str]] = deque()
        self._lock = threading.Lock()

    def count(self, *, waiting: bool) -> int:
        return sum(ticket.waiting == waiting for ticket in self._tickets.copy())

    def count_work(self, caller: Caller) -> None:
        """Count work that is no answer among a visitor's requests a minute, or raise `Busy`."""
        require_login(caller, self._settings)
        if not caller.owner:
            with self._lock:
                self._count_minute(caller)

    def check_turn(self, ticket: Ticket) -> None:
        if ticket.yielding and not all(other.yielding for other in self._tickets.copy()):
            raise Busy("Paused while other answers are written.")

    @contextmanager
    def admit(self, caller: Caller, request: Request, *, yielding: bool = False) -> Iterator[Ticket]:
        """Hold a place, or raise `Busy`. A refusal does not count against the visitor."""
        require_login(caller, self._settings)
        held = sum(_held_bytes(part) for message in request.messages for part in message.parts)
        ticket = Ticket(caller, held, yielding)
        self.check_turn(ticket)
        with self._lock:
            others = self._tickets.copy()
            self._check_room(ticket, others)
            if not caller.owner:
                self._count_visit(caller, others)
            self._tickets.add(ticket)
        try:
            yield ticket
        finally:
            # No lock: the garbage collector may close an abandoned answer on a thread that holds it.
            self._tickets.discard(ticket)

    def _check_room(self, ticket: Ticket, others: set[Ticket]) -> None:
        if len(others) >= self._capacity:
            raise Busy("The queue is full. Try again in a moment.", retry_after=2)
        if others and sum(other.held_bytes for other in (ticket, *others)) > self._memory_bytes:
            raise Busy("The queue holds all the media that it has memory for. Try again in a moment.", retry_after=5)

    def _count_visit(self, caller: Caller, others: set[Ticket]) -> None:
        limits = self._visitor
        if sum(other.caller.id == caller.id for other in others) >= limits.at_once:
            answers = "one answer" if limits.at_once == 1 else f"{limits.at_once} answers"
            raise Busy(f"You can have {answers} under way at once. Wait for one to end, or stop it.")
        self._count_minute(caller)

    def _count_minute(self, caller: Caller) -> None:
        limits, now = self._visitor, self._clock()
        while self._last_minute and self._last_minute[0][0] <= now - MINUTE:
            self._last_minute.popleft()
        recent = [moment for moment, visitor in self._last_minute if visitor == caller.id]
        if len(recent) >= limits.per_minute:
            seconds = math.ceil(recent[0] + MINUTE - now)
            raise Busy(
                f"You have reached the limit of {limits.per_minute} a minute. Try again in {seconds} s.", seconds
            )
        self._last_minute.append((now, caller.id))


def _held_bytes(part: Part) -> int:
    match part:
        case Image():
            return BYTES_PER_PIXEL * math.prod(part.pixels.size)
        case Video():
            return BYTES_PER_PIXEL * sum(math.prod(frame.pixels.size) for frame in part.frames)
        case Audio():
            return len(part.transcript.text) if part.transcript else 0
        case ToolCall():
            return len(part.arguments)
        case Text() | Document() | Reasoning() | ToolResult():
            return len(part.text)
