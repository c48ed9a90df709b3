"""lenshub: chat with any text or vision-language model on the Hugging Face Hub.

The names in `__all__` are the public interface; every submodule is internal. Those that need a heavy library are
imported when first used.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from hub.core.errors import InvalidRequest, LenshubError, ModelError
from hub.core.events import (
    Finished,
    Notice,
    Passage,
    Progress,
    Prompted,
    ReasoningDelta,
    Retrieved,
    TextDelta,
    Token,
    ToolCalled,
    collect,
)
from hub.core.info import Knob, ModelInfo
from hub.core.messages import (
    Audio,
    Document,
    Image,
    Message,
    Reasoning,
    Segment,
    Text,
    ToolCall,
    ToolResult,
    Transcript,
    Video,
)
from hub.core.options import LoadOptions
from hub.core.request import Request, Sampling, Tool

if TYPE_CHECKING:
    from hub.backends.protocol import Backend, BackendLoader
    from hub.blocks import demo
    from hub.media import ReadOptions, read_file
    from hub.model import Model, load
    from hub.models.families import Family
    from hub.models.inputs.base import InputProcessor
    from hub.models.tokenizers import load_tokenizer
    from hub.output import ReasoningFormat, ToolFormat
    from hub.tokenizer import SplitRule, Tokenizer

_LAZY = {
    "Backend": "hub.backends.protocol",
    "BackendLoader": "hub.backends.protocol",
    "demo": "hub.blocks",
    "Family": "hub.models.families",
    "InputProcessor": "hub.models.inputs.base",
    "Model": "hub.model",
    "load": "hub.model",
    "ReadOptions": "hub.media",
    "read_file": "hub.media",
    "ReasoningFormat": "hub.output",
    "ToolFormat": "hub.output",
    "load_tokenizer": "hub.models.tokenizers",
    "SplitRule": "hub.tokenizer",
    "Tokenizer": "hub.tokenizer",
}

__all__ = [
    "Audio",
    "Backend",
    "BackendLoader",
    "Document",
    "Family",
    "Finished",
    "Image",
    "InputProcessor",
    "InvalidRequest",
    "Knob",
    "LenshubError",
    "LoadOptions",
    "Message",
    "Model",
    "ModelError",
    "ModelInfo",
    "Notice",
    "Passage",
    "Progress",
    "Prompted",
    "ReadOptions",
    "Reasoning",
    "ReasoningDelta",
    "ReasoningFormat",
    "Request",
    "Retrieved",
    "Sampling",
    "Segment",
    "SplitRule",
    "Text",
    "TextDelta",
    "Token",
    "Tokenizer",
    "Tool",
    "ToolCall",
    "ToolCalled",
    "ToolFormat",
    "ToolResult",
    "Transcript",
    "Video",
    "collect",
    "demo",
    "load",
    "load_tokenizer",
    "read_file",
]


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'hub' has no attribute {name!r}")
    return getattr(import_module(_LAZY[name]), name)
