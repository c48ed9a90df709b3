"""The page: a frame of tabs, each in a module or package of its own, and the pieces that they share."""

from hub.ui.page import build_page
from hub.ui.theme import launch_options

__all__ = ["build_page", "launch_options"]
