"""What a file is, judged by its content, and what it becomes."""

from enum import Enum

from hub.core.errors import InvalidRequest, MediaError
from hub.core.messages import Part
from hub.media.animations import is_animation, read_animation
from hub.media.clips import is_clip, read_clip
from hub.media.office import is_office, read_office
from hub.media.options import ReadOptions
from hub.media.pages import Page, attached, picture_pages
from hub.media.pdfs import is_pdf, pdf_pages, read_pdf
from hub.media.pictures import open_picture, picture_format
from hub.media.source import Origin, Source
from hub.media.texts import begins_as_text, read_text
from hub.media.web_pages import without_markup

_EVERYTHING = ReadOptions()


class _Kind(Enum):
    PICTURE = "a picture"
    ANIMATION = "an animation"
    CLIP = "a clip"
    PDF = "a PDF"
    OFFICE = "an Office file"
    OTHER = "text"


def read_file(
    source: Origin, name: str | None = None, options: ReadOptions = _EVERYTHING, *, vision: bool = True
) -> tuple[Part, ...]:
    """A file as parts of a message: a picture, a clip, a document, or a picture for each page.

    A string is a public http(s) address. Without `vision` a PDF gives its text, and a picture or clip is refused.
    Every error is an `InvalidRequest` that names the file. Safe to call from any thread.
    """
    file = Source.checked(source, name, options.max_bytes)
    match _kind(file):
        case _Kind.OTHER:
            return (without_markup(read_text(file)),)
        case _Kind.PDF:
            return read_pdf(file, options, vision=vision)
        case _Kind.OFFICE:
            return (read_office(file),)
        case kind if not vision:
            raise InvalidRequest(
                f"{file.name} is {kind.value}, and this model reads only text. Remove it, or choose a vision model."
            )
        case _Kind.CLIP:
            return (read_clip(file, options),)
        case _Kind.ANIMATION:
            return (read_animation(file, options),)
        case _:
            return attached(file, picture_pages(file, options))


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
    return _Kind.CLIP if is_clip(source) else _Kind.OTHER
