"""What a link to the app unfolds into where it is posted: a title, a line and a picture."""

import io
import re
import textwrap

from markupsafe import Markup
from PIL import Image, ImageDraw, ImageFont, ImageOps

from hub.core.settings import Settings
from hub.demos.keys import SHORT_DESCRIPTION
from hub.demos.logos import is_svg, logo_pixels
from hub.media import MAX_FILE_BYTES
from hub.media.pictures import decode, open_picture
from hub.media.source import Source
from hub.ui import compat
from hub.ui.markdown import render_markdown
from hub.ui.palette import shades
from hub.ui.views import render

THUMBNAIL = "thumbnail.png"
SIZE = WIDTH, HEIGHT = 1200, 630
_MARGIN = 90
_PICTURE = r"!\[[^\[\]]*\]\([^()]*\)"
_BADGE = re.compile(rf"\[{_PICTURE}\]\([^()]*\)|{_PICTURE}")
"""A picture in Markdown, linked or not. A model's description often opens with a row of them."""


def short_description(demo: Settings) -> str:
    """Plain text: the demo's own line, or as many whole sentences of its description as fit, or else words."""
    if demo.short_description:
        return demo.short_description
    html = render_markdown(_BADGE.sub("", demo.description))
    paragraph = re.search(r"<p\b.*?</p>", html, re.DOTALL)
    plain = Markup(paragraph[0] if paragraph else html).striptags()
    if len(plain) <= SHORT_DESCRIPTION:
        return plain
    sentences = max(plain.rfind(end, 0, SHORT_DESCRIPTION + 1) for end in (". ", "! ", "? "))
    return plain[: sentences + 1] if sentences > 15 else textwrap.wrap(plain, SHORT_DESCRIPTION - 1)[0] + "…"


def meta_tags(demo: Settings, root: str, title: str = "") -> Markup:
    """For a page's head. `root` is the app's whole address, without a final slash."""
    line = short_description(demo) or "Chat with a model in your browser."
    return render("unfolding.html", title=title or demo.title, site=demo.title, line=line, image=f"{root}/{THUMBNAIL}")


def thumbnail(demo: Settings) -> bytes:
    """A PNG of the demo's own picture, or of one that is drawn from its logo, title and colour."""
    if demo.thumbnail:
        with open_picture(Source.checked(demo.thumbnail, None, MAX_FILE_BYTES)) as image:
            pixels = decode(image, demo.thumbnail.name)
        pixels.thumbnail((WIDTH, WIDTH))
    else:
        pixels = _drawn(demo)
    encoded = io.BytesIO()
    pixels.save(encoded, "PNG")
    return encoded.getvalue()


def _drawn(demo: Settings) -> Image.Image:
    colors = shades(demo.color)
    canvas = Image.new("RGB", SIZE, colors[50])
    draw = ImageDraw.Draw(canvas)
    draw.rectangle((0, HEIGHT - 28, WIDTH, HEIGHT), colors[700])
    if demo.logo and not is_svg(demo.logo):
        logo = ImageOps.contain(logo_pixels(demo.logo), (480, 130))
        canvas.paste(logo, (_MARGIN, 80), logo)
    else:
        draw.circle((_MARGIN + 60, 145), 60, outline=colors[600], width=13)
        draw.circle((_MARGIN + 60, 145), 23, colors[600])
    top = 255
    for text, size, weight, color in ((demo.title, 76, "Bold", 950), (short_description(demo), 36, "Regular", 800)):
        font = ImageFont.truetype(compat.font_file(weight), size)
        for line in _lines(text, font):
            draw.text((_MARGIN, top), line, colors[color], font)
            top += round(1.2 * size)
        top += 22
    return canvas


def _lines(text: str, font: ImageFont.FreeTypeFont) -> list[str]:
    """Up to two. A text in letters that the font lacks is left to the link's own title; an emoji is only left out."""
    missing = bytes(font.getmask("\uffff"))
    lacking = {sign for sign in set(text) if not sign.isspace() and bytes(font.getmask(sign)) == missing}
    if any(sign.isalnum() for sign in lacking):
        return []
    text = " ".join(text.translate(dict.fromkeys(map(ord, lacking))).split())
    wrappings = (textwrap.wrap(text, width, max_lines=2, placeholder="…") for width in range(70, 5, -1))
    return next(lines for lines in wrappings if all(font.getlength(line) <= WIDTH - 2 * _MARGIN for line in lines))
