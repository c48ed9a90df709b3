"""The service that suits where an app runs: ZeroGPU's workers, or a scheduler on this machine."""

import os
from dataclasses import replace

from hub.backends.protocol import OpenBackend
from hub.backends.registry import default_models, open_backend
from hub.core.settings import Settings
from hub.deploy import zerogpu
from hub.engine.scheduler import Scheduler
from hub.models.catalog import advice_on, default_ocr_model
from hub.service import Service
from hub.service.budgets import request_budget


def create_service(settings: Settings, opener: OpenBackend = open_backend) -> Service:
    """Call its `start` next. Only on ZeroGPU are the models loaded by then."""
    if zerogpu.is_zerogpu(os.environ):
        return zerogpu.start_service(settings)
    if not settings.models:
        models = default_models(settings.options)
        advice = {} if settings.options.is_remote else advice_on(models[0], settings.options.device)
        alone = not (settings.public or settings.auth)  # Visitors could not load another model.
        reader = default_ocr_model(settings.options.device) if alone and settings.options.runs_on_torch else ""
        settings = replace(settings, models=models, advice=advice, ocr_model=reader)
    return Service(settings, Scheduler(settings.queue.active, request_budget(settings)), opener)
