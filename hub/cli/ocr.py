"""`lenshub ocr`: pictures and PDFs to Markdown."""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, get_args

from hub.cli.flags import Commands, add_load_flags, add_model_flag
from hub.cli.session import loaded_model
from hub.cli.terminal import ProgressLine, printable, remark
from hub.core.errors import InvalidRequest
from hub.core.messages import Detail
from hub.ocr.tasks import TASKS

if TYPE_CHECKING:
    from hub.media import Page
    from hub.ocr.results import PageResult


def add_commands(commands: Commands) -> None:
    description = "Read pictures and PDFs into Markdown, page by page."
    parser = commands.add_parser("ocr", help="read pictures and PDFs into Markdown", description=description)
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE", help="a picture or a PDF")
    add_model_flag(parser)
    parser.add_argument("--task", choices=TASKS, default="text", help="what to read (default: text)")
    parser.add_argument("--pages", default="", metavar="RANGE", help="pages of each PDF, as 1-3,7 (default: all)")
    parser.add_argument(
        "--detail", choices=get_args(Detail), default="auto", help="what a page may cost (default: auto)"
    )
    parser.add_argument(
        "-o", "--output", type=Path, metavar="FILE", help="write here instead of stdout; a .csv gets the tables alone"
    )
    add_load_flags(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    """The status is 1 if any file or page failed. The others are written all the same, also after Ctrl-C."""
    if args.output:
        _check_output(args.output, args.files)
    pages, refused = _list_pages(args.files, args.pages)
    results: list[PageResult] = []
    try:
        for result in _read(args, pages) if pages else ():
            if not args.output:
                markdown = result.to_markdown(headed=len(pages) > 1)
                print(printable(f"\n{markdown}" if results else markdown), end="", flush=True)
            results.append(result)
    finally:
        if args.output and any(result.answer or not result.error for result in results):
            _save(args.output, results, [*refused, *(page.name for page in pages[len(results) :])])
    return int(bool(refused) or any(result.error for result in results))


def _check_output(output: Path, files: list[Path]) -> None:
    if output.is_dir() or not output.parent.is_dir():
        raise InvalidRequest(f"{output} cannot be written. Name a file in a folder that exists.")
    if output.exists() and any(file.exists() and output.samefile(file) for file in files):
        raise InvalidRequest(f"{output} is one of the files to read. Name another for the output.")


def _list_pages(files: list[Path], page_range: str) -> tuple[list[Page], list[str]]:
    """The pages of the files that can be read, and the names of the others."""
    from hub.media import ReadOptions, list_pages

    options = ReadOptions(pages=page_range)
    pages, refused = [], []
    for file in files:
        try:
            pages += list_pages(file, options=options)
        except InvalidRequest as error:
            remark(f"lenshub: {error}")
            refused.append(file.name)
    return pages, refused


def _read(args: argparse.Namespace, pages: list[Page]) -> Iterator[PageResult]:
    from hub.ocr.reader import PageReader
    from hub.service import OWNER

    with loaded_model(args) as (service, spec):
        reader = PageReader(service, OWNER, spec, args.task, args.detail)
        ProgressLine(spec.name).follow(reader.prepare())
        for number, page in enumerate(pages, 1):
            remark(f"[{number}/{len(pages)}] {page.name}")
            with ProgressLine() as line, closing(reader.read(page)) as growing:
                for result in growing:
                    if result.progress:
                        line.show(result.progress)
            for problem in filter(None, (*result.notices, result.error)):
                remark(f"lenshub: {problem}" if problem.startswith(page.name) else f"lenshub: {page.name}: {problem}")
            yield replace(result, pixels=None)


def _save(output: Path, results: list[PageResult], unread: list[str]) -> None:
    from hub.ocr.results import csv_file, to_markdown

    markdown = to_markdown(results, unread)
    tables = [table for result in results for table in result.tables]
    as_csv = output.suffix.lower() == ".csv"
    if as_csv and not tables:
        problem = f"No table was found for {output}"
    else:
        try:
            output.write_bytes(csv_file(tables) if as_csv else markdown.encode())
            return
        except OSError as error:
            problem = f"{output} cannot be written ({error.strerror})"
    print(printable(markdown), end="")
    raise InvalidRequest(f"{problem}, so what was read is on stdout.")
