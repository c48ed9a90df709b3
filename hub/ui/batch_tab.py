"""The Batch tab: cases against candidates, as a grid that fills while they run."""

from pathlib import Path
from typing import Literal

import gradio as gr
from pydantic import NonNegativeInt

from hub.batch.as_chat import save_as_chat
from hub.batch.results import Filter
from hub.batch.rows import RowFile
from hub.batch.saved_runs import OpenRun, RunRecord, SavedRuns
from hub.batch.summary import summarize
from hub.core.errors import InvalidRequest, LenshubError
from hub.core.units import counted
from hub.service import Caller, Service
from hub.ui.batch_form import BatchForm, Values
from hub.ui.batch_html import BatchViews
from hub.ui.controls import html_view, showing_errors
from hub.ui.identity import identify
from hub.ui.page_load import PageLoad
from hub.ui.tab_jobs import STARTING, Following, Json, server_function
from hub.ui.theme import static_text
from hub.ui.views import render
from hub.ui.wording import describe_progress


class FollowingGrid(Following):
    """`drawn` stands for what the browser shows. While a run goes on, it `wants` that anew only now and then."""

    which: Filter = "all"
    page: NonNegativeInt = 0
    drawn: str = ""
    wants: bool = True


class RunAction(Following):
    do: Literal["list", "resume", "delete", "mark", "chat", "html", "csv", "jsonl"]
    number: NonNegativeInt = 0
    candidate: NonNegativeInt = 0
    mark: str = ""


class BatchTab:
    def __init__(self, service: Service, page_load: PageLoad) -> None:
        self._service, self._runs, self._views = service, SavedRuns(service), BatchViews()
        self._form = BatchForm(service, page_load)
        start = gr.Button("Run", variant="primary", elem_id="batch-run")
        results = html_view(
            {},
            html_template=render("batch/tab.html"),
            js_on_load=static_text("jobs.js", "batch.js"),
            server_functions=[
                server_function(service, FollowingGrid, self.follow),
                server_function(service, RunAction, self.act),
            ],
        )
        start.click(self._start, self._form.inputs, results, api_name="batch_run", **STARTING)

    def follow(self, caller: Caller, browser: FollowingGrid) -> Json:
        try:
            run = self._runs.open(caller, browser.job)
        except LenshubError as error:
            return {"error": str(error)}
        if browser.stop:
            run.job.stop()
        state = run.job.look()
        news: Json = {"running": state.running, "error": state.error, "title": run.record.title}
        if state.running and (progress := state.current):
            doing = describe_progress(progress.loading) if progress.loading else progress
            news["doing"] = f"{progress.label}: {doing}"
        drawn = f"{run.job.id} {run.results.version} {browser.which} {browser.page}"
        if drawn != browser.drawn and (browser.wants or not state.running):
            summary = summarize(run.results)
            news |= {
                "drawn": drawn,
                "missing": summary.missing,
                "failed": summary.failed,
                "summary": self._views.summary(run.results, summary, [*run.remarks, *run.runner.notices]),
                "grid": self._views.page(run.results, browser.which, browser.page),
            }
        return news

    def act(self, caller: Caller, action: RunAction) -> Json:
        try:
            if action.do == "delete":
                self._runs.delete(caller, action.job)
            if action.do in ("list", "delete"):
                return {"runs": [_listed(record) for record in self._runs.records(caller)]}
            return self._act_on(caller, self._runs.open(caller, action.job), action)
        except LenshubError as error:
            return {"error": str(error)}

    def _act_on(self, caller: Caller, run: OpenRun, action: RunAction) -> Json:
        results = run.results
        if action.number >= len(results.cases) or action.candidate >= len(results.labels):
            raise InvalidRequest("This run has no such answer. Reload the page.")
        match action.do:
            case "resume":
                self._runs.start(caller, action.job)
            case "mark":
                results.mark(action.number, action.candidate, action.mark)
            case "chat":
                return {"chat": save_as_chat(self._service, caller, results, action.number, action.candidate).id}
            case "html":
                return {"file": "report.html", "text": self._views.report(run.record.title, results, run.remarks)}
            case kind:
                file = RowFile(Path(f"results.{kind}"), results.experiment.fields)
                return {"file": file.path.name, "text": "".join(file.lines(results.rows()))}
        return {}

    def _start(self, values: Values, request: gr.Request) -> Json:
        caller = identify(self._service, request)
        with showing_errors():
            run = self._runs.create(caller, self._form.files(values), self._form.experiment(values))
        return {"id": run.record.id}


def _listed(record: RunRecord) -> Json:
    facts = f"{record.title} · {counted(record.cases, 'case')} · {' against '.join(record.experiment.labels)}"
    return {"id": record.id, "created": record.created, "facts": facts}
