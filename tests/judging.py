"""Chats to rate and publish, and the feedback's download as its reader meets it."""

import json
from zipfile import ZipFile

from hub.chats import Setup
from hub.media import picture
from tests.chats.examples import answer, asked, noise


def answered(*parts, reply="A cat.", model="test/scripted"):
    chat = asked(*parts)
    answer(chat, reply, setup=Setup(model=model))
    return chat


def rated(service, caller, rating="good", text="What is it?", seed=1):
    """Rate an answer about a picture. Returns the entry."""
    chat = answered(picture(noise(seed), "cat.png"), text)
    service.feedback.rate(caller, chat, chat.current, rating)
    return service.feedback.given(caller, chat.current)


def unzipped(file):
    """The rows, and the other files by path."""
    with ZipFile(file) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    return [json.loads(line) for line in files.pop("feedback.jsonl").decode().splitlines()], files
