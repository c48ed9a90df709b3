"""What each client of the API is sent to do. A script's arguments are the server's address and its key."""

import base64
import json
import sys
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

URL, KEY = sys.argv[1:3]
PNG = (Path(__file__).parents[2] / "samples" / "clean.png").read_bytes()
ENCODED = base64.b64encode(PNG).decode()
DATA_URL = f"data:image/png;base64,{ENCODED}"
READ = "What does the sign say?"
CAPITAL = "What is the capital of France? Answer in one word."
FORECAST = "What is the weather in Oslo?"
PICTURED = [{"type": "image_url", "image_url": {"url": DATA_URL}}, {"type": "text", "text": READ}]
PARAMETERS = {
    "type": "object",
    "properties": {"city": {"type": "string", "enum": ["Oslo", "Lima"]}},
    "required": ["city"],
    "additionalProperties": False,
}
WEATHER = {"name": "weather", "description": "Today's weather.", "parameters": PARAMETERS}


class Verdict(BaseModel):
    mood: Literal["glad", "sad"]
    sure: bool


def user(content):
    return [{"role": "user", "content": content}]


def refusal(kind, call):
    """The exception of this kind that a call raises."""
    try:
        call()
    except kind as error:
        return error
    raise AssertionError(f"No {kind.__name__} was raised.")


def report(**results):
    print(json.dumps(results))
