"""Each answer as a .txt beside its picture, where training tools look for a caption."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from hub.batch.cases import Case
from hub.batch.experiment import Experiment
from hub.batch.rows import ResultRow
from hub.core.errors import InvalidRequest
from hub.core.units import counted
from hub.media.texts import VISUAL_SUFFIXES


def is_visual(file: Path | str) -> bool:
    return isinstance(file, Path) and file.suffix.lower() in VISUAL_SUFFIXES


class Captions:
    """`failures` are by file."""

    def __init__(self, cases: Sequence[Case], experiment: Experiment, *, overwrite: bool) -> None:
        if len(experiment.candidates) > 1:
            raise InvalidRequest("A picture has one caption, so --captions takes one model, prompt and precision.")
        self.failures: dict[Path, str] = {}
        self._cases, self._overwrite = cases, overwrite
        self._owners: dict[Path, int] = {}
        self._written: set[int] = set()
        self._kept: set[Path] = set()
        self._without: dict[int, str] = {}

    def write(self, row: ResultRow) -> None:
        """It can be given a row twice."""
        files = self._cases[row.case - 1].files
        if row.error or row.case in self._written:
            return
        if len(files) != 1 or not is_visual(files[0]) or not row.answer:
            self._without[row.case] = "is not of one picture or clip" if row.answer else "has an empty answer"
            return
        file, text = Path(files[0]).with_suffix(".txt"), f"{row.answer}\n".encode()
        if self._owners.setdefault(file, row.case) != row.case:
            self._without[row.case] = f"would share {file.name} with case {self._owners[file]}"
            return
        try:
            if file.exists() and not self._overwrite and file.read_bytes() != text:
                self._kept.add(file)
            else:
                file.write_bytes(text)
                self._written.add(row.case)
        except OSError as error:
            self.failures[file] = f"{file} cannot be written: {error.strerror}."

    def remarks(self) -> Iterator[str]:
        yield f"{counted(len(self._written), 'caption')} written."
        if self._kept:
            kept = counted(len(self._kept), "caption")
            yield f"{kept} that existed, such as {min(self._kept)}, kept. --overwrite replaces them."
        yield from (f"Case {number} {why}, so it has no caption." for number, why in sorted(self._without.items()))
        yield from self.failures.values()
