"""Who sent each upload. gradio would serve one to anybody who knows its path."""

import json
import os
from collections import defaultdict

from starlette.types import Message, Send

from hub.service import Caller

_LEAST_KEPT = 1000


class Senders:
    """It belongs to the server's event loop."""

    def __init__(self) -> None:
        self._by_file: defaultdict[str, set[str]] = defaultdict(set)
        self._prune_at = _LEAST_KEPT

    def is_anothers(self, caller: Caller, path: str) -> bool:
        """The page's own files were sent by nobody, and are everybody's."""
        senders = self._by_file.get(_key(path))
        return senders is not None and caller.id not in senders

    def noting(self, caller: Caller, send: Send) -> Send:
        """For the response to an upload, which lists the paths that its files were given."""
        accepted = False

        async def noted(message: Message) -> None:
            nonlocal accepted
            if message["type"] == "http.response.start":
                accepted = message["status"] == 200
            elif accepted and message.get("body"):
                self._add(caller, json.loads(message["body"]))
            await send(message)

        return noted

    def _add(self, caller: Caller, paths: list[str]) -> None:
        for path in paths:
            self._by_file[_key(path)].add(caller.id)
        if len(self._by_file) > self._prune_at:
            for expired in [file for file in self._by_file if not os.path.lexists(file)]:
                del self._by_file[expired]
            self._prune_at = _LEAST_KEPT + 2 * len(self._by_file)


def _key(path: str) -> str:
    return os.path.normcase(os.path.realpath(path.replace("\0", "")))
