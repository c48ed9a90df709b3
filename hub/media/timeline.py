"""Which frames of a clip are sampled. Times are seconds from its first frame."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass

from hub.core.errors import MediaError
from hub.core.units import format_clock
from hub.media.options import ReadOptions

_COARSE_SECONDS = 8.0


@dataclass(frozen=True)
class Timeline:
    """When each frame appears, in rising order. `keyframes` are the times of those that decode alone."""

    times: Sequence[float]
    duration: float
    keyframes: Sequence[float] = ()

    def sample(self, name: str, options: ReadOptions) -> list[int]:
        """Indices of the frames on show in the middle of `options.frames` equal spans of the time range.

        A frame that is on show in several spans is taken once.
        """
        start, end = options.start, min(self.duration, options.end or self.duration)
        if start >= self.duration:
            raise MediaError(
                f"{name} ends at {format_clock(self.duration)}, before the time range starts "
                f"({format_clock(start)}). Choose an earlier start."
            )
        in_range = range(self._on_show(start), bisect_left(self.times, end))
        if len(in_range) <= options.frames:
            return list(in_range)
        span = (end - start) / options.frames
        moments = (self._cheapest(start + (index + 0.5) * span, span) for index in range(options.frames))
        return sorted({self._on_show(moment) for moment in moments})

    def _on_show(self, moment: float) -> int:
        return bisect_right(self.times, moment) - 1

    def _cheapest(self, moment: float, span: float) -> float:
        """Where samples lie far apart, a keyframe nearby is as good, and spares decoding hundreds of frames."""
        if span < _COARSE_SECONDS or not self.keyframes:
            return moment
        after = bisect_left(self.keyframes, moment)
        nearest = min(self.keyframes[max(0, after - 1) : after + 1], key=lambda time: abs(time - moment))
        return nearest if abs(nearest - moment) <= span / 4 else moment
