import io
import random

import gradio as gr
import pytest
from PIL import Image, ImageColor

from hub.core.settings import Settings
from hub.demos import keys, read_demo
from hub.ui import compat
from hub.ui.palette import contrast, shades
from hub.ui.tabs import TABS
from hub.ui.theme import theme_of
from hub.ui.unfolding import short_description, thumbnail
from tests.demos.samples import FULL, write_demo


def test_a_demo_can_name_every_tab_theme_and_palette_that_there_is():
    assert set(keys.TABS) == {tab.name for tab in TABS if not tab.for_owner}
    themes = {name.lower() for name, kind in vars(gr.themes).items() if gr.themes.Base in getattr(kind, "__mro__", ())}
    assert set(keys.THEMES) == themes
    assert set(keys.PALETTES) == {
        name for name, it in vars(gr.themes.colors).items() if isinstance(it, gr.themes.Color)
    }


def test_a_colour_goes_over_a_theme():
    css = compat.theme_css(theme_of(Settings(theme="soft", color="#e11d48")))
    assert "--primary-700: #e11d48;" in css and "Montserrat" in css


def test_any_colour_is_legible_in_light_and_dark():
    for color in ("white", "black", "#ff0", *(f"#{random.Random(n).randbytes(3).hex()}" for n in range(50))):
        rgb = {number: ImageColor.getrgb(shade) for number, shade in shades(color).items()}
        assert min(contrast(rgb[700], (255, 255, 255)), contrast(rgb[400], (24, 24, 27))) >= 4.5


@pytest.mark.parametrize(
    ("description", "line"),
    [
        ("**Acme-VL** reads receipts.\n\nMore here.", "Acme-VL reads receipts."),
        ("# Acme\n\nReads [receipts](https://a.test) & `bills` <b>", "Reads receipts & bills <b>"),
        ("It reads your receipts. " + "And more, " * 9, "It reads your receipts."),
        ("word " * 30, "word " * 11 + "word…"),
        ("读" * 70, "读" * 59 + "…"),
        ("## Only *a* heading", "Only a heading"),
        ("[![Paper](https://a.test/b.svg)](https://a.test) ![Logo](a.png)\n\nReads bills.", "Reads bills."),
        ("", ""),
    ],
)
def test_the_short_description_is_plain_and_short(description, line):
    assert short_description(Settings(description=description)) == line


def test_the_thumbnail_has_the_logo_and_only_letters_that_can_be_drawn(tmp_path):
    drawn = Image.open(io.BytesIO(thumbnail(Settings(**read_demo(write_demo(tmp_path, FULL))))))
    assert drawn.getpixel((155, 145)) == ImageColor.getrgb("#e11d48")
    assert (
        thumbnail(Settings(title="Acme 🧾")) == thumbnail(Settings(title="Acme")) != thumbnail(Settings(title="W" * 99))
    )
    assert thumbnail(Settings(title="读")) == thumbnail(Settings(title="写写"))
