"""Keeps the checkout's `spaces/` folder from passing for Hugging Face's `spaces` package."""

import sys
from importlib.machinery import PathFinder


def hide_spaces_folder() -> None:
    """Call before importing gradio, which with SPACE_ID set calls into whatever imports as `spaces`.

    Where the real package is absent, Python takes any folder of that name for an empty one.
    """
    found = PathFinder.find_spec("spaces")
    if found is not None and found.origin is None:
        sys.modules.setdefault("spaces", None)  # type: ignore[arg-type]  # The documented way to make an import fail.
