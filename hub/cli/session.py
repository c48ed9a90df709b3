"""One model in this process, for the commands that answer in the terminal."""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

from hub.cli.flags import load_options
from hub.cli.terminal import ProgressLine
from hub.settings import Settings

if TYPE_CHECKING:
    from hub.service import ModelSpec, Service


@contextmanager
def loaded_model(args: argparse.Namespace) -> Iterator[tuple[Service, ModelSpec]]:
    """A service with the model of `-m` and the load flags in memory. Call it as `hub.service.OWNER`."""
    from hub.engine.inline import InlineRunner
    from hub.models.catalog import default_model
    from hub.service import OWNER, Service

    name = args.model or default_model()
    with closing(Service(Settings(models=(name,), options=load_options(args)), InlineRunner())) as service:
        spec = service.spec(name)
        ProgressLine(name).follow(service.load(OWNER, spec))
        yield service, spec
