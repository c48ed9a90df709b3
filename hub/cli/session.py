"""One model in this process, for the commands that answer in the terminal."""

from __future__ import annotations

import argparse
import atexit
import gc
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

from hub.cli.flags import load_options
from hub.cli.terminal import INTERRUPTED, ProgressLine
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
    settings = Settings(models=(name,), options=options, speech_model=getattr(args, "speech_model", ""))
    with closing(Service(settings, InlineRunner(), open_backend)) as service:
        spec = service.spec(name)
        with _collector_paused():
            ProgressLine(name).follow(service.load(OWNER, spec))
        yield service, spec


@contextmanager
def batching_service(args: argparse.Namespace) -> Iterator[tuple[Service, ModelSpec]]:
    """A service that takes several pages at once, and the model for them, which loads when it is first needed."""
    from hub.backends.registry import default_reader

    options = load_options(args)
    name = args.model or default_reader(options)
    with scheduled_service(Settings(models=(name,), options=options, layout_model=args.layout_model)) as service:
        yield service, service.spec(name)


@contextmanager
def scheduled_service(settings: Settings) -> Iterator[Service]:
    """A service that steps several requests together."""
    from hub.engine.scheduler import Scheduler
    from hub.service import Service
    from hub.service.budgets import request_budget

    scheduler = Scheduler(settings.queue.active, request_budget(settings))
    try:
        with closing(Service(settings, scheduler)) as service:
            yield service
    except KeyboardInterrupt:
        atexit.register(leave_unfinished_work, INTERRUPTED)
        raise


def leave_unfinished_work(status: int) -> None:
    """A load cannot be interrupted, and the interpreter aborts if it shuts down around a thread in native code."""
    from hub.engine.scheduler import THREAD_NAME

    if any(thread.name == THREAD_NAME for thread in threading.enumerate()):
        sys.stdout.flush()
        os._exit(status)


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Importing torch and transformers makes a million lasting objects, which it would search again and again."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
