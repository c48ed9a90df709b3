"""JPEGs without their end marker, as some phones write their panoramas."""

import re
from dataclasses import replace

from PIL.Image import Image as Pixels

from hub.media.pictures import decode, open_picture
from hub.media.source import Source

_MARKER = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]")
_START_OF_SCAN, _END = b"\xff\xda", b"\xff\xd9"
_BETWEEN_SCANS = (_START_OF_SCAN, b"\xff\xc4", b"\xff\xdd")
_FILLERS = (b"\x55" * 256, b"\x9a" * 256)


def decode_unterminated(source: Source) -> Pixels:
    """The picture, if its data holds every row. Then it is the same whatever is put between the data and an end."""
    data = source.head(source.size)
    first, second = (_decoded(replace(source, content=data[: _end_of_scans(data)] + f + _END)) for f in _FILLERS)
    if first != second:
        raise source.damaged()
    return first


def _decoded(source: Source) -> Pixels:
    with open_picture(source) as image:
        return decode(image, source.name)


def _end_of_scans(data: bytes) -> int:
    position, scanning = 2, False
    while marker := _MARKER.search(data, position):
        if scanning and marker[0] not in _BETWEEN_SCANS:
            return marker.start()
        scanning |= marker[0] == _START_OF_SCAN
        position = marker.end() + int.from_bytes(data[marker.end() : marker.end() + 2])
    return len(data)
