"""The Demo tab's form, to and from the settings that it stands for. `read_keys` checks it as it would a file."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from pydantic import BaseModel

from hub.core.errors import InvalidRequest
from hub.core.settings import Defaults, Settings
from hub.demos import read_keys
from hub.demos.writing import demo_keys, settings_table
from hub.service import ModelSpec
from hub.ui.chat.form import default_fields, read_options, read_setup


class ExampleRow(BaseModel):
    prompt: str = ""
    files: list[str] = []
    answer: str = ""
    model: str = ""


class DemoForm(BaseModel):
    """The fields are a demo file's keys, and a file is its path on the server.

    Attributes:
        models: One a line.
        links: One a line: its label, and then its address.
        settings: As the Chat tab's sidebar names them.
    """

    title: str = ""
    description: str = ""
    short_description: str = ""
    emoji: str = ""
    color: str = ""
    theme: str = ""
    logo: str = ""
    thumbnail: str = ""
    links: str = ""
    models: str = ""
    speech_model: str = ""
    tabs: list[str] = []
    system_prompt: str = ""
    settings: dict[str, str] = {}
    locked: list[str] = []
    examples: list[ExampleRow] = []
    cache_examples: bool = False
    feedback: bool = False
    feedback_dataset: str = ""
    sign_in: bool = False

    @classmethod
    def of(cls, demo: Settings) -> DemoForm:
        frames = {"frames": str(demo.defaults.frames)} if demo.defaults.frames else {}
        typed = {
            "models": "\n".join(demo.models),
            "links": "\n".join(f"{link.label} {link.url}" for link in demo.links),
            "settings": default_fields(demo) | frames,
        }
        return cls.model_validate(demo_keys(demo, str) | typed)

    @property
    def files(self) -> list[str]:
        return [*filter(None, (self.logo, self.thumbnail)), *(file for row in self.examples for file in row.files)]

    def read(self) -> Settings:
        keys: dict[str, Any] = self.model_dump(exclude_defaults=True) | {
            "models": _lines(self.models),
            "links": self._links(),
            "settings": settings_table(self._defaults()),
            "examples": [row.model_dump() for row in self.examples if row.prompt.strip() or row.files],
            "feedback": self.feedback,
        }
        return replace(Settings(demo=True), **read_keys(keys))

    def _links(self) -> dict[str, str]:
        links = {}
        for line in _lines(self.links):
            *words, address = line.split()
            if not (label := " ".join(words).rstrip(" :=")) or label in links:
                raise InvalidRequest(f"Give each link a label of its own, as in: Paper {address}")
            links[label] = address
        return links

    def _defaults(self) -> Defaults:
        setup = read_setup(self.settings, ModelSpec(""), None)
        return Defaults(
            sampling=setup.sampling,
            detail=setup.detail,
            processor_kwargs=setup.processor_kwargs,
            thinking=setup.thinking,
            thinking_budget=setup.thinking_budget,
            frames=read_options(self.settings).frames if self.settings.get("frames", "").strip() else None,
        )


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.splitlines() if line.strip()]
