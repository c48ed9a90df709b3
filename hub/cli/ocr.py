"""`lenshub ocr`: pictures and PDFs to Markdown, HTML, JSON or CSV."""

from __future__ import annotations

import argparse
from collections.abc import Generator, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, get_args

from hub.cli.flags import (
    Commands,
    add_layout_flag,
    add_load_flags,
    add_model_flag,
    file_or_address,
    plain_text,
    whole_number,
)
from hub.cli.outputs import check_output, write_output
from hub.cli.session import batching_service
from hub.cli.terminal import ProgressLine, printable, remark
from hub.core.errors import InvalidRequest, LenshubError
from hub.core.messages import Detail
from hub.ocr.tasks import MAX_PAGE_TOKENS, TASKS

if TYPE_CHECKING:
    from hub.media import Page
    from hub.ocr.results import PageResult


def add_commands(commands: Commands) -> None:
    description = "Read pictures and PDFs into Markdown, HTML, JSON or CSV."
    parser = commands.add_parser("ocr", help="read pictures and PDFs into Markdown", description=description)
    add = parser.add_argument
    add("files", nargs="+", type=file_or_address, metavar="FILE", help="a picture or a PDF, or its http(s) address")
    add_model_flag(parser)
    add("--task", choices=TASKS, default="text", help="what to read (default: text)")
    add("--prompt", type=plain_text, default="", metavar="TEXT", help="what to ask, in the place of the task's prompt")
    add("--pages", default="", metavar="RANGE", help="pages of each PDF, as 1-3,7 (default: all)")
    add("--detail", choices=get_args(Detail), default="auto", help="what a page may cost (default: auto)")
    add("--text-layer", action="store_true", help="take a PDF page's own text where it is sound, without the model")
    add(
        "-n",
        "--max-tokens",
        type=whole_number(1),
        default=MAX_PAGE_TOKENS,
        metavar="TOKENS",
        help=f"the longest answer for a page (default: {MAX_PAGE_TOKENS})",
    )
    add("-o", "--output", type=Path, metavar="FILE", help="write a .md, .html, .json, or a .csv of the tables alone")
    add_layout_flag(parser)
    add_load_flags(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    """The status is 1 if any file or page failed or was flagged. All that was read is written, also after Ctrl-C."""
    from hub.ocr.files import page_markdown

    if args.output:
        check_output(args.output, args.files)
    pages, refused = _list_pages(args.files, args.pages)
    if not pages:
        return 1
    results: list[PageResult] = []
    try:
        with closing(_read(args, pages)) as finished:
            for result in finished:
                if not args.output:
                    markdown = page_markdown(result, headed=len(pages) > 1)
                    print(printable(f"\n{markdown}" if results else markdown), end="", flush=True)
                results.append(result)
    finally:
        if args.output and any(result.blocks or not result.error for result in results):
            _save(args.output, results, [*refused, *(page.name for page in pages[len(results) :])])
    return int(bool(refused) or any(result.error or result.flagged for result in results))


def _list_pages(files: list[Path | str], page_range: str) -> tuple[list[Page], list[str]]:
    """The pages of the files that can be read, and the names of the others."""
    from hub.media import ReadOptions, list_pages
    from hub.media.addresses import file_name

    options = ReadOptions(pages=page_range)
    pages, refused = [], []
    for file in files:
        try:
            pages += list_pages(file, options=options)
        except InvalidRequest as error:
            remark(f"lenshub: {error}")
            refused.append(file.name if isinstance(file, Path) else file_name(file))
    return pages, refused


def _read(args: argparse.Namespace, pages: list[Page]) -> Generator[PageResult, None, None]:
    from hub.jobs.job import Job
    from hub.ocr.reader import PageReader
    from hub.service import OWNER

    with batching_service(args) as (service, spec), ProgressLine(spec.name) as line:
        asked = {name: getattr(args, name) for name in ("task", "detail", "prompt", "max_tokens", "text_layer")}
        reader, done = PageReader(service, OWNER, spec, **asked), 0
        job = Job([partial(reader.step_without_pixels, page) for page in pages], reader.pages_at_once)
        with closing(job.follow()) as states:
            for state in states:
                for result in state.results[done:]:
                    line.clear()
                    done += 1
                    remark("\n".join([f"[{done}/{len(pages)}] {result.name}", *_problems(result)]))
                    yield result
                if state.current and state.current.progress:
                    line.show(state.current.progress)
        if state.error:
            raise LenshubError(state.error)


def _problems(result: PageResult) -> Iterator[str]:
    for problem in result.remarks:
        yield f"lenshub: {problem}" if problem.startswith(result.name) else f"lenshub: {result.name}: {problem}"


def _save(output: Path, results: list[PageResult], unread: list[str]) -> None:
    from hub.ocr.files import to_csv, to_json, to_markdown
    from hub.ui.ocr_html import to_html

    writers = {".csv": to_csv, ".json": to_json, ".html": to_html, ".htm": to_html}
    write = writers.get(output.suffix.lower(), to_markdown)
    if write is to_csv and not any(result.tables for result in results):
        print(printable(to_markdown(results, unread)), end="")
        raise InvalidRequest(f"No table was found for {output}, so what was read is on stdout.")
    write_output(output, write(results, unread))
