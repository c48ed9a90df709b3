"""The OCR tab: pictures and PDFs in, and each page beside what was read from it."""

import threading
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any, get_args

import gradio as gr

from hub.core.errors import InvalidRequest, LenshubError, TooLarge
from hub.core.messages import Detail
from hub.core.options import Quant
from hub.media import Page, ReadOptions
from hub.ocr.reader import PageReader, Region
from hub.ocr.tasks import TASKS
from hub.service import Service
from hub.ui.controls import ModelPicker, html_view, showing_errors
from hub.ui.identity import identify
from hub.ui.ocr_run import OcrRun
from hub.ui.page_load import PageLoad
from hub.ui.theme import static_text
from hub.ui.views import render

MAX_PAGES = 100

# The region is drawn in the browser alone, and joins the inputs when they are sent.
_WITH_REGION = "(...inputs) => [document.querySelector('#ocr-preview .sheet')?.region ?? null, ...inputs.slice(1)]"


class OcrTab:
    def __init__(self, service: Service, page_load: PageLoad) -> None:
        self._service = service
        with gr.Row(elem_id="ocr-form"):
            with gr.Column(min_width=300):
                files = gr.File(label="Pictures and PDFs", file_count="multiple", height=150, elem_id="ocr-files")
                preview = html_view(elem_id="ocr-preview", js_on_load=static_text("ocr.js"))
            with gr.Column(min_width=300):
                picker = ModelPicker(service, page_load, vision=True)
                with gr.Row():
                    task = gr.Dropdown(_labelled(TASKS), label="Task", filterable=False, min_width=90)
                    detail = gr.Dropdown(_labelled(get_args(Detail)), label="Detail", filterable=False, min_width=90)
                    pages = gr.Textbox(label="Pages", placeholder="All, or 1-3, 7", max_lines=1, min_width=90)
                html_view(render("ocr/hint.html"))
                self._read = gr.Button("Read", variant="primary")
                self._stop = gr.Button("Stop", visible=False)
        self._finished = html_view(elem_id="ocr-finished")
        self._current = html_view(elem_id="ocr-current")
        self._stopping = gr.State()
        region = gr.JSON(visible=False)

        quiet: dict[str, Any] = {"show_progress": "hidden"}
        changes = [files.change, pages.blur, pages.submit]
        gr.on(changes, self._preview, [files, pages], preview, api_name="ocr_preview", **quiet)
        self._read.click(
            self._run,
            [region, files, pages, task, detail, *picker.inputs],
            [self._finished, self._current, self._stopping, self._read, self._stop],
            js=_WITH_REGION,
            api_name="ocr_read",
            **quiet,
        )
        self._stop.click(_stop, self._stopping, api_name="ocr_stop", **quiet)

    def _preview(self, request: gr.Request, files: list[str] | None, page_range: str) -> str:
        if not files:
            return ""
        try:
            pages, problems = self._list_pages(request, files, page_range)
            first = pages[0].read() if pages else None
        except LenshubError as error:
            pages, problems, first = [], [str(error)], None
        return render("ocr/preview.html", first=first, count=len(pages), problems=problems)

    def _run(
        self,
        request: gr.Request,
        region: list[float] | None,
        files: list[str] | None,
        page_range: str,
        task: str,
        detail: Detail,
        model: str | None,
        quant: Quant,
    ) -> Iterator[dict[Any, Any]]:
        with showing_errors():
            pages, problems = self._list_pages(request, files or [], page_range)
            if not pages:
                raise InvalidRequest(problems[0] if problems else "Add a picture or a PDF first.")
            caller, spec = identify(self._service, request), self._service.spec(model or "", quant)
            reader = PageReader(self._service, caller, spec, task, detail, Region(*region) if region else None)
        stopping = threading.Event()
        yield {self._stopping: stopping, **self._buttons(running=True)}
        with closing(OcrRun(reader, pages, stopping.is_set).updates()) as updates:
            for update in updates:
                label = f"Stop (page {update.place})" if update.place else "Stop"
                yield {
                    self._current: update.current,
                    self._finished: gr.skip() if update.finished is None else update.finished,
                    self._stop: gr.update(value=label, visible=True),
                }
        yield self._buttons(running=False)

    def _buttons(self, *, running: bool) -> dict[gr.Button, Any]:
        return {self._read: gr.update(visible=not running), self._stop: gr.update(visible=running)}

    def _list_pages(self, request: gr.Request, files: list[str], page_range: str) -> tuple[list[Page], list[str]]:
        """The pages of the files that can be read, and what is wrong with the others."""
        caller, options = identify(self._service, request), ReadOptions(pages=page_range or "")
        pages, problems = [], []
        for file in files:
            try:
                pages += self._service.list_pages(caller, Path(file), options)
            except InvalidRequest as error:
                problems.append(str(error))
        if len(pages) > MAX_PAGES:
            raise TooLarge(f"That makes {len(pages)} pages, and this tab shows {MAX_PAGES}. Choose a page range.")
        return pages, problems


def _stop(stopping: threading.Event | None) -> None:
    if stopping:
        stopping.set()


def _labelled(values: tuple[str, ...]) -> list[tuple[str, str]]:
    return [(value.capitalize(), value) for value in values]
