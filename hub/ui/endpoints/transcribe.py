"""`/transcribe`: what `lenshub transcribe` writes, as it is heard."""

from typing import Literal

from hub.core.generators import mapped
from hub.media import ReadOptions
from hub.output.subtitles import to_json, to_srt, to_text, to_vtt
from hub.ui.endpoints.call import EndpointCall, Texts
from hub.ui.endpoints.files import GivenFile, origin_of

_WRITERS = {"text": to_text, "srt": to_srt, "vtt": to_vtt, "json": to_json}


def transcribe(
    call: EndpointCall,
    file: GivenFile,
    language: str | None = None,
    format: Literal["text", "srt", "vtt", "json"] = "text",
    start: float | None = None,
    end: float | None = None,
) -> Texts:
    """Write down what is said in a recording or a clip. {files}

    Args:
        file: An upload, or a data URL such as data:audio/wav;base64,...
        language: The one that is spoken, as a code or an English name. The default detects it.
        format: Text has a sentence a line. JSON is a list of start, end and text.
        start: Seconds into the file at which to begin.
        end: Seconds at which to stop.

    Returns:
        the transcript
    """
    service, write = call.service, _WRITERS[format]
    options = ReadOptions(language=language or "", start=start or 0, end=end)
    audio = service.files.read_audio(call.caller, *origin_of(file), options)
    hearing = service.transcribe(call.caller, audio)
    transcript = yield from mapped(hearing, lambda _progress: write(service.heard_so_far(audio)))
    if not transcript.segments:
        call.notices.append(f"No speech was found in {audio.name}. Music and other sounds are not heard.")
    yield write(transcript.segments)
