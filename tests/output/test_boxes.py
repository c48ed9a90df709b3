from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from hub.media import read_file
from hub.output.boxes import Box, find_boxes, without_locations
from hub.output.drawing import draw_boxes

SAMPLES = Path(__file__).parents[1] / "samples"
CORNERS = ((0.1, 0.2), (0.5, 0.2), (0.5, 0.8), (0.1, 0.8))


def locations(*numbers):
    return "".join(f"<|LOC_{number}|>" for number in numbers)


@pytest.mark.parametrize(
    "answer",
    [
        '```json\n[\n\t{"bbox_2d": [100, 200, 500, 800], "label": "cat"}\n]\n```',
        'It is here: {"label": "cat", "bbox_2d": [500.0, 800.0, 100, 200]}.',
        '{"objects": [{"ref": "cat", "bbox": [[100, 200, 500, 800]]}]}',
        '[{"bbox_2d": [100, 200, 500, 800], "text_content": "cat"}, {"bbox_2d": [1, 2, 3',
        "<ref>cat</ref><box>100 200 500 800</box><ref>dog</ref><box>1 2 30 4",
        "<ref>cat</ref><box>[[100, 200, 500, 800]]</box>",
        "<ref>cat</ref><quad>100 200 500 200 500 800 100 800</quad>",
        "<|object_ref_start|>cat<|object_ref_end|><|box_start|>(100,200),(500,800)<|box_end|>",
        "cat" + locations(100, 200, 500, 200, 500, 800, 100, 800) + "\ndog" + locations(1, 2, 3),
        "cat" + locations("BEGIN", 100, 200, 500, 200, 500, 800, 100, 800, "END"),
    ],
)
def test_every_form_gives_the_same_box(answer):
    assert find_boxes(answer, "per-mille", (640, 480)) == [Box("cat", CORNERS)]


def test_resized_pixels_are_fractions_of_the_size_that_the_model_saw():
    answer = '{"bbox_2d": [28, 28, 140, 112], "label": "cat"}'
    assert find_boxes(answer, "resized-pixels", (280, 140)) == [Box("cat", CORNERS)]
    assert find_boxes(answer, "resized-pixels", None) == []


def test_a_name_covers_every_box_up_to_the_next_name():
    answer = "<ref>cat</ref><box>0 0 9 9</box><box>0 0 8 8</box> and <ref>dog</ref><box>0 0 7 7</box>"
    assert [box.label for box in find_boxes(answer)] == ["cat", "cat", "dog"]


def test_spotting_keeps_slanted_corners_and_labels_with_digits():
    answer = f"GATE 47{locations(100, 100, 900, 300, 880, 400, 80, 200)}\n出口{locations(0, 0, 9, 0, 9, 9, 0, 9)}"
    first, second = find_boxes(answer)
    assert first == Box("GATE 47", ((0.1, 0.1), (0.9, 0.3), (0.88, 0.4), (0.08, 0.2)))
    assert second.label == "出口"
    assert without_locations(answer) == "GATE 47\n出口"


@pytest.mark.parametrize(
    "answer", ["[1, 2, 3, 4]", "f() { return 1; }", '{"bbox_2d": [1, 2, 3]}', '{"bbox_2d": [1, 2, NaN, "4"]}']
)
def test_other_numbers_are_no_boxes(answer):
    assert find_boxes(answer) == []


PIECES = ['{"bbox_2d": [', "], ", "]}", '"label": "a}"}', "<ref>", "<box>", "</box>", "<|LOC_7|>", "5,", "-3,", "2000"]


@given(st.lists(st.sampled_from([*PIECES, "<box>0 -5 1200 40</box>"]) | st.text(max_size=3), max_size=30))
def test_any_text_gives_boxes_inside_the_picture_that_can_be_drawn(pieces):
    boxes = find_boxes("".join(pieces))
    assert all(0 <= value <= 1 for box in boxes for point in box.points for value in point)
    assert draw_boxes(Image.new("RGB", (1, 1)), boxes).size == (1, 1)


def test_a_box_lands_on_the_letters_of_a_rotated_resized_photo():
    (clean,), (photo,) = (read_file(SAMPLES / name) for name in ("clean.png", "phone-exif6.JPG"))
    seen = (252, 196)
    letters = clean.pixels.resize(seen).convert("L").point(lambda value: value < 128).getbbox()
    boxes = find_boxes(f'{{"bbox_2d": {list(letters)}}}', "resized-pixels", seen)

    drawn = np.asarray(draw_boxes(photo.pixels, boxes)).astype(int)

    outline = Image.fromarray(drawn[..., 0] - drawn[..., 2] > 100).getbbox()
    assert outline == pytest.approx(clean.pixels.convert("L").point(lambda value: value < 128).getbbox(), abs=5)
    assert np.ptp(np.asarray(photo.pixels), axis=2).max() < 50, "the photo itself is not drawn on"


@pytest.mark.parametrize("label", ["cat", "猫\n" * 100])
def test_a_label_is_drawn_inside_the_picture_even_at_its_edge(label):
    blank, corners = Image.new("RGB", (200, 100), "white"), ((0.95, 0), (1, 0), (1, 0.1), (0.95, 0.1))
    plain, labelled = (np.asarray(draw_boxes(blank, [Box(text, corners)])) for text in ("", label))
    assert (plain != labelled).any(axis=2).sum() > 200
