"""What a file is, judged by its content, and what it becomes."""

from dataclasses import replace
from enum import Enum

from hub.core.errors import InvalidRequest, MediaError
from hub.core.messages import Audio, Part
from hub.media.animations import animation_footage, is_animation
from hub.media.clips import clip_footage
from hub.media.containers import tracks
from hub.media.office import is_office, read_office
from hub.media.options import ReadOptions
from hub.media.pages import Page, attached, picture_pages
from hub.media.pdfs import is_pdf, pdf_pages, read_pdf
from hub.media.pictures import open_picture, picture_format
from hub.media.sampling import sampled
from hub.media.sound import read_sound, sound_track
from hub.media.source import Origin, Source
from hub.media.texts import begins_as_text, read_text
from hub.media.web_pages import without_markup

_EVERYTHING = ReadOptions()


class _Kind(Enum):
    PICTURE = "a picture"
    ANIMATION = "an animation"
    SILENT_CLIP = "a clip"
    CLIP = "a clip with sound"
    SOUND = "a recording"
    PDF = "a PDF"
    OFFICE = "an Office file"
    OTHER = "text"


def read_file(
    source: Origin, name: str | None = None, options: ReadOptions = _EVERYTHING, *, vision: bool = True
) -> tuple[Part, ...]:
    """A file as parts of a message: a picture, a clip, a recording, a document, or a picture for each page.

    A string is a public http(s) address. Without `vision` a PDF gives its text and a clip its sound, and a picture
    or a silent clip is refused. Every error is an `InvalidRequest` that names the file. Safe to call from any thread.
    """
    file = Source.checked(source, name, options.max_bytes)
    match _kind(file):
        case _Kind.OTHER:
            return (without_markup(read_text(file)),)
        case _Kind.PDF:
            return read_pdf(file, options, vision=vision)
        case _Kind.OFFICE:
            return (read_office(file),)
        case _Kind.SOUND:
            return (read_sound(file, options),)
        case _Kind.CLIP if not vision:
            return (replace(read_sound(file, options), unseen=True),)
        case kind if not vision:
            raise InvalidRequest(
                f"{file.name} is {kind.value}, and this model reads only text. Remove it, or choose a vision model."
            )
        case _Kind.CLIP | _Kind.SILENT_CLIP as kind:
            footage, audio = clip_footage(file, options), sound_track(file, options) if kind is _Kind.CLIP else None
            return (replace(sampled(file.name, footage, options, audio.end if audio else 0), audio=audio),)
        case _Kind.ANIMATION:
            return (sampled(file.name, animation_footage(file), options),)
        case _:
            return attached(file, picture_pages(file, options))


def read_audio(source: Origin, name: str | None = None, options: ReadOptions = _EVERYTHING) -> Audio:
    """The sound of a recording or a clip. A path must exist until that is transcribed."""
    file = Source.checked(source, name, options.max_bytes)
    if _kind(file) not in (_Kind.SOUND, _Kind.CLIP):
        raise MediaError(f"{file.name} has no sound, or it is damaged. Choose a recording, or a clip with sound.")
    return read_sound(file, options)


def list_pages(source: Origin, name: str | None = None, options: ReadOptions = _EVERYTHING) -> list[Page]:
    """The chosen pages of a PDF or a picture, each decoded when it is read. A path must exist until then."""
    file = Source.checked(source, name, options.max_bytes)
    match _kind(file):
        case _Kind.PDF:
            return pdf_pages(file, options)
        case _Kind.PICTURE | _Kind.ANIMATION:
            return picture_pages(file, options)
        case _:
            raise MediaError(f"{file.name} is not a picture or a PDF, or it is damaged. Choose another file.")


def _kind(source: Source) -> _Kind:
    if is_office(source):
        return _Kind.OFFICE
    if begins_as_text(source):
        return _Kind.PDF if is_pdf(source) else _Kind.OTHER
    if picture_format(source):
        with open_picture(source) as image:
            return _Kind.ANIMATION if is_animation(image) else _Kind.PICTURE
    if is_pdf(source):
        return _Kind.PDF
    moves, sounds = tracks(source)
    if moves:
        return _Kind.CLIP if sounds else _Kind.SILENT_CLIP
    return _Kind.SOUND if sounds else _Kind.OTHER
