"""Video files, decoded by FFmpeg.

A clip is read without seeking, which many files do badly or not at all. The first pass decodes nothing and
notes each frame's time, so a missing or wrong duration does no harm. A later one decodes only from the keyframe
before each chosen frame up to that frame.
"""

import hashlib
from array import array
from bisect import bisect_right
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import av

from hub.core.errors import MediaError
from hub.core.messages import Footage, Frame
from hub.media.containers import DECODER_LIMIT, check_complete, decoded, moving_picture, opened, packets, seconds
from hub.media.limits import MAX_FRAME_PIXELS, check_pixels
from hub.media.options import ReadOptions
from hub.media.screen import Screen
from hub.media.source import Source

_DEFAULT_FRAME_SECONDS = 0.04
_DIGESTED_BYTES = 256
"""Of each packet. Hashing gigabytes would take longer than all the rest."""


@dataclass(frozen=True)
class _Index:
    """What the first pass learned.

    Attributes:
        origin: The first frame's timestamp.
        key_packets: The number of the packet that holds each of the `keyframes`.
        stored_order: The codec reorders frames, yet the timestamps only count the packets, as in an AVI.
    """

    origin: int
    keyframes: list[float]
    key_packets: list[int]
    stored_order: bool

    def first_packet(self, time: float) -> int:
        """Where decoding starts for the frame at that time."""
        after = bisect_right(self.keyframes, time)
        return self.key_packets[after - 1] if after else 0


def clip_footage(source: Source, options: ReadOptions) -> Footage:
    with _video_stream(source) as stream:
        footage = _index(source, stream)
        check_complete(source, stream, len(footage.times), footage.duration, options.end)
    return footage


@contextmanager
def _video_stream(source: Source) -> Iterator[av.VideoStream]:
    with opened(source) as container:
        stream = moving_picture(container)
        if stream is None or stream.codec_context is None:
            raise MediaError(f"{source.name} uses a video codec that cannot be decoded. Convert it to H.264.")
        check_pixels(source.name, (stream.width, stream.height), MAX_FRAME_PIXELS)
        stream.codec_context.options = dict(DECODER_LIMIT)  # The size can change midway.
        yield stream


def _index(source: Source, stream: av.VideoStream) -> Footage:
    stamps, keys, end, digest = array("q"), {}, -(2**63), hashlib.sha256()
    for number, (stamp, packet) in enumerate(packets(stream)):
        if packet.is_keyframe:
            keys[stamp] = number
        digest.update(memoryview(packet)[-_DIGESTED_BYTES:])
        if not packet.is_discard:  # A clip trimmed without re-encoding hides the frames that lead up to its start.
            stamps.append(stamp)
            end = max(end, stamp + (packet.duration or 0))
    if not stamps:
        raise source.damaged()
    origin = min(stamps)
    times = array("d", (seconds(stream, stamp - origin) for stamp in sorted(set(stamps))))
    digest.update(times)
    duration = seconds(stream, end - origin)
    if duration <= times[-1]:
        duration = times[-1] + (times[-1] - times[-2] if len(times) > 1 else _DEFAULT_FRAME_SECONDS)
    keyframes = [seconds(stream, stamp - origin) for stamp in sorted(keys)]
    stored_order = stream.has_b_frames and all(earlier < later for earlier, later in pairwise(stamps))
    decode = partial(_shown, source, _Index(origin, keyframes, [keys[stamp] for stamp in sorted(keys)], stored_order))
    return Footage(digest.hexdigest(), times, duration, keyframes, stream.width * stream.height, decode)


def _shown(source: Source, index: _Index, times: Sequence[float], area: int) -> Generator[Frame, None, None]:
    with _video_stream(source) as stream:
        screen = Screen(area, stream.sample_aspect_ratio)
        for time, frame in _frames_at(times, stream, index):
            yield Frame(round(time, 6), screen.show(frame))


def _frames_at(times: Sequence[float], stream: av.VideoStream, index: _Index) -> Iterator[tuple[float, av.VideoFrame]]:
    """The frame at each of these rising times, or the next one that decodes, with its own time."""
    wanted, sent = deque(times), deque[int]()

    def chosen(packet: av.Packet | None) -> Iterator[tuple[float, av.VideoFrame]]:
        for frame in decoded(stream, packet):
            oldest = sent.popleft() if sent else 0
            time = seconds(stream, (oldest if index.stored_order or frame.pts is None else frame.pts) - index.origin)
            if wanted and time >= wanted[0]:
                while wanted and time >= wanted[0]:
                    wanted.popleft()
                yield time, frame

    skipped = False
    for number, (stamp, packet) in enumerate(packets(stream)):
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
