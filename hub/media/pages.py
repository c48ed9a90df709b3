"""Pages that are decoded one at a time."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from PIL import ExifTags
from PIL.Image import Image as Pixels
from PIL.ImageFile import ImageFile

from hub.core.errors import MediaError, TooLarge
from hub.core.messages import Image, page_name
from hub.media.jpegs import decode_unterminated
from hub.media.limits import KEPT_PAGE_PIXELS, MAX_ATTACHED_PAGES, MAX_PAGES
from hub.media.options import ReadOptions
from hub.media.parts import picture
from hub.media.pictures import decode, open_picture, picture_format
from hub.media.source import Source


@dataclass(frozen=True)
class Page:
    """A picture that has not been decoded yet. It holds no open file, and one that fails leaves the others readable.

    `text_layer` gives what a PDF says that its page holds, or nothing if that cannot be trusted to be all of it.
    """

    name: str
    render: Callable[[], Pixels] = field(compare=False, repr=False)
    number: int = 1
    text_layer: Callable[[], str] = field(default=str, compare=False, repr=False)

    def read(self) -> Image:
        return picture(self.render(), self.name)


def picture_pages(source: Source, options: ReadOptions) -> list[Page]:
    """The chosen pages of a multi-page TIFF, or any other picture as one page."""
    with open_picture(source) as image:
        positions = _tiff_positions(image) if image.format == "TIFF" else [0]
        if not positions or (image.format == "TIFF" and ExifTags.Base.DNGVersion in image.getexif()):
            raise MediaError(f"{source.name} is a camera's RAW file. Export the photo as JPEG, and attach that.")
    if len(positions) < 2:
        return [Page(source.name, partial(_render_whole, source, *positions))]
    return [
        Page(page_name(source.name, number), partial(_render_page, source, positions[number - 1]), number)
        for number in options.page_numbers(source.name, len(positions))
    ]


def attached(source: Source, pages: list[Page]) -> tuple[Image, ...]:
    if len(pages) > MAX_ATTACHED_PAGES:
        raise TooLarge(
            f"{source.name} would add {len(pages)} pages, and a message takes {MAX_ATTACHED_PAGES} from one file. "
            f"Choose a page range, such as 1-{MAX_ATTACHED_PAGES}."
        )
    return tuple(page.read() for page in pages)


def _tiff_positions(image: ImageFile) -> list[int]:
    """Where the pages are, among the previews and masks that a TIFF can hold too."""
    positions = []
    for position in range(min(getattr(image, "n_frames", 1), 3 * MAX_PAGES)):
        image.seek(position)
        if not image.getexif().get(ExifTags.Base.NewSubfileType, 0) & 0b101:
            positions.append(position)
    return positions


def _render_whole(source: Source, position: int) -> Pixels:
    try:
        with open_picture(source) as image:
            if position:
                image.seek(position)
            return decode(image, source.name)
    except MediaError:
        if picture_format(source) != "JPEG":
            raise
    return decode_unterminated(source)


def _render_page(source: Source, position: int) -> Pixels:
    with open_picture(source) as image:
        image.seek(position)
        return decode(image, source.name, KEPT_PAGE_PIXELS)
