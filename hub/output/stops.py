"""Finding strings in text that arrives in pieces."""

from collections.abc import Iterable, Sequence


def split_undecided(text: str, markers: Iterable[str]) -> tuple[str, str]:
    """`text` in two: what is safe to pass on, and the longest ending that more text could turn into a marker."""
    cut = len(text)
    for marker in markers:
        start = text.find(marker[0], max(0, len(text) - len(marker) + 1), cut)
        while start != -1 and not marker.startswith(text[start:]):
            start = text.find(marker[0], start + 1, cut)
        if start != -1:
            cut = start
    return text[:cut], text[cut:]


class StopFilter:
    """Passes text on up to the first stop string to be completed, and never a part of it. `met` is that one."""

    def __init__(self, stops: Sequence[str]) -> None:
        self._stops = stops
        self._held = ""
        self.met = ""

    def feed(self, text: str) -> str:
        if self.met:
            return ""
        text = self._held + text
        matches = [(start + len(stop), start) for stop in self._stops if (start := text.find(stop)) != -1]
        if matches:
            end, start = min(matches)
            self.met, self._held = text[start:end], ""
            return text[:start]
        safe, self._held = split_undecided(text, self._stops)
        return safe

    def finish(self) -> str:
        """The beginning of a stop string that was never completed."""
        held, self._held = self._held, ""
        return held
