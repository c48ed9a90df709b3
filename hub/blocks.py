"""The page in a Python program."""

from __future__ import annotations

import atexit
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hub.cli.keywords import settings_from_keywords
from hub.deploy.shadowing import hide_spaces_folder

if TYPE_CHECKING:
    import gradio as gr


def demo(*models: str | Path, public: bool = True, **settings: Any) -> gr.Blocks:
    """The page and its endpoints, to launch, to mount in FastAPI, or to render inside other Blocks.

    Args:
        models: Hub ids or folders. The first loads when the app starts.
        public: Everyone is a visitor, but for the `owner` or the first login of `auth`. Otherwise all are the owner.
        settings: The keys of a demo file, the fields of `LoadOptions`, and the other flags of `lenshub serve`.
    """
    chosen = settings_from_keywords({"model": models, "public": public is None or public, **settings}, os.environ)
    hide_spaces_folder()
    from hub.deploy.services import create_service
    from hub.server.demo_blocks import DemoBlocks

    service = create_service(chosen)
    atexit.register(service.close)
    return DemoBlocks.of(service)
