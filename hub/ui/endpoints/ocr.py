"""`/ocr`: what `lenshub ocr` writes, page by page."""

from collections.abc import Sequence
from contextlib import closing
from functools import partial
from typing import Literal

from hub.core.errors import InvalidRequest, LenshubError, TooLarge
from hub.core.messages import Detail
from hub.jobs.job import Job, JobState
from hub.media import Page, ReadOptions
from hub.ocr.files import page_markdown, to_csv, to_json, to_markdown
from hub.ocr.reader import PageReader
from hub.ocr.results import PageResult
from hub.ui.endpoints.call import EndpointCall, Texts
from hub.ui.endpoints.files import GivenFile, listed, origin_of
from hub.ui.ocr_html import to_html
from hub.ui.ocr_tab import MAX_PAGES

_WRITERS = {"markdown": to_markdown, "html": to_html, "json": to_json, "csv": to_csv}


def ocr(
    call: EndpointCall,
    files: list[GivenFile] | GivenFile,
    task: Literal["text", "table", "formula", "chart", "spotting", "seal"] = "text",
    pages: str | None = None,
    format: Literal["markdown", "html", "json", "csv"] = "markdown",
    model: str | None = None,
    detail: Detail | None = None,
    text_layer: bool = False,
) -> Texts:
    """Read the text, tables or formulas in pictures and PDFs. {files}

    Args:
        files: Pictures and PDFs: uploads, or data URLs such as data:application/pdf;base64,...
        task: What to read. Spotting also says where each line is, in the JSON.
        pages: The pages of each PDF, such as 1-3,7. The default is all.
        format: CSV holds only the tables.
        model: One of {models}.
        detail: How finely pages are read.
        text_layer: Take a PDF's own text where it has any: instant, but without tables.

    Returns:
        what was read, with a note on any page that failed or was cut off
    """
    service, spec = call.service, call.model(model, call.service.settings.ocr_model)
    listing = _list_pages(call, listed(files), ReadOptions(pages=pages or ""))
    reader = PageReader(service, call.caller, spec, task, detail or "auto", text_layer=text_layer)
    job = Job([partial(reader.step_without_pixels, page) for page in listing], reader.pages_at_once)

    done: list[str] = []
    show = partial(page_markdown, headed=len(listing) > 1)
    with call.patience.preparing(call.caller), closing(job.follow()) as states:
        for state in states:
            if format == "markdown":  # Half of any other would not parse.
                done += map(show, state.results[len(done) :])
            growing = [show(state.current)] if format == "markdown" and state.current and state.current.blocks else []
            yield "\n".join(done + growing)
    yield _written(call, state, listing, format)


def _list_pages(call: EndpointCall, files: list[GivenFile], options: ReadOptions) -> list[Page]:
    call.service.limits.check_files(call.caller, len(files))
    pages: list[Page] = []
    for file in files:
        origin, name = origin_of(file)
        pages += call.service.files.list_pages(call.caller, origin, options, name)
    if not pages:
        raise InvalidRequest("There is nothing to read. Give a picture or a PDF.")
    if len(pages) > MAX_PAGES:
        raise TooLarge(f"That makes {len(pages)} pages, and one call reads {MAX_PAGES}. Choose a page range.")
    return pages


def _written(call: EndpointCall, state: JobState[PageResult], pages: Sequence[Page], format: str) -> str:
    """Whatever was read is returned. Only a call that read nothing fails."""
    if not any(result.blocks or not result.error for result in state.results):
        raise LenshubError(state.error or state.results[0].error)
    if state.error:
        call.notices.append(state.error)
    return _WRITERS[format](state.results, [page.name for page in pages[len(state.results) :]])
