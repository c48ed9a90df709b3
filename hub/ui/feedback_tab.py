"""The owner's Feedback tab: what the ratings and votes come to, each of them in full, and their download."""

import io
import secrets
import shutil
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from types import MappingProxyType
from typing import Any

import gradio as gr
from markupsafe import Markup
from PIL import Image

from hub.chats.feedback.entries import Entry
from hub.chats.feedback.store import EntrySummary
from hub.chats.feedback.tally import tally_ratings, tally_votes
from hub.core.errors import StorageError
from hub.core.units import counted
from hub.service import Caller, Service
from hub.ui import compat
from hub.ui.controls import html_view, showing_errors
from hub.ui.identity import identify
from hub.ui.page_load import PageLoad
from hub.ui.payloads import sent_text
from hub.ui.pictures import picture_uri, upload_address
from hub.ui.theme import static_text
from hub.ui.views import render

PAGE_ENTRIES = 20
FILTERS: Mapping[str, Callable[[EntrySummary], bool]] = MappingProxyType(
    {
        "All": lambda _: True,
        "Good": lambda summary: summary.verdict == "good",
        "Bad": lambda summary: summary.verdict == "bad",
        "With a comment": lambda summary: summary.commented,
        "Votes": lambda summary: bool(summary.second),
    }
)


class FeedbackTab:
    def __init__(self, service: Service, _page_load: PageLoad) -> None:
        self._service = service
        self._feedback = service.feedback
        self._packed: Path | None = None
        overview = html_view()
        # Its value is the address of the zip that was last asked for.
        controls = html_view(html_template=" ", js_on_load=static_text("download.js", "feedback.js"))
        quiet: dict[str, Any] = {"show_progress": "hidden"}
        controls.list_feedback(self._list, None, overview, api_name="feedback_list", trigger_mode="multiple", **quiet)
        controls.erase_feedback(
            self._erase, None, overview, api_name="feedback_erase", trigger_mode="multiple", **quiet
        )
        controls.pack_feedback(self._pack, None, controls, api_name="feedback_pack", **quiet)

    def _list(self, event: gr.EventData, request: gr.Request) -> Markup:
        with showing_errors():
            return self._overview(identify(self._service, request), event)

    def _erase(self, event: gr.EventData, request: gr.Request) -> Markup:
        with showing_errors():
            self._feedback.remove(identify(self._service, request), sent_text(event, "id"))
        return self._list(event, request)

    def _pack(self, request: gr.Request) -> str:
        """Among the uploads, which gradio serves, under a name that cannot be guessed. Only the latest is kept."""
        target = compat.upload_folder() / secrets.token_hex(16) / "feedback.zip"
        with showing_errors():
            lost = self._feedback.write_zip(identify(self._service, request), target)
        earlier, self._packed = self._packed, target
        if earlier:
            shutil.rmtree(earlier.parent, ignore_errors=True)  # It may have expired.
        if lost:
            gr.Warning(f"The download lacks {counted(len(lost), 'file')} that the dataset no longer has.")
        return upload_address(target)

    def _overview(self, caller: Caller, event: gr.EventData) -> Markup:
        everything = self._feedback.everyones(caller)
        shown, place = sent_text(event, "shown"), sent_text(event, "first")
        shown = shown if shown in FILTERS else "All"
        matching = list(filter(FILTERS[shown], everything))
        last_page = max(0, len(matching) - 1) // PAGE_ENTRIES * PAGE_ENTRIES
        first = min(last_page, int(place) if place.isdecimal() and len(place) < 10 else 0)
        entries = self._feedback.entries(caller, (summary.id for summary in matching[first : first + PAGE_ENTRIES]))
        thumbnails, problem = self._thumbnails(caller, entries)
        return render(
            "feedback/overview.html",
            total=len(everything),
            voted=sum(map(FILTERS["Votes"], everything)),
            visitors=len({summary.visitor for summary in everything}),
            ratings=tally_ratings(everything),
            votes=tally_votes(everything),
            backup=self._feedback.backup,
            problem=problem,
            filters=FILTERS,
            shown=shown,
            matching=len(matching),
            first=first,
            size=PAGE_ENTRIES,
            entries=entries,
            thumbnails=thumbnails,
        )

    def _thumbnails(self, caller: Caller, entries: Iterable[Entry]) -> tuple[dict[str, str], str]:
        """By path, and why any are missing. A clip shows its first frame."""
        paths = {path for entry in entries for path in entry.file if not path.endswith(".txt")}
        try:
            lost = self._feedback.fetch_files(caller, paths)
            problem = f"The dataset no longer has {counted(len(lost), 'picture')} of this page." if lost else ""
        except StorageError as error:
            problem = str(error)
        files = ((path, self._feedback.file(caller, path)) for path in paths)
        return {path: picture_uri(Image.open(io.BytesIO(file)).convert("RGB")) for path, file in files if file}, problem
