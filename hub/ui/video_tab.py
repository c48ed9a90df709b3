"""The Video tab: a clip under a player, scene by scene."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gradio as gr
from pydantic import NonNegativeInt

from hub.core.errors import InvalidRequest
from hub.core.options import Quant
from hub.jobs.job import Job
from hub.jobs.timeline import Timeline, TimelineMaker, markdown_head, read_clip, scene_markdown
from hub.output.subtitles import VTT_HEAD, as_json, vtt_cue
from hub.service import Service
from hub.ui.chat.form import read_options
from hub.ui.controls import ModelPicker, html_view, keep_as_draft, showing_errors
from hub.ui.identity import identify
from hub.ui.page_load import PageLoad
from hub.ui.pictures import picture_uri, upload_address
from hub.ui.tab_jobs import STARTING, Following, TabJobs
from hub.ui.theme import static_text
from hub.ui.views import render
from hub.ui.wording import describe_progress


class FollowingScenes(Following):
    scenes: NonNegativeInt = 0


class VideoTab:
    def __init__(self, service: Service, page_load: PageLoad) -> None:
        self._service = service
        self._jobs: TabJobs[Timeline] = TabJobs(service, "Make the timeline again.")
        with gr.Row(elem_id="video-form"):
            with gr.Column(min_width=300):
                file = gr.File(label="A clip", height=150, elem_id="video-file")
            with gr.Column(min_width=300):
                picker = ModelPicker(service, page_load, vision=True)
                with gr.Row():
                    start = gr.Textbox(label="Clip from", placeholder="0:00", max_lines=1, min_width=90)
                    end = gr.Textbox(label="Clip to", placeholder="end", max_lines=1, min_width=90)
                    language = gr.Textbox(label="Language", placeholder="detected", max_lines=1, min_width=90)
                make = gr.Button("Make a timeline", variant="primary", elem_id="video-make")
        results = html_view(
            {},
            html_template=render("video/timeline.html"),
            js_on_load=static_text("jobs.js", "player.js", "timeline.js"),
            server_functions=[self._jobs.follower(FollowingScenes, news)],
        )
        inputs = [file, start, end, language, *picker.inputs]
        keep_as_draft("video", *inputs)
        make.click(self._start, inputs, results, api_name="video_timeline", **STARTING)
        results.resume(self._jobs.resume, None, results, api_name="video_resume", **STARTING)

    def _start(
        self,
        request: gr.Request,
        file: str | None,
        start: str,
        end: str,
        language: str,
        model: str | None,
        quant: Quant,
    ) -> Iterator[dict[str, Any]]:
        service, caller = self._service, identify(self._service, request)
        with showing_errors():
            if not file:
                raise InvalidRequest("Add a clip first.")
            path, spec = Path(file), service.spec(model or "", quant)
            service.access.resolve(caller, spec)
            options = read_options({"start": start or "", "end": end or "", "language": language or ""})
            clip = read_clip(lambda reading: service.files.read_file(caller, path, options=reading), options)
            maker = TimelineMaker(service, caller, spec, clip)
        described = {"name": clip.name, "stem": path.stem, "path": str(path), "address": upload_address(path)}
        yield from self._jobs.start(caller, Job([maker.grow]), described)


def news(job: Job[Timeline], browser: FollowingScenes) -> dict[str, Any]:
    """Each scene goes once, with its share of each download."""
    state = job.look()
    timeline = state.current or next(iter(state.results), None)
    status = {"running": state.running, "error": state.error, "finished": bool(state.results)}
    if timeline is None:
        return status | {"scenes": []}
    scenes = [
        {
            "html": render("video/scene.html", scene=scene, still=picture_uri(still)),
            "json": as_json(scene),
            "md": scene_markdown(scene),
            "vtt": vtt_cue(scene),
        }
        for scene, still in list(zip(timeline.scenes, timeline.stills, strict=True))[browser.scenes :]
    ]
    heads = {"md": markdown_head(timeline.name, timeline.notices), "vtt": VTT_HEAD}
    doing = describe_progress(timeline.progress) if state.running and timeline.progress else ""
    return status | {
        "scenes": scenes,
        "doing": doing,
        "total": timeline.total,
        "notices": timeline.notices,
        "heads": heads,
    }
