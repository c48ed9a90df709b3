import socket
from fractions import Fraction
from io import BytesIO

import av
import pytest
from av.video.reformatter import ColorPrimaries, Colorspace, ColorTrc
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw
from PIL.Image import Transpose

from hub.core.errors import InvalidRequest, MediaError, TooLarge
from hub.core.messages import Document, Footage, Frame
from hub.media import ReadOptions, clip, read_file, timed_pictures, without_repeats
from hub.media.limits import KEPT_CLIP_PIXELS, KEPT_FRAME_PIXELS, MAX_FRAMES, frame_area
from hub.media.sampling import even_steps
from tests.media.files import SAMPLES, encoded, looks_like, saved, slide

SLIDES = [slide(str(number)) for number in range(30)]
COUNTING = [(number / 10, image) for number, image in enumerate(SLIDES)]


def video_of(source, **options):
    (video,) = read_file(source, options=ReadOptions(**options))
    return video


def times(video):
    return [frame.seconds for frame in video.frames]


def assert_counts(video, expected):
    """The frames have these times, and each shows the number that the counting clip has then."""
    assert times(video) == pytest.approx(expected, abs=0.002)
    assert all(looks_like(frame.pixels, SLIDES[round(frame.seconds * 10)]) for frame in video.frames)


@pytest.mark.parametrize(
    ("name", "expected"),
    [("phone-rotated.MOV", [0.9, 2.9, 4.9]), ("recorder-no-duration.webm", [0, 2, 4]), ("animated.gif", [0, 2, 4])],
)
def test_each_sample_shows_the_clean_clips_words_at_their_true_times(name, expected):
    clean, video = video_of(SAMPLES / "clean.mp4", frames=3), video_of(SAMPLES / name, frames=3)
    assert (times(clean), clean.duration) == ([1, 3, 5], 6)
    assert not looks_like(clean.frames[0].pixels, clean.frames[1].pixels)
    assert times(video) == expected
    assert all(looks_like(ours.pixels, theirs.pixels) for ours, theirs in zip(video.frames, clean.frames, strict=True))


def test_one_frame_is_a_clip():
    assert times(video_of(SAMPLES / "one-frame.mp4")) == [0]


def test_a_clip_without_a_picture_is_a_recording():
    (part,) = read_file(SAMPLES / "sound-only.mp4")
    assert (type(part).__name__, part.name, part.unseen) == ("Audio", "sound-only.mp4", False)


def animation(format, **options):
    return saved(SLIDES[0], format, save_all=True, append_images=SLIDES[1:], duration=100, **options)


