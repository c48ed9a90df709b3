"""How many threads a step uses. They wait for each other in every layer, so on busy cores fewer are faster."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch

WINDOW_SECONDS = 0.1
TRIAL_GAPS = (1.0, 16.0)
"""The seconds between trials of another count. They double while trials fail."""
FORGOTTEN_AFTER_SECONDS = 60.0
_STARVED_BELOW = 0.8
_LEAST_GAIN = 1.05
_ROW_COST = 0.1


@dataclass
class _Window:
    seconds: float = 0.0
    cpu_seconds: float = 0.0
    work: float = 0.0


class ThreadTuner:
    """Times decoding, and keeps the fastest count. It tries fewer threads only if they are not getting their cores.

    Args:
        fixed: A count to use whatever happens. Without one, torch's own is the most.
    """

    def __init__(
        self,
        fixed: int | None,
        *,
        adapts: bool = True,
        clock: Callable[[], float] = time.perf_counter,
        cpu_clock: Callable[[], float] = time.process_time,
    ) -> None:
        self._fixed = fixed
        self._adapts = adapts and fixed is None
        self._clock, self._cpu_clock = clock, cpu_clock
        self._best: int | None = None
        self._trial: int | None = None
        self._window = _Window()
        self._starved = False
        self._speed = self._measured = self._next_trial = 0.0
        self._gap = TRIAL_GAPS[0]

    @contextmanager
    def step(self, decoding: bool) -> Iterator[list[int]]:
        """Set torch's count for one step, and then put it back. The caller lists the rows that it computes."""
        started, cpu_started, most = self._clock(), self._cpu_clock(), torch.get_num_threads()
        if started - self._measured > FORGOTTEN_AFTER_SECONDS:
            self._best = self._trial = None
        count = self._fixed or min(most, (decoding and self._trial) or self._best or most)
        rows: list[int] = []
        if count != most:
            torch.set_num_threads(count)
        try:
            yield rows
        finally:
            if count != most:
                torch.set_num_threads(most)
        if decoding and self._adapts and most > 1:
            self._measured = self._clock()
            self._window.seconds += self._measured - started
            self._window.cpu_seconds += self._cpu_clock() - cpu_started
            self._window.work += 1 + _ROW_COST * (sum(rows) - 1)
            if self._window.seconds >= WINDOW_SECONDS:
                self._judge(count, most)

    def _judge(self, count: int, most: int) -> None:
        window, self._window = self._window, _Window()
        speed, cores = window.work / window.seconds, window.cpu_seconds / window.seconds
        was_starved, self._starved = self._starved, count > 1 and cores < _STARVED_BELOW * count
        if self._trial:
            won = speed > self._speed * _LEAST_GAIN
            self._best, self._trial = count if won else self._best, None
            self._gap = TRIAL_GAPS[0] if won else min(2 * self._gap, TRIAL_GAPS[1])
            self._next_trial = self._measured + self._gap
        elif self._measured >= self._next_trial and was_starved == self._starved:  # Else the load changed meanwhile.
            self._speed = speed
            if self._starved:
                self._trial = max(1, min(count - 1, round(cores)))
            elif count < most:
                self._trial = min(most, count + max(1, count // 2))
