"""The table of routes. Those defined here answer on the event loop, so no amount of generating can delay them."""

import time
from dataclasses import asdict
from typing import Any

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.types import ASGIApp

from hub.api.chat import CHAT
from hub.api.completions import Completions, TokenCounts
from hub.api.dialect import ApiDialect
from hub.api.guard import Guard
from hub.api.messages import MESSAGES
from hub.api.naming import meant_model, served_names
from hub.api.reading import RequestReader
from hub.api.responses import RESPONSES
from hub.api.transcriptions import Transcriptions
from hub.service import Service


def build_routes(service: Service) -> list[BaseRoute]:
    """Routes to put ahead of the page's own. Whoever passes the guard acts for the owner."""
    started = int(time.time())

    async def models(request: Request) -> Response:
        dialect = _spoken(request)
        return JSONResponse(dialect.model_list([dialect.model_card(name, started) for name in served_names(service)]))

    async def model(request: Request) -> Response:
        spec = meant_model(service, request.path_params["name"])
        return JSONResponse(_spoken(request).model_card(spec.name, started))

    async def health(request: Request) -> Response:
        return JSONResponse(asdict(service.status()))

    async def metrics(request: Request) -> Response:
        return Response(generate_latest(service.registry), media_type=CONTENT_TYPE_LATEST)

    reader = RequestReader(service)
    posted: dict[str, ASGIApp] = {
        "/chat/completions": Completions(service, reader, CHAT),
        "/responses": Completions(service, reader, RESPONSES),
        "/responses/input_tokens": TokenCounts(service, reader, RESPONSES, {"object": "response.input_tokens"}),
        "/messages": Completions(service, reader, MESSAGES),
        "/messages/count_tokens": TokenCounts(service, reader, MESSAGES),
        "/audio/transcriptions": Transcriptions(service),
    }
    routes = [Route("/models", models), Route("/models/{name:path}", model)]
    routes += (Route(path, endpoint, methods=["POST"]) for path, endpoint in posted.items())
    guarded = [Middleware(Guard, settings=service.settings, spoken=_spoken)]
    return [
        Mount("/v1", routes=routes, middleware=guarded),
        Route("/metrics", metrics, middleware=guarded),
        Route("/health", health),
    ]


def _spoken(request: Request) -> ApiDialect[Any]:
    """Whose manners a request expects. Anthropic's clients name their version on routes that both have, too."""
    is_anthropic = "/v1/messages" in request.scope["path"] or "anthropic-version" in request.headers
    return MESSAGES if is_anthropic else CHAT
