"""The HTTP API: one transport, a package for each dialect, and `/health` and `/metrics`."""

from hub.api.routes import build_routes

__all__ = ["build_routes"]
