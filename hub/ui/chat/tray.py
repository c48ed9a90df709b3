"""The files attached to the message that is being written."""

from __future__ import annotations

import secrets
import threading
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from hub.chats import Node
from hub.core.errors import Busy, Forbidden, InvalidRequest, LenshubError, TooLarge
from hub.core.messages import Audio, File, Part, Video
from hub.core.urls import is_address
from hub.media import ReadOptions
from hub.media.addresses import Fetcher, file_name
from hub.service import Caller, Service
from hub.ui.chat.draft import Upload
from hub.ui.pictures import upload_address
from hub.ui.uploads import uploaded_file


@dataclass(frozen=True)
class Attachment:
    """A file and what it gave when it was last read. One whose file is gone has only its `parts`.

    An `address` is fetched once, when the file is first read, and is an upload from then on.
    """

    id: str
    name: str
    path: Path | None = None
    parts: tuple[Part, ...] = ()
    error: str = ""
    read_with: tuple[ReadOptions, bool, bool] | None = None
    address: str = ""
    notice: str = ""


class Tray:
    """Thread-safe. `attachments` is a snapshot, and can be drawn while a file is being read."""

    def __init__(self, service: Service, caller: Caller, upload_folder: Path) -> None:
        self.attachments: tuple[Attachment, ...] = ()
        self._service = service
        self._caller = caller
        self._upload_folder = upload_folder
        self._adopted: set[str] = set()
        self._sent: dict[str, tuple[Attachment, ...]] = {}
        self._files: dict[str, Path] = {}
        self._lock = threading.RLock()

    @property
    def parts(self) -> tuple[Part, ...]:
        return tuple(part for attachment in self.attachments for part in attachment.parts)

    def address_of(self, part: Part) -> str:
        """Where the browser can play a clip or a recording that it attached, sent or not."""
        file = self._files.get(part.digest) if isinstance(part, Video | Audio) else None
        return upload_address(file) if file and file.is_relative_to(self._upload_folder.resolve()) else ""

    def uploaded_file(self, path: str, name: str) -> Path:
        return uploaded_file(self._upload_folder, path, name)

    def adopt(self, uploads: Iterable[Upload]) -> None:
        """Add the uploads that are new. The browser repeats them, so a message cannot overtake its files."""
        with self._lock:
            for upload in uploads:
                if upload.id not in self._adopted:
                    self._adopted.add(upload.id)
                    self.attachments += (self._admit(upload),)

    def note_sent(self, question_id: str, attachments: tuple[Attachment, ...]) -> None:
        """Only where the files are is kept, so that they can be read again with other settings."""
        self._sent[question_id] = tuple(Attachment(sent.id, sent.name, sent.path) for sent in attachments)

    def restore(self, question: Node) -> list[str]:
        """Take back the files of a message that was sent, and return their ids."""
        sent = self._sent.get(question.id, ())
        if not sent or not all(file.path and file.path.is_file() for file in sent):
            parts = [part for part in question.message.parts if isinstance(part, File)]
            sent = tuple(Attachment(f"{question.id}.{i}", part.name, parts=(part,)) for i, part in enumerate(parts))
            self._sent[question.id] = tuple(replace(file, parts=()) for file in sent)
        self.put_back(sent)
        return [file.id for file in sent]

    def withdraw(self, question_id: str) -> list[str]:
        """The reverse of `restore`."""
        ids = [file.id for file in self._sent.get(question_id, ())]
        self.remove(*ids)
        return ids

    def put_back(self, attachments: Iterable[Attachment]) -> None:
        with self._lock:
            self.attachments = (*attachments, *self.attachments)

    def remove(self, *ids: str) -> None:
        with self._lock:
            self.attachments = tuple(kept for kept in self.attachments if kept.id not in ids)

    def read(self, options: ReadOptions, vision: bool) -> tuple[Part, ...]:
        """The parts of every readable file. A file is read again only when the options or the kind of model change."""
        with self._lock:
            self.attachments = tuple(self._current(attachment, options, vision) for attachment in self.attachments)
            return self.parts

    def take(self, options: ReadOptions, vision: bool) -> tuple[Attachment, ...]:
        """Empty the tray for sending, unless a file cannot be read: none is ever left out unasked."""
        with self._lock:
            self.read(options, vision)
            for attachment in self.attachments:
                if attachment.error:
                    raise InvalidRequest(f"The message was not sent. Remove {attachment.name} to send it without.")
            taken, self.attachments = self.attachments, ()
            return taken

    def _admit(self, upload: Upload) -> Attachment:
        attachment = Attachment(upload.id, upload.name)
        try:
            self._service.limits.check_files(self._caller, 1 + sum(not other.error for other in self.attachments))
        except TooLarge as refusal:
            return replace(attachment, error=f"{upload.name} is one too many. {refusal}")
        try:
            if is_address(upload.path):
                self._service.limits.check_remote_file(self._caller)
                return replace(attachment, name=file_name(upload.path), address=upload.path)
            return replace(attachment, path=self.uploaded_file(upload.path, upload.name))
        except (InvalidRequest, Forbidden) as refusal:
            return replace(attachment, error=str(refusal))

    def _current(self, attachment: Attachment, options: ReadOptions, vision: bool) -> Attachment:
        if attachment.address:
            attachment = self._fetched(replace(attachment, address=""), attachment.address)
        if attachment.path is None or attachment.read_with == (options, options.evenly, vision):
            return attachment
        try:
            parts = self._service.files.read_file(
                self._caller, attachment.path, attachment.name, options, vision=vision
            )
            error = ""
        except Busy:
            raise  # The file is not at fault, so it is read again next time.
        except LenshubError as refusal:
            parts, error = (), str(refusal)
        self._files |= {part.digest: attachment.path for part in parts if isinstance(part, Video | Audio)}
        is_clip = any(isinstance(part, Video) for part in parts)
        notice = self._service.limits.reading_notice(self._caller, options) if is_clip else ""
        return replace(attachment, parts=parts, error=error, notice=notice, read_with=(options, options.evenly, vision))

    def _fetched(self, attachment: Attachment, address: str) -> Attachment:
        try:
            data = Fetcher().read(address, attachment.name)
        except InvalidRequest as refusal:
            return replace(attachment, error=str(refusal))
        path = self._upload_folder / secrets.token_hex(16) / "fetched"
        path.parent.mkdir(parents=True)
        path.write_bytes(data)
        return replace(attachment, path=path)
