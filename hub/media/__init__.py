"""Files in, message parts out: upright RGB pictures, timed frames, sound, pages and text."""

from hub.media.frames import timed_pictures, without_repeats
from hub.media.limits import MAX_FILE_BYTES, MAX_FRAMES
from hub.media.options import ReadOptions
from hub.media.pages import Page
from hub.media.parts import clip, picture
from hub.media.reading import list_pages, read_audio, read_file

__all__ = [
    "MAX_FILE_BYTES",
    "MAX_FRAMES",
    "Page",
    "ReadOptions",
    "clip",
    "list_pages",
    "picture",
    "read_audio",
    "read_file",
    "timed_pictures",
    "without_repeats",
]
