"""The sound of a clip or a recording, decoded a block at a time."""

import hashlib
import math
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from functools import partial

import av
import numpy as np

from hub.core.errors import MediaError
from hub.core.messages import Audio
from hub.media.containers import check_complete, decoded, moving_picture, opened, packets, seconds
from hub.media.options import ReadOptions
from hub.media.source import Source

RATE = 16_000
"""Samples a second, in one channel of float32."""
BLOCK = 30 * RATE
_GAP = RATE // 5
"""Timestamps that run this far ahead of the samples mark a pause, as when a microphone was muted."""


def read_sound(source: Source, options: ReadOptions) -> Audio:
    with _audio_stream(source) as (stream, origin):
        digest, duration, count = _index(stream, origin)
        if not count:
            raise source.damaged()
        check_complete(source, stream, count, duration, options.end)
    return _audio(source, digest, *options.time_range(source.name, duration), options.language)


def sound_track(source: Source, options: ReadOptions) -> Audio | None:
    """That of a clip, on the clock of its frames. It may begin before the first, or end before the time range."""
    with _audio_stream(source) as (stream, origin):
        lead = _picture_start(source) - origin
        lead = lead if lead > _GAP / RATE else 0.0
        digest, duration, _ = _index(stream, origin + lead)
    if duration <= options.start:
        return None
    start, end = options.time_range(source.name, duration)
    return _audio(source, digest, start or 0 - lead, end, options.language, lead)


def _picture_start(source: Source) -> float:
    """Its header may not say."""
    with opened(source) as container:
        picture = moving_picture(container)
        return next((seconds(picture, stamp) for stamp, _ in packets(picture)), 0.0) if picture else 0.0


def _audio(source: Source, content: str, start: float, end: float, language: str, lead: float = 0.0) -> Audio:
    language = language.strip().lower()
    digest = hashlib.sha256(repr((content, float(start), float(end), language)).encode()).hexdigest()
    return Audio(source.name, digest, start, end, language=language, decode=partial(_blocks, source, lead, end))


@contextmanager
def _audio_stream(source: Source) -> Iterator[tuple[av.AudioStream, float]]:
    """The stream that a player would choose, and the time at which the file starts."""
    with opened(source) as container:
        stream = container.streams.best("audio") or container.streams.audio[0]
        assert isinstance(stream, av.AudioStream)
        yield stream, (container.start_time or 0) / av.time_base


def _placed(stream: av.AudioStream, origin: float) -> Iterator[tuple[float, float, av.Packet]]:
    """Each packet with its start and end. Files that were joined start their timestamps again."""
    end = -math.inf
    for stamp, packet in packets(stream):
        if seconds(stream, stamp) - origin < end - 1:
            origin = seconds(stream, stamp) - end
        start = seconds(stream, stamp) - origin
        end = start + seconds(stream, packet.duration or 0)
        yield start, end, packet


def _index(stream: av.AudioStream, origin: float) -> tuple[str, float, int]:
    """Its digest, its duration and the number of its packets. A browser's recording states no duration."""
    digest, duration, count = hashlib.sha256(), 0.0, 0
    for start, end, packet in _placed(stream, origin):
        digest.update(repr(start).encode())
        digest.update(packet)
        duration, count = max(duration, end), count + 1
    return digest.hexdigest(), duration, count


def _blocks(source: Source, lead: float, end: float, start: float) -> Generator[np.ndarray, None, None]:
    """Whole blocks from `start`, and what is left at the `end`. A pause in the stream is silence."""
    block, first, stop = np.zeros(BLOCK, np.float32), round(start * RATE), round(end * RATE)
    with closing(_timed_samples(source, lead, start)) as pieces:
        for at, samples in pieces:
            while True:
                low, high = max(at, first), min(at + len(samples), first + BLOCK)
                if low < high:
                    block[low - first : high - first] = samples[low - at : high - at]
                if min(at + len(samples), stop) <= first + BLOCK:
                    break
                yield block
                block, first = np.zeros(BLOCK, np.float32), first + BLOCK
            if at + len(samples) >= stop:
                break
    yield block[: max(0, stop - first)]


def _timed_samples(source: Source, lead: float, start: float) -> Generator[tuple[int, np.ndarray], None, None]:
    """Runs of samples, each with the number of its first."""
    with _audio_stream(source) as (stream, origin):
        if stream.codec_context is None:
            raise MediaError(f"The sound of {source.name} uses a codec that cannot be decoded. Convert it to AAC.")
        resamplers: dict[object, av.AudioResampler] = {}  # A broadcast changes its channels midway.
        at = None
        for begins, ends, packet in _placed(stream, origin + lead):
            if at is None and ends < start - 1:
                continue
            for frame in decoded(stream, packet):
                # A decoder drops the samples that only prime it, and dates the frame after them.
                skipped = 0 if frame.pts is None or packet.pts is None else seconds(stream, frame.pts - packet.pts)
                stated = round((begins + skipped) * RATE)
                at = stated if at is None or stated > at + _GAP else at
                form = frame.format.name, frame.layout.name, frame.rate
                if form not in resamplers:
                    resamplers[form] = av.AudioResampler("flt", "mono", RATE)
                frame.pts = None
                for resampled in resamplers[form].resample(frame):
                    yield at, np.nan_to_num(resampled.to_ndarray()[0])
                    at += resampled.samples
        if at is None:
            raise source.damaged()
