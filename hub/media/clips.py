"""Video files, decoded by FFmpeg.

A clip is read twice without seeking, which many files do badly or not at all. The first pass decodes nothing and
notes each frame's time, so a missing or wrong duration does no harm. The second decodes only from the keyframe
before each chosen frame up to that frame.
"""

import logging
from array import array
from bisect import bisect_right
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise

import av
from av.stream import Discard, Disposition

from hub.core.errors import MediaError
from hub.core.messages import Frame, Video
from hub.core.units import format_clock
from hub.media.limits import MAX_FRAME_PIXELS, check_pixels, frame_area
from hub.media.options import ReadOptions
from hub.media.parts import clip
from hub.media.screen import Screen
from hub.media.source import Source
from hub.media.timeline import Timeline

logger = logging.getLogger(__name__)

_DECODER_LIMIT = {"max_pixels": str(MAX_FRAME_PIXELS)}
# Only containers that hold their own frames, and no protocol: a playlist has no way to open anything else.
_CONTAINERS = "mov,matroska,avi,mpegts,mpeg,flv,asf,ogg,mxf,dv,ivf,yuv4mpegpipe,h264,hevc,mpegvideo,wav,flac"
_SANDBOX = {"format_whitelist": _CONTAINERS, "protocol_whitelist": "none", **_DECODER_LIMIT}
_DEFAULT_FRAME_SECONDS = 0.04


@dataclass(frozen=True)
class _Index:
    """What the first pass learned.

    Attributes:
        origin: The first frame's timestamp.
        key_packets: The number of the packet that holds each of the timeline's keyframes.
        stored_order: The codec reorders frames, yet the timestamps only count the packets, as in an AVI.
    """

    timeline: Timeline
    origin: int
    key_packets: list[int]
    stored_order: bool

    def first_packet(self, seconds: float) -> int:
        """Where decoding starts for the frame at that time."""
        after = bisect_right(self.timeline.keyframes, seconds)
        return self.key_packets[after - 1] if after else 0


def is_clip(source: Source) -> bool:
    try:
        with _container(source) as container:
            return bool(container.streams.video or container.streams.audio)
    except av.FFmpegError:
        return False


def read_clip(source: Source, options: ReadOptions) -> Video:
    with _video_stream(source) as stream:
        index = _index(source, stream)
        _check_complete(source, stream, index.timeline, options)
    times = [index.timeline.times[chosen] for chosen in index.timeline.sample(source.name, options)]
    with _video_stream(source) as stream:
        screen = Screen(frame_area(len(times)), stream.sample_aspect_ratio)
        frames = [Frame(round(time, 6), screen.show(frame)) for time, frame in _frames_at(times, stream, index)]
    if not frames:
        raise source.damaged()
    return clip(frames, source.name, round(index.timeline.duration, 6))


@contextmanager
def _container(source: Source) -> Iterator[av.container.InputContainer]:
    with source.open() as file, av.open(file, "r", options=dict(_SANDBOX), metadata_errors="replace") as container:
        yield container


@contextmanager
def _video_stream(source: Source) -> Iterator[av.VideoStream]:
    try:
        with _container(source) as container:
            moving = [
                stream for stream in container.streams.video if Disposition.attached_pic not in stream.disposition
            ]
            if not moving:
                raise MediaError(f"{source.name} has only sound, and no video. Attach a clip with a picture.")
            stream = moving[0]
            if stream.codec_context is None:
                raise MediaError(f"{source.name} uses a video codec that cannot be decoded. Convert it to H.264.")
            check_pixels(source.name, (stream.width, stream.height), MAX_FRAME_PIXELS)
            stream.codec_context.options = dict(_DECODER_LIMIT)  # The size can change midway.
            for other in container.streams:
                if other is not stream:
                    other.discard = Discard.all
            yield stream
    except av.FFmpegError as error:
        raise source.damaged() from error


def _packets(stream: av.VideoStream) -> Iterator[tuple[int, av.Packet]]:
    """The stream's packets with their timestamps, which are filled in where the container has none."""
    assert isinstance(stream.container, av.container.InputContainer)
    following = 0
    for packet in stream.container.demux(stream):
        if packet.size:
            packet.pts = stamp = next(stamp for stamp in (packet.pts, packet.dts, following) if stamp is not None)
            following = stamp + (packet.duration or 1)
            yield stamp, packet


def _seconds(stream: av.VideoStream, ticks: int) -> float:
    assert stream.time_base is not None
    return ticks * stream.time_base.numerator / stream.time_base.denominator


def _index(source: Source, stream: av.VideoStream) -> _Index:
    stamps, keys, end = array("q"), {}, -(2**63)
    for number, (stamp, packet) in enumerate(_packets(stream)):
        if packet.is_keyframe:
            keys[stamp] = number
        if not packet.is_discard:  # A clip trimmed without re-encoding hides the frames that lead up to its start.
            stamps.append(stamp)
            end = max(end, stamp + (packet.duration or 0))
    if not stamps:
        raise source.damaged()
    origin = min(stamps)
    times = array("d", (_seconds(stream, stamp - origin) for stamp in sorted(set(stamps))))
    duration = _seconds(stream, end - origin)
    if duration <= times[-1]:
        duration = times[-1] + (times[-1] - times[-2] if len(times) > 1 else _DEFAULT_FRAME_SECONDS)
    keyframes = [_seconds(stream, stamp - origin) for stamp in sorted(keys)]
    stored_order = stream.has_b_frames and all(earlier < later for earlier, later in pairwise(stamps))
    return _Index(Timeline(times, duration, keyframes), origin, [keys[stamp] for stamp in sorted(keys)], stored_order)


def _check_complete(source: Source, stream: av.VideoStream, timeline: Timeline, options: ReadOptions) -> None:
    """Refuse to pass off the start of an interrupted download as the whole clip."""
    wanted = _seconds(stream, stream.duration or 0) if stream.frames > len(timeline.times) else 0
    if min(wanted, options.end or wanted) > timeline.duration + 1:
        raise MediaError(
            f"{source.name} is cut off at {format_clock(timeline.duration)} of {format_clock(wanted)}. "
            "Download it again, or end the time range there."
        )


def _frames_at(times: list[float], stream: av.VideoStream, index: _Index) -> Iterator[tuple[float, av.VideoFrame]]:
    """The frame at each of these rising times, or the next one that decodes, with its own time."""
    wanted, sent = deque(times), deque[int]()

    def chosen(packet: av.Packet | None) -> Iterator[tuple[float, av.VideoFrame]]:
        for frame in _decode(stream, packet):
            oldest = sent.popleft() if sent else 0
            time = _seconds(stream, (oldest if index.stored_order or frame.pts is None else frame.pts) - index.origin)
            if wanted and time >= wanted[0]:
                while wanted and time >= wanted[0]:
                    wanted.popleft()
                yield time, frame

    skipped = False
    for number, (stamp, packet) in enumerate(_packets(stream)):
        if number < index.first_packet(wanted[0]):
            skipped = True
            continue
        if skipped:
            stream.codec_context.flush_buffers()
            sent.clear()
            skipped = False
        sent.append(stamp)
        yield from chosen(packet)
        if not wanted:
            return
    yield from chosen(None)  # The decoder holds the last few frames back until it is told that no more follow.


def _decode(stream: av.VideoStream, packet: av.Packet | None) -> list[av.VideoFrame]:
    try:
        return stream.decode(packet)
    except av.InvalidDataError as error:
        logger.debug("Skipping a damaged frame, as a player does: %s", error)
        return []