FORMS = {
    "MP4": lambda: encoded(COUNTING),
    "short open groups": lambda: encoded(COUNTING, options={"x264-params": "keyint=4:open-gop=1:scenecut=0"}),
    "HEVC": lambda: encoded(COUNTING, "mov", "libx265", options={"x265-params": "keyint=8:log-level=none"}),
    "MTS that starts late": lambda: encoded([(3600 + at, image) for at, image in COUNTING], "mpegts"),
    "Matroska that starts late": lambda: encoded([(7 + at, image) for at, image in COUNTING], "matroska"),
    "WebM": lambda: encoded(COUNTING, "webm", "libvpx"),
    "AVI": lambda: encoded(COUNTING, "avi", "mpeg4"),
    "AVI with reordered frames": lambda: encoded(COUNTING, "avi", options={"x264-params": "keyint=12:b-adapt=0"}),
    "FLV": lambda: encoded(COUNTING, "flv"),
    "WMV": lambda: encoded(COUNTING, "asf", "wmv2"),
    "MPEG-2": lambda: encoded(COUNTING, "mpeg", "mpeg2video"),
    "bare H.264": lambda: encoded(COUNTING, "h264", options={"x264-params": "keyint=12:b-adapt=0"}),
    "GIF": lambda: animation("GIF"),
    "WebP": lambda: animation("WEBP"),
    "PNG": lambda: animation("PNG"),
    "PNG with a cover": lambda: saved(
        slide("x"), "PNG", save_all=True, default_image=True, append_images=SLIDES, duration=100
    ),
    "AVIF": lambda: animation("AVIF", speed=10),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_frames_and_times(form):
    data = FORMS[form]()
    video = video_of(data, frames=6)
    assert video.duration == pytest.approx(3, abs=0.002)
    assert_counts(video, [0.2, 0.7, 1.2, 1.7, 2.2, 2.7])
    assert_counts(video_of(data, start=2.65, end=99), [2.6, 2.7, 2.8, 2.9])


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_every_rotation_comes_out_upright(degrees, mirrored):
    stored = (SLIDES[7].transpose(Transpose.FLIP_LEFT_RIGHT) if mirrored else SLIDES[7]).rotate(-degrees, expand=True)
    data = encoded([(0, stored)], prepare=lambda stream: stream.set_display_rotation(degrees, hflip=mirrored))
    assert looks_like(video_of(data).frames[0].pixels, SLIDES[7])


def test_anamorphic_frames_are_stretched_back():
    def wide_pixels(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(4, 3)

    data = encoded([(0, SLIDES[7].resize((120, 96)))], "mpegts", prepare=wide_pixels)
    assert looks_like(video_of(data).frames[0].pixels, SLIDES[7])


def test_an_interlaced_frame_shows_one_moment():
    combed = Image.new("RGB", (160, 96), "white")
    for row in range(0, 96, 2):
        combed.paste("black", (0, row, 160, row + 1))
    data = encoded([(0, combed), (0.1, combed)], "mpegts", options={"x264-params": "tff=1"})
    darkest, lightest = video_of(data).frames[0].pixels.convert("L").getextrema()
    assert lightest - darkest < 20


def test_an_hdr_clip_is_not_washed_out():
    def as_hdr(stream):
        stream.pix_fmt = "yuv420p10le"
        codec = stream.codec_context
        codec.color_trc, codec.color_primaries = ColorTrc.SMPTE2084, ColorPrimaries.BT2020
        codec.colorspace = Colorspace.BT2020

    paper_white = Image.new("RGB", (64, 64), (148, 148, 148))  # 203 nits on the PQ curve.
    assert min(video_of(encoded([(0, paper_white)], prepare=as_hdr)).frames[0].pixels.getpixel((9, 9))) > 170


def test_a_variable_rate_is_sampled_by_time_and_not_by_count():
    burst_then_slow = [*COUNTING[:10], COUNTING[15], COUNTING[22], COUNTING[29]]
    assert_counts(video_of(encoded(burst_then_slow, "matroska"), frames=4), [0.3, 0.9, 1.5, 2.2])


def test_frames_that_a_trim_hides_are_not_sampled():
    trimmed = encoded([(at - 1, image) for at, image in COUNTING])
    video = video_of(trimmed, frames=MAX_FRAMES)
    assert (video.duration, times(video)[0]) == (2, 0)
    assert looks_like(video.frames[0].pixels, SLIDES[10])


def repeated(data, count, path, **options):
    """A long MP4 made of a short one's packets, without encoding."""
    with av.open(path, "w", options=options) as target:
        stream = None
        for turn in range(count):
            with av.open(BytesIO(data)) as source:
                stream = stream or target.add_stream_from_template(source.streams.video[0])
                for packet in (packet for packet in source.demux() if packet.size):
                    shift = turn * source.streams.video[0].duration
                    packet.pts, packet.dts, packet.stream = packet.pts + shift, packet.dts + shift, stream
                    target.mux(packet)
    return path


def test_half_an_hour_is_sampled_at_keyframes_from_start_to_end(tmp_path):
    one_keyframe = encoded(COUNTING, options={"x264-params": "scenecut=0"})
    video = video_of(repeated(one_keyframe, 600, tmp_path / "long.mp4"), frames=10)
    assert video.duration == 1800
    assert times(video) == pytest.approx(range(90, 1800, 180), abs=3)
    assert all(looks_like(frame.pixels, SLIDES[0]) for frame in video.frames)


def test_a_cut_off_clip_is_refused_unless_the_range_is_whole(tmp_path):
    whole = repeated(encoded(COUNTING), 8, tmp_path / "whole.mp4", movflags="faststart").read_bytes()
    half = whole[: len(whole) // 2]
    with pytest.raises(MediaError, match=r"part\.mp4 is cut off at 0:.* of 0:24"):
        read_file(half, "part.mp4")
    assert_counts(video_of(half, frames=2, end=3), [0.7, 2.2])
    with pytest.raises(MediaError, match=r"no-index\.mp4 is cut off"):
        read_file(encoded(COUNTING)[:3000], "no-index.mp4")


def test_large_frames_are_reduced_and_many_frames_further():
    (frame,) = video_of(encoded([(0, slide("4", (3840, 2160)))], options={"preset": "ultrafast"})).frames
    assert frame.pixels.size == (1920, 1080)
    assert frame_area(1) == KEPT_FRAME_PIXELS
    assert frame_area(MAX_FRAMES) * MAX_FRAMES <= KEPT_CLIP_PIXELS


def test_vast_frames_are_refused_from_the_header():
    with pytest.raises(TooLarge, match="9000x9000 pixels"):
        read_file(b"YUV4MPEG2 W9000 H9000 F25:1 C420\nFRAME\n\x10\x80")


@pytest.mark.parametrize("suffix", [".m3u8", ".ffconcat", ".mp4"])
def test_a_playlist_opens_no_other_file_or_address(tmp_path, suffix):
    (tmp_path / "secret.ts").write_bytes(encoded(COUNTING, "mpegts"))
    hls = "#EXTM3U\n#EXT-X-TARGETDURATION:3\n#EXTINF:3,\n{}\n#EXT-X-ENDLIST\n"
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"http://127.0.0.1:{server.getsockname()[1]}/a.ts"
        for text in (hls.format("secret.ts"), hls.format(address), "ffconcat version 1.0\nfile secret.ts\n"):
            (path := tmp_path / f"list{suffix}").write_text(text)
            if suffix == ".mp4":
                with pytest.raises(MediaError):
                    read_file(path)
            else:
                assert read_file(path) == (Document(path.name, text),)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.parametrize("options", [{"frames": 0}, {"start": -1}, {"start": float("nan")}, {"start": 2, "end": 2}])
def test_impossible_settings_are_refused(options):
    with pytest.raises(InvalidRequest):
        ReadOptions(**options)


def test_a_range_past_the_end_is_refused_with_the_length():
    with pytest.raises(MediaError, match=r"clean\.mp4 ends at 0:06"):
        video_of(SAMPLES / "clean.mp4", start=10)


@given(st.lists(st.floats(0.001, 100), min_size=1, max_size=40), st.integers(1, 12), st.floats(0, 0.99))
def test_samples_rise_and_lie_in_the_range(gaps, count, start):
    starts = [sum(gaps[:index]) for index in range(len(gaps) + 1)]
    options = ReadOptions(frames=count, start=start * starts[-1])
    footage = Footage("", starts[:-1], starts[-1], starts[:-1:3], 1, None)
    chosen = list(map(starts.index, even_steps("clip", footage, options)))
    assert 1 <= len(chosen) <= count
    assert chosen == sorted(set(chosen))
    assert starts[chosen[0] + 1] > options.start


def test_repeats_are_dropped_but_not_below_what_a_model_needs():
    video = video_of(SAMPLES / "clean.mp4")
    assert [int(seconds // 2) for seconds in times(without_repeats(video, 1))] == [0, 1, 2]
    assert len(without_repeats(video, 4).frames) == 4
    assert without_repeats(video, 1).digest != video.digest
    assert without_repeats(video, 99) is video


def test_one_changed_letter_in_a_compressed_screen_recording_is_no_repeat():
    def screen(word):
        image = Image.new("RGB", (1280, 720), "white")
        for row in range(20):
            text = f"Line {row}: the total is {word if row == 9 else 'unchanged'}"
            ImageDraw.Draw(image).text((40, 30 * row), text, fill="#444", font_size=14)
        return image

    frames = [(at / 10, screen(word)) for at, word in enumerate(["138", "138", "139", "139"])]
    video = video_of(encoded(frames, options={"preset": "veryfast", "g": "3"}))
    assert times(without_repeats(video, 1)) == [0, 0.2]


def test_a_faint_change_of_the_whole_frame_is_no_repeat():
    video = clip([Frame(at, Image.new("RGB", (64, 64), (100, 100, 100 + 12 * at))) for at in range(3)], "dusk", 3)
    assert without_repeats(video, 1) is video


def test_timed_pictures_give_each_frame_its_time():
    video = video_of(SAMPLES / "animated.gif")
    _, *parts = timed_pictures(video)
    assert [text.text for text in parts[::2]] == ["At 0.0 seconds:", "At 2.0 seconds:", "At 4.0 seconds:"]
    assert [image.pixels for image in parts[1::2]] == [frame.pixels for frame in video.frames]
