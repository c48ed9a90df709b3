"""Attachments, from their bytes to the parts of a message."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from PIL import Image

import hub
from benchmarks.growth.cases import Case, Result, Work
from hub.media import read_file
from hub.prompt.passages import PassageIndex
from tests.media.files import long_pdf
from tests.media.office import excel
from tests.real_models import VISION_MODEL


@contextmanager
def text_file(encoding: str, lines: int, folder: Path) -> Iterator[Work]:
    path = folder / "measurements.csv"
    path.write_text("".join(f"{line};Größe geprüft;{line % 40} °C\n" for line in range(lines)), encoding)

    def work() -> Result:
        (document,) = read_file(path)
        return Result(path.stat().st_size, "read" if "Größe" in document.text else "misread")

    yield work


@contextmanager
def thread(height: int, folder: Path) -> Iterator[Work]:
    Image.new("RGB", (1, height), "red").save(path := folder / "thread.png")
    with hub.load(VISION_MODEL) as model:
        model.ask("What is this?", Path(__file__).parents[3] / "tests/samples/clean.png", max_tokens=1)

        def work() -> Result:
            model.ask("What is this?", path, max_tokens=1)
            return Result(path.stat().st_size, "answered")

        yield work


@contextmanager
def long_document(pages: int, folder: Path) -> Iterator[Work]:
    """From the file to the passages for a question."""
    (path := folder / "report.pdf").write_bytes(long_pdf(pages))

    def work() -> Result:
        index = PassageIndex(read_file(path, vision=False))
        best = index.passages[index.search("What is the keeper paid?", 8)[0]]
        return Result(path.stat().st_size, f"page {best.page} found")

    yield work


@contextmanager
def workbook(rows: int, folder: Path) -> Iterator[Work]:
    (path := folder / "ledger.xlsx").write_bytes(excel(Ledger=((row, "Barley", row / 8) for row in range(rows))))
    yield lambda: Result(len(read_file(path)[0].text), "read")


CASES = [
    Case("a question about a PDF", 100, "pages", long_document),
    Case("a workbook", 10_000, "rows", workbook),
    Case("a text file in UTF-8", 25_000, "lines", partial(text_file, "utf-8")),
    Case("a text file in Windows-1252", 25_000, "lines", partial(text_file, "cp1252")),
    Case("a picture one pixel wide", 30_000, "pixels high", thread),
]
