"""Clips and recordings, as FFmpeg opens them."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import av
from av.container import InputContainer
from av.stream import Discard, Disposition, Stream

from hub.core.errors import MediaError
from hub.core.units import format_clock
from hub.media.limits import MAX_FRAME_PIXELS
from hub.media.source import Source

logger = logging.getLogger(__name__)

DECODER_LIMIT = {"max_pixels": str(MAX_FRAME_PIXELS)}
# Only containers that hold their own frames, and no protocol: a playlist has no way to open anything else.
_CLIPS = "mov,matroska,avi,mpegts,mpeg,flv,asf,ogg,mxf,dv,ivf,yuv4mpegpipe,h264,hevc,mpegvideo"
_SANDBOX = {
    "format_whitelist": f"{_CLIPS},wav,flac,mp3,aac,aiff,caf,amr",
    "protocol_whitelist": "none",
    **DECODER_LIMIT,
}


@contextmanager
def opened(source: Source) -> Iterator[InputContainer]:
    try:
        with source.open() as file, av.open(file, "r", options=dict(_SANDBOX), metadata_errors="replace") as container:
            yield container
    except av.FFmpegError as error:
        raise source.damaged() from error


def tracks(source: Source) -> tuple[bool, bool]:
    """Whether a file has a moving picture, and whether it has sound. Any other kind of file has neither."""
    try:
        with opened(source) as container:
            return moving_picture(container) is not None, bool(container.streams.audio)
    except MediaError:
        return False, False


def moving_picture(container: InputContainer) -> av.VideoStream | None:
    """An album's cover is a video stream too."""
    return next((s for s in container.streams.video if Disposition.attached_pic not in s.disposition), None)


def packets(stream: Stream) -> Iterator[tuple[int, av.Packet]]:
    """The stream's packets with their timestamps, which are filled in where the container has none."""
    assert isinstance(stream.container, InputContainer)
    for other in stream.container.streams:
        if other is not stream:
            other.discard = Discard.all
    following = 0
    for packet in stream.container.demux(stream):
        if packet.size:
            packet.pts = stamp = next(stamp for stamp in (packet.pts, packet.dts, following) if stamp is not None)
            following = stamp + (packet.duration or 1)
            yield stamp, packet


def seconds(stream: Stream, ticks: int) -> float:
    assert stream.time_base is not None
    return ticks * stream.time_base.numerator / stream.time_base.denominator


def decoded(stream: av.VideoStream | av.AudioStream, packet: av.Packet | None) -> list[Any]:
    try:
        return stream.decode(packet)
    except av.InvalidDataError as error:
        logger.debug("Skipping a damaged frame, as a player does: %s", error)
        return []


def check_complete(source: Source, stream: Stream, count: int, duration: float, end: float | None) -> None:
    """Refuse to pass off the start of an interrupted download, of `count` frames, as the whole."""
    wanted = seconds(stream, stream.duration or 0) if stream.frames > count else 0
    if min(wanted, end or wanted) > duration + 1:
        raise MediaError(
            f"{source.name} is cut off at {format_clock(duration)} of {format_clock(wanted)}. "
            "Download it again, or end the time range there."
        )
