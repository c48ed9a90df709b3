"""The Batch tab's form: the cases, up to four candidates, and what is asked of all."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import gradio as gr

from hub.batch.experiment import DEFAULT_MAX_TOKENS, Candidate, Experiment, read_schema
from hub.core.errors import InvalidRequest
from hub.core.urls import is_address
from hub.service import Service
from hub.ui.controls import ModelPicker, keep_as_draft
from hub.ui.page_load import PageLoad

Values = Mapping[Any, Any]

_DETAILS = (("Auto", "auto"), ("Low", "low"), ("High", "high"))
_METRICS = (
    ("Automatic", ""),
    ("Contains, ignoring case", "contains"),
    ("Exact", "exact"),
    ("Character error rate", "cer"),
    ("JSON, field by field", "json"),
)


class CandidateFields:
    def __init__(self, service: Service, page_load: PageLoad, number: int) -> None:
        self._service, self._number = service, number
        named = list(service.access.named)[number - 1 : number] if number < 3 else []
        with gr.Row(elem_classes="candidate"):
            with gr.Column(scale=5, min_width=300):
                label = f"Candidate {number}"
                self._picker = ModelPicker(service, page_load, label, preset=bool(named), first="".join(named))
            with gr.Column(scale=5, min_width=300), gr.Row():
                self._detail = gr.Dropdown(_DETAILS, value="auto", label="Detail", filterable=False, min_width=120)
                self._prompt = gr.Textbox(label="Its own prompt", max_lines=4, scale=2, min_width=120)
                self._server = gr.Textbox(label="Server", placeholder="http://…", max_lines=1, min_width=110)
        self.inputs = [*self._picker.inputs, self._detail, self._prompt, self._server]

    def read(self, values: Values, prompt: str) -> Candidate | None:
        model, own, server = ((values[one] or "").strip() for one in (self._picker.name, self._prompt, self._server))
        quant, detail = values[self._picker.quant], values[self._detail]
        if not model and (own or server):
            raise InvalidRequest(f"Choose a model for candidate {self._number}.")
        if server and not is_address(server):
            raise InvalidRequest(f"The server of candidate {self._number} must be an http(s) address, or empty.")
        engine = server or self._service.settings.options.engine
        return Candidate(model, quant, detail, own or prompt, engine) if model else None


class BatchForm:
    """Give `inputs` to a listener, and what that gets to `files` and `experiment`."""

    def __init__(self, service: Service, page_load: PageLoad) -> None:
        self._service = service
        with gr.Row():
            label = "Cases: files, a zip, or a table with its files"
            self._files = gr.File(label=label, file_count="multiple", height=150, min_width=300, elem_id="batch-files")
            with gr.Column(min_width=300):
                hint = "Asked about each file, where no table has a prompt for it"
                self._prompt = gr.Textbox(label="Prompt", placeholder=hint, max_lines=6)
                info = "A table (.csv, .xlsx, .jsonl) has the columns file, prompt and expected."
                self._metric = gr.Dropdown(_METRICS, value="", label="Score", info=info, filterable=False)
        self._candidates = [CandidateFields(service, page_load, number) for number in (1, 2)]
        with gr.Accordion("More candidates and settings", open=False):
            self._candidates += [CandidateFields(service, page_load, number) for number in (3, 4)]
            with gr.Row():
                self._system = gr.Textbox(label="System prompt", max_lines=6, scale=3)
                self._schema = gr.Textbox(label="JSON schema", max_lines=6, scale=3)
                self._tokens = gr.Number(DEFAULT_MAX_TOKENS, label="Longest answer", precision=0, min_width=120)
                self._temperature = gr.Number(0, label="Temperature", step=0.1, min_width=120)
        shared = [self._prompt, self._metric, self._system, self._schema, self._tokens, self._temperature]
        typed = [*shared, *(field for candidate in self._candidates for field in candidate.inputs)]
        keep_as_draft("batch", *typed)  # Not the files, which would all be uploaded anew with each visit.
        self.inputs = {self._files, *typed}

    def files(self, values: Values) -> list[Path]:
        if not values[self._files]:
            raise InvalidRequest("Add the cases first: some files, or a table with the files that it names.")
        return list(map(Path, values[self._files]))

    def experiment(self, values: Values) -> Experiment:
        prompt, system, schema = ((values[one] or "").strip() for one in (self._prompt, self._system, self._schema))
        return Experiment(
            candidates=tuple(filter(None, (candidate.read(values, prompt) for candidate in self._candidates))),
            metric=values[self._metric] or None,
            system=system,
            max_tokens=values[self._tokens] or DEFAULT_MAX_TOKENS,
            temperature=values[self._temperature] or 0,
            schema=read_schema(schema) if schema else None,
            options=self._service.settings.options,
        )
