"""What `detail` and the knobs make a picture or clip cost."""

import pytest

from hub.core.errors import InvalidRequest
from hub.core.generators import drain
from hub.core.messages import Frame
from hub.hf import fetch, parse_model
from hub.media import clip
from tests.families.harness import Subject, film, greedy, noise, photo, user
from tests.real_models import VISION_MODEL
from tests.tiny import checkpoint


@pytest.fixture(scope="module")
def smolvlm():
    return Subject(drain(fetch(parse_model(VISION_MODEL))))


@pytest.fixture(scope="module")
def minicpm():
    return Subject(checkpoint("minicpmv4_6"))


def seen(subject, media, detail, **knobs):
    return subject.cold.measure(greedy(user(media, "?"), detail=detail, processor_kwargs=knobs)).media[0]


@pytest.mark.parametrize(
    ("size", "detail", "knobs", "tiles", "resized"),
    [
        ((1024, 768), "high", {}, 13, (2048, 1536)),
        ((1024, 768), "auto", {}, 1, (512, 512)),
        ((1024, 500), "auto", {}, 3, (1024, 512)),
        ((1000, 300), "auto", {}, 1, (512, 512)),
        ((1024, 500), "low", {}, 1, (512, 512)),
        ((1024, 768), "low", {"max_pixels": 1024**2}, 5, (1024, 1024)),
    ],
)
def test_smolvlm_tiles(smolvlm, size, detail, knobs, tiles, resized):
    media = seen(smolvlm, photo(1, *size), detail, **knobs)
    assert (len(media.views), media.size) == (tiles, resized)


def test_a_grid_follows_the_pixel_budget_and_is_not_enlarged():
    qwen = Subject(checkpoint("qwen3_vl"))
    assert seen(qwen, photo(1, 128, 96), "auto").size == (128, 96)
    assert seen(qwen, photo(1, 800, 800), "low").size == (64, 64)
    assert seen(qwen, photo(1, 800, 800), "high", max_pixels=128**2).size == (128, 128)
    assert seen(qwen, film(1, 2, 400, 400), "high", max_pixels=96**2).size == (96, 96)


@pytest.mark.parametrize(("family", "kept"), [("smolvlm", 2), ("qwen3_vl", 2), ("qwen2_5_vl", 6), ("minicpmv4_6", 6)])
def test_auto_skips_repeated_frames_where_each_frame_is_timed(family, kept):
    subject = Subject(checkpoint(family))
    slides = clip([Frame(float(second), noise(second // 3)) for second in range(6)], "slides.mp4", 6)
    assert len(seen(subject, slides, "auto").times) == kept
    assert len(seen(subject, slides, "high").times) == 6


def test_frames_carry_their_true_times():
    uneven = clip([Frame(seconds, noise(i)) for i, seconds in enumerate([3.0, 61.5, 700.0])], "talk.mp4", 725)
    text = Subject(checkpoint("smolvlm")).cold.measure(greedy(user(uneven, "?"))).text
    assert all(time in text for time in ("00:03", "01:01", "11:40", "0:12:05"))


def test_minicpm_knobs(minicpm):
    large, frames = photo(1, 600, 400), film(1, 2, 300, 200)
    assert len(seen(minicpm, large, "high", slice_mode=False).views) == 1
    assert len(seen(minicpm, large, "high", max_slice_nums=2).views) == 3
    assert len(seen(minicpm, frames, "high", video_max_slice_nums=1).views) == 2
    assert len(seen(minicpm, frames, "low", video_max_slice_nums=2).views) == 6
    numbered, bare = (greedy(user(large, photo(2), "?"), processor_kwargs={"use_image_id": on}) for on in (True, False))
    assert "<image_id>1</image_id>" in minicpm.cold.measure(numbered).text
    assert "<image_id>" not in minicpm.cold.measure(bare).text


@pytest.mark.parametrize("media", [photo(1, 112, 112), film(1, 2, 112, 112)], ids=["picture", "clip"])
def test_minicpm_downsampling_reaches_processor_and_tower(minicpm, media):
    coarse, fine = (
        minicpm.answer(greedy(user(media, "?"), processor_kwargs={"downsample_mode": mode})).prompted.text.count("_pad")
        for mode in ("16x", "4x")
    )
    assert fine == 4 * coarse


@pytest.mark.parametrize(
    ("knobs", "message"),
    [
        ({"max_slice_nums": 10_000}, "whole number from 0 to 36"),
        ({"downsample_mode": "8x"}, "4x or 16x"),
        ({"slice_mode": "no"}, "true or false"),
        ({"scale_resolution": "big"}, r"cannot take photo-1\.png"),
        ({"device": "cuda"}, "no option 'device'"),
    ],
)
def test_bad_options_are_refused(minicpm, knobs, message):
    with pytest.raises(InvalidRequest, match=message):
        seen(minicpm, photo(1), "auto", **knobs)


def test_a_bad_option_of_the_model_is_refused_at_load(minicpm):
    with pytest.raises(InvalidRequest, match="no option 'slices'"):
        minicpm.open(processor_kwargs={"slices": 2})
