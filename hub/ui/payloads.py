"""What a view's script gave to `trigger`. It is the client's word, and can be of any shape."""

import gradio as gr

from hub.core.surrogates import mended
from hub.ui import compat


def sent_text(event: gr.EventData, name: str) -> str:
    sent = compat.event_payload(event)
    return str(mended(sent.get(name) or "")) if isinstance(sent, dict) else ""
