"""The table of routes. Those defined here answer on the event loop, so no amount of generating can delay them."""

import time
from dataclasses import asdict

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import BaseRoute, Mount, Route

from hub.api.completions import Completions
from hub.api.guard import Guard
from hub.api.transcriptions import Transcriptions
from hub.core.openai_json import Json
from hub.service import OWNER, Service


def build_routes(service: Service) -> list[BaseRoute]:
    """Routes to put ahead of the page's own. Whoever passes the guard acts for the owner."""
    started = int(time.time())

    def card(name: str) -> Json:
        return {"id": name, "object": "model", "created": started, "owned_by": "lenshub"}

    async def models(request: Request) -> Response:
        names = dict.fromkeys(status.spec.name for status in service.models(OWNER))
        return JSONResponse({"object": "list", "data": [card(name) for name in names]})

    async def model(request: Request) -> Response:
        return JSONResponse(card(service.served(OWNER, request.path_params["name"]).name))

    async def health(request: Request) -> Response:
        return JSONResponse(asdict(service.status()))

    async def metrics(request: Request) -> Response:
        return Response(generate_latest(service.registry), media_type=CONTENT_TYPE_LATEST)

    guarded = [Middleware(Guard, settings=service.settings)]
    openai = [
        Route("/models", models),
        Route("/models/{name:path}", model),
        Route("/chat/completions", Completions(service), methods=["POST"]),
        Route("/audio/transcriptions", Transcriptions(service), methods=["POST"]),
    ]
    return [
        Mount("/v1", routes=openai, middleware=guarded),
        Route("/metrics", metrics, middleware=guarded),
        Route("/health", health),
    ]
