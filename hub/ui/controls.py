"""The components and conventions that every tab shares."""

from __future__ import annotations

import html
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import gradio as gr

from hub.core.errors import LenshubError
from hub.core.settings import Settings
from hub.demos.writing import settings_table
from hub.models.catalog import SUGGESTIONS
from hub.service import Caller, Service
from hub.service.locks import all_locked
from hub.ui.page_load import PageLoad
from hub.ui.theme import static_text

# "Full" is 16 or 32 bits, as the hardware and --dtype have it.
QUANTS = (("Full", "none"), ("8-bit", "8bit"), ("4-bit", "4bit"))


def html_view(value: Any = "", *, js_on_load: str | None = None, **options: Any) -> gr.HTML:
    """A place for HTML from `hub.ui.views`, without gradio's padding and prose styles."""
    return gr.HTML(value, js_on_load=js_on_load, apply_default_css=False, elem_classes="view", **options)


def keep_as_draft(tab: str, *components: Any) -> None:
    """Have the browser keep these values and files across a reload. Call it inside the tab."""
    draft = f'document.querySelector("#{tab}-tab").draft'
    start = f'element.closest("#{tab}-tab").draft = new FormDraft("{tab}"); trigger("restore");'
    keeper = gr.HTML(js_on_load=static_text("form-draft.js") + start, elem_classes="unseen")
    keeper.restore(
        None,
        list(components),
        list(components),
        js=f"(...values) => {draft}.restore(values.slice(0, {len(components)}))",
    )
    changes = [component.change for component in components]
    gr.on(changes, None, list(components), js=f"(...values) => {{ {draft}?.keep(values.slice(0, {len(components)})) }}")


@contextmanager
def showing_errors() -> Iterator[None]:
    """Show an expected failure as a toast. The handler's outputs, and so the user's input, stay as they are."""
    try:
        yield
    except LenshubError as error:
        # A toast is HTML, and a message may quote a file's name.
        raise gr.Error(html.escape(str(error)), print_exception=False) from error


def follow_demo(service: Service, page_load: PageLoad, name: str, control: Any) -> None:
    """Start a control at the demo's value for the setting `name`, and disable it if that is locked."""
    usual = control.value

    def value(demo: Settings) -> Any:
        return {"system_prompt": demo.system_prompt, **settings_table(demo.defaults)}.get(name, usual)

    def properties(caller: Caller) -> dict[str, Any]:
        demo = service.demo.shown_to(caller)
        free = name not in all_locked(demo)
        return {"interactive": free} | ({} if free and demo is service.settings else {"value": value(demo)})

    control.value = value(service.settings)
    page_load.update(control, properties)


class ModelPicker:
    """A model and its quantization. The owner gets suggestions and may type any name; a visitor gets the named models.

    Give `inputs` to a listener, and the two values to `service.spec`. The service decides who may use what.
    Without `precision` there is only the name, and without `preset` that starts empty. Otherwise it starts as
    `first`, or the first named model.
    """

    def __init__(
        self,
        service: Service,
        page_load: PageLoad,
        label: str = "Model",
        *,
        vision: bool = False,
        compact: bool = False,
        precision: bool = True,
        preset: bool = True,
        first: str = "",
    ) -> None:
        self._service = service
        local = not service.settings.options.is_remote
        self._suggested = [entry.name for entry in SUGGESTIONS if local and not (vision and entry.kind == "text")]
        shown = (first or next(iter(service.access.named), None)) if preset else None
        looks = {"interactive": True, "show_label": not compact, "container": not compact}
        with gr.Row(elem_classes="model-picker"):
            self.name = gr.Dropdown(value=shown, label=label, allow_custom_value=True, scale=3, min_width=0, **looks)
            quant = service.settings.options.quant
            self.quant = gr.Dropdown(
                QUANTS,
                value=quant,
                label="Precision",
                filterable=False,
                visible=local and precision,
                min_width=130,
                **looks,
            )
        self.inputs = [self.name, self.quant]
        page_load.update(self.name, self._offer)
        page_load.update(self.quant, lambda caller: {"interactive": caller.owner})

    def _offer(self, caller: Caller) -> dict[str, Any]:
        """A preview has models of its own, which take the places of the app's."""
        choices = self._choices(caller)
        if not (self._service.demo.is_preview(caller) and self.name.value):
            return {"choices": choices}
        named = list(self._service.access.named)
        place = named.index(self.name.value) if self.name.value in named else 0
        return {"choices": choices, "value": choices[min(place, len(choices) - 1)]}

    def _choices(self, caller: Caller) -> list[str]:
        known = [status.spec.name for status in self._service.catalog.models(caller)]
        return list(dict.fromkeys(known + self._suggested if caller.owner else known))
