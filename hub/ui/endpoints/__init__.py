"""What a program calls through `gradio_client`, or as MCP tools. Each function's docstring is what its callers read."""

from hub.service import Service
from hub.ui import compat
from hub.ui.endpoints.call import as_listener
from hub.ui.endpoints.chat import chat
from hub.ui.endpoints.ocr import ocr
from hub.ui.endpoints.transcribe import transcribe

ENDPOINTS = (chat, ocr, transcribe)


def add_endpoints(service: Service) -> None:
    for endpoint in ENDPOINTS:
        compat.add_endpoint(as_listener(service, endpoint))
