"""The answers that examples bring with them, which cost a visitor no wait and no quota."""

from hub.chats import Setup
from hub.core.events import Events, Finished, Notice, TextDelta
from hub.core.settings import Example, Settings


def fits(example: Example, setup: Setup, demo: Settings) -> bool:
    """Whether its answer stands for what was asked: of its model, and with the settings that a chat starts with."""
    untouched = Setup(model=example.model or setup.model, quant=setup.quant, system=demo.system_prompt)
    return bool(example.answer) and setup == untouched


def replayed(example: Example) -> Events:
    yield TextDelta(example.answer)
    origin = "was computed when the demo was exported" if example.model else "was supplied with the demo"
    yield Notice(f"Saved answer: it {origin}. Press Retry for a new one.")
    yield Finished("stop", 0, 0)
