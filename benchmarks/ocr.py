"""How well and how fast real models read a dozen typeset pages, beside stock transformers: `make bench-ocr`."""

import argparse
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial

import torch
from PIL.Image import Image as Pixels
from rapidfuzz.distance import Levenshtein
from transformers import AutoModelForImageTextToText, AutoProcessor

from benchmarks.compare import describe_machine
from benchmarks.files import downloaded
from hub.core.generators import drain
from hub.core.options import LoadOptions
from hub.core.settings import Settings
from hub.engine.scheduler import Scheduler
from hub.jobs.job import Job
from hub.kernels.compiler import compiler
from hub.media import Page
from hub.models.libraries import silence_libraries
from hub.models.machine import host_memory
from hub.ocr.reader import PageReader
from hub.ocr.results import PageResult
from hub.ocr.tasks import prompt_for
from hub.service import OWNER, Service
from tests.real_models import DOCUMENT_MODEL
from tests.typeset import Sheet, scans, sheets

MODELS = (DOCUMENT_MODEL, "docling-project/SmolDocling-256M-preview")
MAX_TOKENS = 1200
"""Above what any of the pages needs, and a bound on a model that loops."""


@dataclass(frozen=True)
class Score:
    """Wrong characters of the prose, and cells that are right and in their place."""

    errors: int
    characters: int
    right_cells: int
    cells: int

    @classmethod
    def of(cls, sheet: Sheet, result: PageResult) -> "Score":
        elements = (element.unmarked for element in result.marked_elements if element.kind not in ("table", "formula"))
        words = " ".join(" ".join(element.text for element in elements).split())
        wanted, got = _cells(sheet.tables), _cells([table.texts for table in result.tables])
        errors = min(Levenshtein.distance(sheet.words, words), len(sheet.words))
        return cls(errors, len(sheet.words), len(wanted & got), len(wanted))

    def __add__(self, other: "Score") -> "Score":
        return Score(*(mine + theirs for mine, theirs in zip(vars(self).values(), vars(other).values(), strict=True)))

    def __str__(self) -> str:
        return f"{self.errors / self.characters:.1%} | {f'{self.right_cells} of {self.cells}' if self.cells else ''}"


def _cells(tables: Sequence[list[list[str]]]) -> set[tuple[int, int, int, str]]:
    return {
        (t, r, c, text) for t, rows in enumerate(tables) for r, row in enumerate(rows) for c, text in enumerate(row)
    }


def ours(reader: PageReader, pictures: Sequence[Pixels]) -> tuple[Sequence[PageResult], float]:
    steps = [partial(reader.step, Page("page", picture.copy)) for picture in pictures]
    started = time.perf_counter()
    *_, state = Job(steps, reader.pages_at_once).follow()
    return state.results, time.perf_counter() - started


def stock(model: str, prompt: str, pictures: Sequence[Pixels], dtype: torch.dtype) -> tuple[list[PageResult], float]:
    network = AutoModelForImageTextToText.from_pretrained(downloaded(model), dtype=dtype)
    processor = AutoProcessor.from_pretrained(downloaded(model))
    options = {"add_generation_prompt": True, "tokenize": True, "return_dict": True, "return_tensors": "pt"}
    started, results = time.perf_counter(), []
    for picture in pictures:
        chat = [{"role": "user", "content": [{"type": "image", "image": picture}, {"type": "text", "text": prompt}]}]
        inputs = processor.apply_chat_template(chat, **options)
        ids = network.generate(**inputs, max_new_tokens=MAX_TOKENS, do_sample=False, use_cache=True)
        text = processor.decode(ids[0, inputs["input_ids"].shape[1] : -1])
        results.append(PageResult("page", "text", answer=text.strip()))
    return results, time.perf_counter() - started


def accuracy(reader: PageReader, prompt: str, only: str = "") -> Iterator[str]:
    """Stock runs in float32, its best."""
    pages = [sheet for sheet in sheets() if re.search(only, sheet.name)]
    pictures = scans(pages)
    theirs = partial(stock, reader.spec.name, prompt, pictures, torch.float32)
    sides = [ours(reader, pictures), reader.service.runner.call(theirs)]
    scores = [list(map(Score.of, pages, results)) for results, _ in sides]
    yield "| page | CER | cells | stock's CER | stock's cells |\n| --- | --- | --- | --- | --- |"
    yield from (f"| {sheet.name} | {mine} | {other} |" for sheet, mine, other in zip(pages, *scores, strict=True))
    yield f"| all | {' | '.join(str(sum(side[1:], side[0])) for side in scores)} |"
    yield f"\nAll pages: {sides[0][1]:.0f} s, and stock in float32 {sides[1][1]:.0f} s."


def speed(reader: PageReader, prompt: str) -> Iterator[str]:
    warm_up, dense = scans(sheets()[:2])
    ours(replace(reader, detail="low", max_tokens=4), [warm_up])
    (mine,), seconds = ours(reader, [dense])
    (other,), theirs = reader.service.runner.call(partial(stock, reader.spec.name, prompt, [dense], torch.bfloat16))
    same = "the same" if mine.blocks == other.blocks else "another"
    yield f"A dense page: {seconds:.1f} s, and stock in bf16 {theirs:.1f} s ({theirs / seconds:.2f}x), {same} text."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-m", "--model", action="append", help=f"repeatable (default: {', '.join(MODELS)})")
    parser.add_argument("--only", choices=("speed", "accuracy"))
    parser.add_argument("-k", default="", metavar="PATTERN", help="only the pages whose names match")
    args = parser.parse_args()
    parts = {"speed": speed, "accuracy": partial(accuracy, only=args.k)}
    silence_libraries()
    compiler().done.wait()
    settings = Settings(options=LoadOptions(device="cpu", cache_bytes=0))
    with closing(Service(settings, Scheduler(settings.queue.active, host_memory().free // 2))) as service:
        print(service.runner.call(describe_machine))
        for model in args.model or MODELS:
            reader = PageReader(service, OWNER, service.spec(model), max_tokens=MAX_TOKENS)
            drain(reader.prepare())
            prompt = prompt_for("text", service.catalog.info(OWNER, reader.spec))
            print(f"\n## {model}\n")
            for name in [args.only] if args.only else parts:
                print(*parts[name](reader, prompt), sep="\n", flush=True)


if __name__ == "__main__":
    main()
