"""Who sent each upload. gradio would serve one to anybody who knows its path."""

import json
import os
from pathlib import Path

from starlette.types import Message, Send

from hub.service import Caller

_LEAST_KEPT = 1000


class Senders:
    """It belongs to the server's event loop.

    What a `cookieless` caller sends is for whoever knows its path: MCP's upload tool is a process apart from the
    client that goes on to name the file.
    """

    def __init__(self, cookieless: Caller) -> None:
        self._cookieless = cookieless
        self._uploads: dict[str, tuple[Path, set[str]]] = {}
        self._prune_at = _LEAST_KEPT

    def is_anothers(self, caller: Caller, path: str) -> bool:
        """The page's own files were sent by nobody, and are everybody's."""
        upload = self._uploads.get(_digest(path))
        return upload is not None and upload[1].isdisjoint((caller.id, self._cookieless.id))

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
            self._uploads.setdefault(_digest(path), (Path(path).parent, set()))[1].add(caller.id)
        if len(self._uploads) > self._prune_at:
            self._uploads = {digest: upload for digest, upload in self._uploads.items() if upload[0].exists()}
            self._prune_at = _LEAST_KEPT + 2 * len(self._uploads)


def _digest(path: str) -> str:
    """gradio names an upload's folder after its content. That name is the same by whatever link a path arrives."""
    folder, _name = os.path.split(os.path.normpath(path.replace("\0", "")))
    return os.path.split(folder)[1].lower()
