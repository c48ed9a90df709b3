"""The sound of a clip or a recording, decoded a block at a time."""

import hashlib
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from functools import partial

import av
import numpy as np

from hub.core.errors import MediaError
from hub.core.messages import Audio
from hub.media.containers import check_complete, decoded, opened, packets, seconds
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
    """That of a clip, which may end before the time range begins."""
    with _audio_stream(source) as (stream, origin):
        digest, duration, _ = _index(stream, origin)
    if duration <= options.start:
        return None
    return _audio(source, digest, *options.time_range(source.name, duration), options.language)


def _audio(source: Source, content: str, start: float, end: float, language: str) -> Audio:
    language = language.strip().lower()
    digest = hashlib.sha256(repr((content, float(start), float(end), language)).encode()).hexdigest()
    return Audio(source.name, digest, start, end, language=language, decode=partial(_blocks, source, end))


@contextmanager
def _audio_stream(source: Source) -> Iterator[tuple[av.AudioStream, float]]:
    """The stream that a player would choose, and the time at which the file starts."""
    with opened(source) as container:
        stream = container.streams.best("audio") or container.streams.audio[0]
        assert isinstance(stream, av.AudioStream)
        yield stream, (container.start_time or 0) / av.time_base


def _index(stream: av.AudioStream, origin: float) -> tuple[str, float, int]:
    """Its digest, its duration and the number of its packets. A browser's recording states no duration."""
    digest, end, count = hashlib.sha256(repr((stream.time_base, origin)).encode()), 0, 0
    for stamp, packet in packets(stream):
        digest.update(stamp.to_bytes(8, signed=True))
        digest.update(packet)
        # Files that were joined start their timestamps again.
        end, count = max(end, stamp) + (packet.duration or 0), count + 1
    return digest.hexdigest(), seconds(stream, end) - origin, count


def _blocks(source: Source, end: float, start: float) -> Generator[np.ndarray, None, None]:
    """Whole blocks from `start`, and what is left at the `end`. A pause in the stream is silence."""
    block, first, stop = np.zeros(BLOCK, np.float32), round(start * RATE), round(end * RATE)
    with closing(_timed_samples(source, start)) as pieces:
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


def _timed_samples(source: Source, start: float) -> Generator[tuple[int, np.ndarray], None, None]:
    """Runs of samples, each with the number of its first."""
    with _audio_stream(source) as (stream, origin):
        if stream.codec_context is None:
            raise MediaError(f"The sound of {source.name} uses a codec that cannot be decoded. Convert it to AAC.")
        resamplers: dict[object, av.AudioResampler] = {}  # A broadcast changes its channels midway.
        at = None
        for stamp, packet in packets(stream):
            if at is None and seconds(stream, stamp + (packet.duration or 0)) - origin < start - 1:
                continue
            for frame in decoded(stream, packet):
                stated = round((seconds(stream, stamp if frame.pts is None else frame.pts) - origin) * RATE)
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
