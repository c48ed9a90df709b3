"""`POST /v1/audio/transcriptions`."""

import asyncio
import json
import shutil
import tempfile
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from starlette.datastructures import FormData, UploadFile
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from hub.api.arrivals import limited, place_among
from hub.api.failures import BadParameter
from hub.api.naming import is_placeholder
from hub.api.relay import Preparation, Relay
from hub.core.errors import ModelNotFound
from hub.core.events import Events, TextDelta
from hub.core.messages import Audio, Transcript
from hub.media import ReadOptions, read_audio
from hub.output.subtitles import as_json, to_srt, to_vtt
from hub.service import API_CLIENT, Service

MAX_BODY_BYTES = 2_000_000_000
AT_ONCE = 8
OPENAIS_MODELS = ("whisper-1", "gpt-4o-transcribe", "gpt-4o-mini-transcribe")
"""Clients have these built in, so they stand for ours."""
_GRANULARITIES = "timestamp_granularities[]"


class Form(BaseModel):
    """As in a body, a field is refused only if the result would not be what it asks for."""

    model_config = ConfigDict(arbitrary_types_allowed=True)

    file: UploadFile
    model: str = OPENAIS_MODELS[0]
    language: str = ""
    response_format: Literal["json", "text", "srt", "vtt", "verbose_json"] = "json"
    granularities: list[Literal["segment"]] = Field([], validation_alias=_GRANULARITIES)
    prompt: Literal[""] = ""
    stream: Literal["false"] = "false"


class Transcriptions:
    """An ASGI endpoint. The work ends when the client leaves."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._places = asyncio.Semaphore(AT_ONCE)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with place_among(self._places), limited(scope, receive, MAX_BODY_BYTES).form(max_files=1) as sent:
            form = _parse(sent)
            with Relay(self._prepare(form), receive) as relay:
                body = "".join(event.text for event in await relay.gather() if isinstance(event, TextDelta))
        kind = "application/json" if form.response_format.endswith("json") else "text/plain"
        await Response(body, media_type=kind)(scope, receive, send)

    def _prepare(self, form: Form) -> Preparation:
        if form.model not in (*OPENAIS_MODELS, served := self._service.speech_model) and not is_placeholder(form.model):
            raise ModelNotFound(
                f"The model {form.model!r} is not served here. Choose {served}, or whisper-1 for the same."
            )
        with tempfile.TemporaryDirectory(prefix="lenshub-") as folder:
            with (file := Path(folder, "recording")).open("wb") as copy:
                shutil.copyfileobj(form.file.file, copy)
            audio = read_audio(file, form.file.filename or "file", ReadOptions(language=form.language))
            transcript = yield from self._service.transcribe(API_CLIENT, audio)
        return [_as_events(_written(transcript, audio, form.response_format))]


def _parse(sent: FormData) -> Form:
    try:
        return Form.model_validate({**sent, _GRANULARITIES: sent.getlist(_GRANULARITIES)})
    except ValidationError as error:
        first = error.errors()[0]
        problem = "Send it as multipart/form-data." if first["type"] == "missing" else f"{first['msg']}."
        raise BadParameter(str(first["loc"][0]), problem) from error


def _as_events(text: str) -> Events:
    yield TextDelta(text)


def _written(transcript: Transcript, audio: Audio, form: str) -> str:
    match form:
        case "text":
            return f"{transcript.text}\n"
        case "srt":
            return to_srt(transcript.segments)
        case "vtt":
            return to_vtt(transcript.segments)
        case "verbose_json":
            segments = [{"id": index, **as_json(segment)} for index, segment in enumerate(transcript.segments)]
            facts = {"task": "transcribe", "language": transcript.language, "duration": round(audio.end, 2)}
            return json.dumps({**facts, "text": transcript.text, "segments": segments})
    return json.dumps({"text": transcript.text})
