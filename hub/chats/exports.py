"""The forms in which a chat leaves: Markdown to read, JSON to import again, and Python to run."""

from hub.chats.archive import to_json
from hub.chats.snippet import to_code
from hub.chats.transcript import to_markdown

__all__ = ["to_code", "to_json", "to_markdown"]
