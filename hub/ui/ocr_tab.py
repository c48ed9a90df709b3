"""The OCR tab: pictures and PDFs in, and each page beside what was read from it."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args

import gradio as gr

from hub.core.errors import InvalidRequest, LenshubError, TooLarge
from hub.core.messages import Detail
from hub.core.options import Quant
from hub.media import Page, ReadOptions
from hub.ocr.files import unread_note
from hub.ocr.reader import PageReader
from hub.ocr.region import Region
from hub.ocr.tasks import TASKS
from hub.service import Service
from hub.ui.controls import ModelPicker, follow_demo, html_view, keep_as_draft, showing_errors
from hub.ui.identity import identify
from hub.ui.ocr_html import html_head
from hub.ui.ocr_pages import FollowingPages, ShownPage, news, ocr_job
from hub.ui.page_load import PageLoad
from hub.ui.tab_jobs import STARTING, TabJobs
from hub.ui.theme import static_text
from hub.ui.views import render

MAX_PAGES = 100

# The region is drawn in the browser alone, and joins the inputs when they are sent.
_WITH_REGION = "(...inputs) => [document.querySelector('#ocr-preview .sheet')?.region ?? null, ...inputs.slice(1)]"


class OcrTab:
    def __init__(self, service: Service, page_load: PageLoad) -> None:
        self._service = service
        self._jobs: TabJobs[ShownPage] = TabJobs(service, "Choose the other pages, and read again.")
        with gr.Row(elem_id="ocr-form"):
            with gr.Column(min_width=300):
                files = gr.File(label="Pictures and PDFs", file_count="multiple", height=150, elem_id="ocr-files")
                preview = html_view(elem_id="ocr-preview", js_on_load=static_text("ocr.js"))
            with gr.Column(min_width=300):
                picker = ModelPicker(service, page_load, vision=True, first=service.settings.ocr_model)
                with gr.Row():
                    task = gr.Dropdown(_labelled(TASKS), label="Task", filterable=False, min_width=90)
                    detail = gr.Dropdown(_labelled(get_args(Detail)), label="Detail", filterable=False, min_width=90)
                    pages = gr.Textbox(label="Pages", placeholder="All, or 1-3, 7", max_lines=1, min_width=90)
                layer = gr.Checkbox(label="Take a PDF's own text where it has any: instant, but without tables")
                read = gr.Button("Read", variant="primary", elem_id="ocr-read")
        results = html_view(
            {},
            html_template=render("ocr/results.html"),
            js_on_load=static_text("jobs.js", "ocr-results.js"),
            server_functions=[self._jobs.follower(FollowingPages, news)],
        )
        follow_demo(service, page_load, "detail", detail)
        keep_as_draft("ocr", files, pages, task, detail, *picker.inputs, layer)
        region = gr.JSON(visible=False)

        quiet: dict[str, Any] = {"show_progress": "hidden"}
        changes = [files.change, pages.blur, pages.submit]
        gr.on(changes, self._preview, [files, pages], preview, api_name="ocr_preview", **quiet)
        inputs = [region, files, pages, task, detail, *picker.inputs, layer]
        read.click(self._start, inputs, results, js=_WITH_REGION, api_name="ocr_read", **STARTING)
        results.resume(self._jobs.resume, None, results, api_name="ocr_resume", **STARTING)

    def _preview(self, request: gr.Request, files: list[str] | None, page_range: str) -> str:
        if not files:
            return ""
        try:
            pages, problems = self._list_pages(request, files, page_range)
            first = pages[0].read() if pages else None
        except LenshubError as error:
            pages, problems, first = [], [str(error)], None
        return render("ocr/preview.html", first=first, count=len(pages), problems=problems)

    def _start(
        self,
        request: gr.Request,
        region: list[float] | None,
        files: list[str] | None,
        page_range: str,
        task: str,
        detail: Detail,
        model: str | None,
        quant: Quant,
        text_layer: bool,
    ) -> Iterator[dict[str, Any]]:
        with showing_errors():
            pages, problems = self._list_pages(request, files or [], page_range)
            if not pages:
                raise InvalidRequest(problems[0] if problems else "Add a picture or a PDF first.")
            caller, spec = identify(self._service, request), self._service.spec(model or "", quant)
            cropped = Region(*region) if region else None
            reader = PageReader(self._service, caller, spec, task, detail, cropped, text_layer=text_layer)
            self._service.access.resolve(caller, spec)
        stem = Path(pages[0].name).stem
        yield from self._jobs.start(
            caller, ocr_job(reader, pages), {"total": len(pages), "stem": stem, **_frames(stem, problems)}
        )

    def _list_pages(self, request: gr.Request, files: list[str], page_range: str) -> tuple[list[Page], list[str]]:
        """The pages of the files that can be read, and what is wrong with the others."""
        caller, options = identify(self._service, request), ReadOptions(pages=page_range or "")
        pages, problems = [], []
        for file in files:
            try:
                pages += self._service.files.list_pages(caller, Path(file), options)
            except InvalidRequest as error:
                problems.append(str(error))
        if len(pages) > MAX_PAGES:
            raise TooLarge(f"That makes {len(pages)} pages, and this tab shows {MAX_PAGES}. Choose a page range.")
        return pages, problems


def _frames(title: str, problems: list[str]) -> dict[str, Any]:
    """What the downloads begin and end with."""
    names = [problem.rstrip(".") for problem in problems]
    skipped = {"skipped": unread_note(names), "skipped_html": render("ocr/unread.html", names=names)}
    return {"head": html_head(title), "problems": names, **(skipped if names else {})}


def _labelled(values: tuple[str, ...]) -> list[tuple[str, str]]:
    return [(value.capitalize(), value) for value in values]
