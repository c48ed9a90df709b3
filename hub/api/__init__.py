"""The OpenAI-compatible API, with `/health` and `/metrics`."""

from hub.api.routes import build_routes

__all__ = ["build_routes"]
