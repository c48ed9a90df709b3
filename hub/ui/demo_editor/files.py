"""The files of a demo that is being written. Uploads expire, so these are kept in the data folder."""

import hashlib
import io
from collections.abc import Iterable
from pathlib import Path

from hub.core.errors import InvalidRequest, StorageError
from hub.core.messages import Document, Image, Part
from hub.core.settings import Settings
from hub.demos.bundle import file_places


class DemoFiles:
    def __init__(self, settings: Settings) -> None:
        self._folder = (settings.data_dir / "demo-files").resolve()
        self._running = {file.resolve() for file in file_places(settings)}

    def check(self, paths: Iterable[str]) -> None:
        """A download holds these files, so the form can name no other of this machine."""
        for file in (Path(path.replace("\0", "")).resolve() for path in paths):
            if not (file in self._running or file.is_relative_to(self._folder)) or not file.is_file():
                raise InvalidRequest(f"{file.name} is not among this demo's files. Remove it, and choose it again.")

    def keep(self, name: str, content: bytes) -> str:
        file = self._folder / hashlib.sha256(content).hexdigest()[:16] / Path(name).name
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content)
        except OSError as error:
            raise StorageError(f"{name} cannot be kept in {self._folder} ({error.strerror}).") from error
        return str(file)

    def keep_part(self, part: Part) -> str | None:
        """A chat holds the pixels of a picture and the text of a document, but too little of a clip to play it."""
        match part:
            case Image():
                encoded = io.BytesIO()
                part.pixels.save(encoded, "JPEG", quality=95)
                return self.keep(f"{Path(part.name).stem}.jpg", encoded.getvalue())
            case Document():
                return self.keep(f"{Path(part.name).stem}.txt", part.text.encode(errors="replace"))
        return None
