"""One model in this process, for the commands that answer in the terminal."""

from __future__ import annotations

import argparse
import gc
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

from hub.cli.flags import load_options
from hub.cli.terminal import ProgressLine
from hub.core.settings import Settings

if TYPE_CHECKING:
    from hub.service import ModelSpec, Service


@contextmanager
def loaded_model(args: argparse.Namespace) -> Iterator[tuple[Service, ModelSpec]]:
    """A service with the model of `-m` and the load flags in memory. Call it as `hub.service.OWNER`."""
    from hub.backends.registry import default_models, open_backend
    from hub.engine.inline import InlineRunner
    from hub.service import OWNER, Service

    options = load_options(args)
    name = args.model or default_models(options)[0]
    with closing(Service(Settings(models=(name,), options=options), InlineRunner(), open_backend)) as service:
        spec = service.spec(name)
        with _collector_paused():
            ProgressLine(name).follow(service.load(OWNER, spec))
        yield service, spec


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Importing torch and transformers makes a million lasting objects, which it would search again and again."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
