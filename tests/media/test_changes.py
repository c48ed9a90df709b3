"""Frames are taken, and scenes are cut, where the picture changes."""

from functools import cache

import numpy as np
import pytest
from PIL import Image

from hub.core.generators import drain
from hub.media import ReadOptions, read_file, sampling
from hub.media.changes import change, thumbnail
from hub.media.scenes import find_cuts
from tests.media.files import saved
from tests.speaking import film, grainy, recording, sign

SMALL = (160, 120)
ROOM, LION = sign("ROOM", "silver", SMALL), sign("LION", "orange", SMALL)


@cache
def five_minutes(start=116, noise=6, keyint=20):
    scenes = [(0, ROOM), (start, LION), (start + 10, ROOM)]
    return film(scenes, 300, fps=2, noise=noise, **{"x264-params": f"keyint={keyint}:scenecut=0"})


def times(data, **options):
    return [frame.seconds for frame in read_file(data, options=ReadOptions(**options))[0].frames]


def cuts(data, most=100):
    footage = read_file(data, options=ReadOptions(frames=1))[0].footage
    return drain(find_cuts(footage, 0, footage.duration, most))


@pytest.mark.parametrize("keyint", [20, 1000])
@pytest.mark.parametrize("start", [0, 116, 290])
@pytest.mark.parametrize("costly", [False, True])
def test_a_ten_second_scene_in_five_minutes_is_among_eight_frames(start, keyint, costly, monkeypatch):
    monkeypatch.setattr(sampling, "DECODED_PIXELS", 0 if costly else 10**9)
    taken = times(five_minutes(start, 0, keyint))
    assert len(taken) == 8
    assert any(start <= time < start + 10 for time in taken)


def test_a_cameras_noise_is_no_change():
    still = film([(0, ROOM)], 60, fps=2, noise=14)
    assert times(still) == times(still, spacing="even")
    assert cuts(still) == ([0], 1)
    assert sum(116 <= time < 126 for time in times(five_minutes())) == 1


def test_a_frame_count_or_high_detail_gives_even_steps():
    even = times(five_minutes(), spacing="even")
    assert not any(116 <= time < 126 for time in even)
    assert times(five_minutes(), frames=8) == even != times(five_minutes(), frames=8, spacing="changes")
    assert [ReadOptions().for_detail(detail).evenly for detail in ("auto", "low", "high")] == [False, False, True]


def test_many_short_scenes_take_the_frames_of_a_long_one():
    slides = [(4 * index, sign(f"No {index}", size=SMALL)) for index in range(8)]
    assert [min(7, time // 4) for time in times(film(slides, 200, fps=2))] == list(range(8))


def test_a_scene_that_returns_is_taken_again():
    scenes = [(0, ROOM), (30, LION), (36, ROOM), (140, LION), (146, ROOM)]
    assert [time // 100 for time in times(film(scenes, 200, fps=2)) if 30 <= time < 36 or 140 <= time < 146] == [0, 1]


def test_a_scene_stands_out_in_a_pan():
    coarse = np.random.default_rng(0).integers(60, 160, (6, 60, 3), np.uint8)
    view = Image.fromarray(coarse).resize((1400, 120), Image.Resampling.BICUBIC)
    frames = [(i / 2, LION if 232 <= i < 252 else view.crop((2 * i, 0, 2 * i + 160, 120))) for i in range(600)]
    data = recording(None, "mp4", frames=frames, fps=2)
    assert sum(116 <= time < 126 for time in times(data)) == 1
    starts, found = cuts(data)
    assert {116, 126} <= set(starts)
    assert 4 <= found <= 6


def test_an_animation_is_sampled_by_its_changes_too():
    frames = [sign(f"{'LION' if index == 20 else 'ROOM'}", size=SMALL) for index in range(80)]
    for index, frame in enumerate(frames):
        frame.putpixel((0, 0), (index, 0, 0))  # Or the same frames would be saved as one.
    assert 2 in times(saved(frames[0], "PNG", save_all=True, append_images=frames[1:], duration=100))


@pytest.mark.parametrize("costly", [False, True])
def test_cuts_have_their_true_times_between_keyframes_too(costly, monkeypatch):
    monkeypatch.setattr("hub.media.scenes.DECODED_PIXELS", 0 if costly else 10**9)
    assert cuts(five_minutes()) == ([0, 116, 126], 3)


def test_past_the_limit_the_clearest_cuts_are_kept():
    data = film([(0, ROOM), (5, sign("ROOMS", "silver", SMALL)), (10, LION)], 15)
    assert cuts(data) == ([0, 5, 10], 3)
    assert cuts(data, most=2) == ([0, 10], 3)


@pytest.mark.parametrize("noise", [0, 5, 20])
def test_one_letter_of_a_sign_is_a_change_in_any_light(noise):
    rng = np.random.default_rng(noise)
    first, again, other = (thumbnail(grainy(sign(f"GATE {n}", "silver", (640, 480)), noise, rng)) for n in (43, 43, 48))
    assert change(first, again) == 0 < change(first, other)
