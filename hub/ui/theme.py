"""How the page looks. Fonts come from gradio's own files, so nothing is fetched from elsewhere."""

from pathlib import Path
from typing import Any

import gradio as gr
from gradio.themes import LocalFont

from hub.core.errors import InvalidRequest
from hub.core.settings import Settings
from hub.demos.keys import THEMES
from hub.hf.failures import explained
from hub.ui.palette import USUAL, shades

STATIC = Path(__file__).with_name("static")


def static_text(*names: str) -> str:
    """Files of `static/`, joined."""
    return "\n".join((STATIC / name).read_text(encoding="utf-8") for name in names)


def page_head() -> str:
    """Every style sheet in `static/`. gradio's `css=` would rewrite the selectors, and breaks nested rules."""
    styles = static_text(*sorted(path.name for path in STATIC.glob("*.css")))
    return f"<style>{styles}</style><script>{static_text('drafts.js')}</script>"


def launch_options(demo: Settings) -> dict[str, Any]:
    """The arguments of `Blocks.launch` that belong to the page."""
    return {
        "theme": theme_of(demo),
        "favicon_path": demo.logo or STATIC / "favicon.svg",
        "footer_links": ["api"],
    }


def theme_of(demo: Settings) -> gr.themes.Base:
    """The demo's theme or our own, in the demo's colour if it names one."""
    theme = _named_theme(demo.theme) if demo.theme else _own_theme()
    if demo.color:
        for number, shade in shades(demo.color).items():
            setattr(theme, f"primary_{number}", shade)
            setattr(theme, f"secondary_{number}", shade)
    return theme


def _named_theme(name: str) -> gr.themes.Base:
    """Given only the name, gradio would warn of a theme that it cannot get, and go on with another."""
    try:
        with explained(name):
            theme: gr.themes.Base = (
                getattr(gr.themes, name.capitalize())() if name in THEMES else gr.themes.Base.from_hub(name)
            )
    except ValueError as error:
        raise InvalidRequest(f"{name} is no gradio theme on the Hub ({error}). Check the demo's theme.") from error
    return theme


def _own_theme() -> gr.themes.Base:
    theme = gr.themes.Base(
        primary_hue=USUAL,
        secondary_hue=USUAL,
        neutral_hue="zinc",
        radius_size="lg",
        # gradio's semibold file has only a few letters, so 600 is left to fall on the bold one.
        font=[LocalFont("IBM Plex Sans", (400, 700)), "system-ui", "sans-serif"],
        font_mono=[LocalFont("IBM Plex Mono", (400, 700)), "ui-monospace", "monospace"],
    )
    return theme.set(
        body_background_fill="white",
        body_background_fill_dark="*neutral_900",
        background_fill_primary_dark="*neutral_900",
        background_fill_secondary_dark="#1f1f23",
        body_text_color_subdued="*neutral_500",
        body_text_color_subdued_dark="*neutral_400",
        border_color_primary_dark="#34343a",
        block_background_fill_dark="*neutral_900",
        block_title_text_color="*neutral_600",
        block_title_text_color_dark="*neutral_300",
        input_background_fill="*neutral_100",
        input_background_fill_dark="*neutral_800",
        input_placeholder_color="*neutral_500",
        input_placeholder_color_dark="*neutral_400",
        input_radius="*radius_md",
        color_accent="*primary_600",
        button_large_text_size="*text_md",
        button_large_radius="*radius_md",
        button_primary_background_fill="*primary_700",
        button_primary_background_fill_hover="*primary_800",
        button_primary_background_fill_dark="*primary_700",
        button_primary_background_fill_hover_dark="*primary_600",
        button_secondary_background_fill="*neutral_100",
        button_secondary_background_fill_hover="*neutral_200",
        button_secondary_background_fill_dark="*neutral_800",
        button_secondary_background_fill_hover_dark="*neutral_700",
    )
