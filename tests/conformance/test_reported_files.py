"""Files after public bug reports, from the `shared` folder beside the checkout."""

import pytest

from hub.core.errors import MediaError
from hub.media import read_file
from hub.ui.markdown import render_markdown
from tests.processes import ROOT

REPORTED = ROOT.parent / "shared" / "samples" / "reported"
pytestmark = pytest.mark.skipif(not REPORTED.is_dir(), reason="there is no shared folder beside the checkout")


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("filled-form.pdf", "Amount due: 4821.50"),
        ("arabic.pdf", "ذهب الولد إلى المدرسة"),
        ("coloured-level.log", "\x1b["),
        ("units-cp1252.csv", "°C"),
        ("header-gbk.csv", "日期,金额"),
    ],
)
def test_a_text_model_gets_the_words(name, words):
    assert words in read_file(REPORTED / name, vision=False)[0].text


def test_a_text_with_a_stray_byte_says_how_it_was_read():
    assert read_file(REPORTED / "utf8-one-stray-byte.log")[0].encoding == "windows-1252"


def test_a_panorama_is_whole_and_a_raw_photo_is_refused():
    assert read_file(REPORTED / "panorama-no-end-marker.jpg")[0].pixels.size == (640, 160)
    with pytest.raises(MediaError, match="RAW"):
        read_file(REPORTED / "raw-photo.dng")


def test_prices_keep_their_dollar_signs():
    text = (REPORTED / "prices.md").read_text()
    assert render_markdown(text).count("$") == text.count("$")
