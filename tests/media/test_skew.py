import pytest
from PIL import Image

from hub.media import list_pages
from hub.media.skew import skew_of, turned
from tests.media.files import SAMPLES, long_pdf

PAGE = list_pages(long_pdf(1))[0].render()


@pytest.mark.parametrize(("degrees", "found"), [(0, 0), (0.5, 0), (3, 3), (-7.5, -7.5)])
def test_the_slant_of_a_page_is_found_and_taken_out(degrees, found):
    askew = PAGE.rotate(degrees, Image.Resampling.BICUBIC, expand=True, fillcolor="saddlebrown")
    assert skew_of(askew) == pytest.approx(found, abs=0.25)
    assert skew_of(turned(askew, skew_of(askew))) == 0


@pytest.mark.parametrize("name", ["clean.png", "one-pixel.png"])
def test_a_picture_without_slanted_lines_stays(name):
    assert skew_of(list_pages(SAMPLES / name)[0].render()) == 0
