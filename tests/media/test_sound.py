"""Recordings, and the sound of clips, decoded with their true times."""

from fractions import Fraction
from io import BytesIO

import av
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hub.core.errors import InvalidRequest, MediaError
from hub.core.messages import Audio, Video
from hub.media import ReadOptions, read_audio, read_file
from hub.media.sound import BLOCK
from tests.speaking import ENGLISH, RATE, film, recording, sign, track

SAID = track(4, [(1, ENGLISH[0])])
RAMP = np.linspace(-0.9, 0.9, 70 * RATE, dtype=np.float32)
LONG = recording(RAMP, codec="pcm_f32le")


def samples_of(audio):
    return np.concatenate(list(audio.decode(audio.start)))


def loudness(samples):
    return np.sqrt(np.square(samples[: 4 * RATE - 1600]).reshape(-1, 1600).mean(1))


@pytest.mark.parametrize(
    "form",
    [
        ("wav", "pcm_s24le", 44100, "stereo"),
        ("wav", "pcm_mulaw", 8000),
        ("mp3", "libmp3lame", 44100, "stereo"),
        ("ipod", "aac", 48000, "5.1"),
        ("adts", "aac", 44100),
        ("ogg", "libopus", 48000),
        ("webm", "libopus", 48000),
        ("flac", "flac", 96000),
        ("aiff", "pcm_s16be", 22050),
    ],
    ids=str,
)
@pytest.mark.parametrize("vision", [True, False])
def test_a_recording_however_it_is_saved_gives_the_same_sound(form, vision):
    (audio,) = read_file(recording(SAID, *form), "memo.txt", vision=vision)
    assert isinstance(audio, Audio)
    assert audio.end == pytest.approx(4, abs=0.1)
    assert np.corrcoef(loudness(samples_of(audio)), loudness(SAID))[0, 1] > 0.9


@settings(max_examples=15)
@given(st.floats(0, 69), st.floats(0.1, 80))
def test_any_time_range_gives_its_samples_in_bounded_blocks(start, length):
    audio = read_audio(LONG, options=ReadOptions(start=start, end=start + length))
    blocks = list(audio.decode(audio.start))
    assert max(map(len, blocks)) <= BLOCK
    assert np.array_equal(np.concatenate(blocks), RAMP[round(start * RATE) : round((start + length) * RATE)])


def test_a_gap_in_the_timestamps_is_silence():
    out = BytesIO()
    with av.open(out, "w", "matroska") as container:
        stream = container.add_stream("pcm_s16le", rate=RATE, layout="mono")
        for second in (0, 65):
            packet = av.Packet(np.full(RATE, 9000, np.int16).tobytes())
            packet.stream, packet.time_base = stream, Fraction(1, RATE)
            packet.pts = packet.dts = second * RATE
            packet.duration = RATE
            container.mux(packet)
    loud = np.flatnonzero(samples_of(read_audio(out.getvalue())).reshape(-1, RATE).mean(1) > 0.1)
    assert loud.tolist() == [0, 65]


def test_recordings_that_were_joined_are_read_to_their_end():
    joined = recording(SAID, "adts", "aac", 44100) + recording(SAID, "adts", "aac", 44100, "stereo")
    samples = samples_of(read_audio(joined))
    assert len(samples) > 7.9 * RATE
    assert abs(samples[5 * RATE : 7 * RATE]).max() > 0.1


@pytest.mark.parametrize("form", [("mpegts", "aac", 44100), ("ogg", "libopus", 48000)], ids=str)
def test_a_time_range_reaches_the_later_of_recordings_that_were_joined(form):
    joined = recording(track(8), *form) * 2 + recording(track(8, [(4, ENGLISH[0])]), *form)
    samples = samples_of(read_audio(joined, options=ReadOptions(start=18)))
    assert np.flatnonzero(abs(samples) > 0.05)[0] / RATE == pytest.approx(2, abs=0.3)


@pytest.mark.parametrize("format", ["mp4", "matroska"])
def test_sound_keeps_the_clock_of_a_picture_that_starts_late(format):
    frames = [(5 + index, sign("ONE")) for index in range(6)]
    (video,) = read_file(recording(track(11, [(1, ENGLISH[0]), (8, ENGLISH[0])]), format, "aac", frames=frames, fps=1))
    loud = video.audio.start + np.flatnonzero(abs(samples_of(video.audio)) > 0.05) / RATE
    assert (loud[0], loud[loud > 0][0]) == pytest.approx((-4, 3), abs=0.3)


def test_a_still_with_a_long_sound_lasts_as_long():
    data = recording(track(30), "mp4", "aac", frames=[(0, sign("ONE"))])
    for options in (ReadOptions(), ReadOptions(start=10)):
        (video,) = read_file(data, options=options)
        assert (round(video.duration), len(video.frames), video.audio.start) == (30, 1, options.start)


def test_a_clip_is_one_part_with_its_sound_and_a_text_model_gets_that_alone():
    data = film([(0, sign("ONE"))], 4, [(1, ENGLISH[0])])
    (video,), (audio,) = read_file(data, "a.mp4"), read_file(data, "b.mp4", vision=False)
    assert isinstance(video, Video)
    assert (audio.digest, audio.unseen, video.audio.unseen) == (video.audio.digest, True, False)
    others = [read_audio(data, options=options) for options in (ReadOptions(start=1), ReadOptions(language="de"))]
    assert len({audio.digest, *(other.digest for other in others)}) == 3


def test_what_has_no_sound_is_refused_by_name():
    silent = film([(0, sign("ONE"))], 1)
    assert read_file(silent)[0].audio is None
    with pytest.raises(InvalidRequest, match=r"a\.mp4 is a clip, and this model reads only text"):
        read_file(silent, "a.mp4", vision=False)
    with pytest.raises(MediaError, match=r"a\.mp4 has no sound"):
        read_audio(silent, "a.mp4")
    with pytest.raises(MediaError, match=r"a\.wav ends at 0:04, before the time range"):
        read_audio(recording(SAID), "a.wav", ReadOptions(start=9))
