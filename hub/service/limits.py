"""How much a caller may ask for. Front ends only measure what they are sent; `admission` counts the answers."""

import shutil
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from hub.core.errors import Busy, Forbidden, StorageError, TooLarge
from hub.core.events import Finished, Notice
from hub.core.info import ModelInfo
from hub.core.messages import Audio, Media, Part, ToolCall, Video
from hub.core.request import Request
from hub.core.settings import Settings, VisitorLimits
from hub.core.units import counted, format_bytes, whole_clock
from hub.media import ReadOptions
from hub.media.limits import MAX_SCENES, MAX_SOUND_MINUTES
from hub.models.machine import host_memory
from hub.service.access import Caller
from hub.service.demo import Demo
from hub.service.locks import lock_notice, overruled, settled

OWNERS_FILES = 50
IMPORT_BYTES = 1_000_000_000
IMPORT_PIXELS, VISITOR_IMPORT_PIXELS = 2_000_000_000, 100_000_000
SETTINGS_CHARACTERS = 50_000
"""Tools, a schema and stop strings are compiled or tokenized in one step, for which every other request waits."""
AT_ONCE, AT_ONCE_EACH = 16, 4
"""Each call holds one of the page's threads while it waits, and the rest of them must stay free for Stop."""
DECODING_AT_ONCE = 2
"""A small file can hold a gigabyte of pixels."""
READ_THROUGH_BYTES = 300_000
"""Of text that is read part by part, which holds a place in the queue throughout."""
LEAST_FREE_BYTES = 500_000_000
"""An open page keeps the pixels of its files, and nothing bounds the number of pages."""
LEAST_FREE_DISK_BYTES = 1_000_000_000


class Limits:
    """Thread-safe. The owner has limits only on the files of a message, imports, sound and scenes.

    A demo's locks hold for everyone.
    """

    def __init__(self, visitor: VisitorLimits, demo: Demo | None = None) -> None:
        self._visitor = visitor
        self._demo = demo or Demo(Settings())
        self._preparing: list[str] = []
        self._lock = threading.Lock()
        self._decoding = threading.Semaphore(DECODING_AT_ONCE)

    def check_upload(self, caller: Caller, size: int) -> None:
        if not caller.owner and size > (limit := self._visitor.upload_bytes):
            raise TooLarge(f"Visitors can upload {format_bytes(limit)} at a time. Try a smaller file.")

    def check_disk(self, caller: Caller, folder: Path) -> None:
        """Visitors' uploads leave a gigabyte of the disk free, or a tenth of a small one."""
        if not caller.owner:
            disk = shutil.disk_usage(folder)
            if disk.free < min(LEAST_FREE_DISK_BYTES, disk.total // 10):
                raise StorageError("This app has no room for more uploads now. Try again later.")

    def check_remote_file(self, caller: Caller) -> None:
        """A file that the server fetches for itself has no size to check beforehand."""
        if not caller.owner:
            raise Forbidden("Visitors cannot attach a file by its web address. Upload it instead.")

    def check_files(self, caller: Caller, count: int) -> None:
        """The files of one message, before any is read."""
        limit = OWNERS_FILES if caller.owner else self._visitor.media
        if count > limit:
            raise TooLarge(f"A message takes up to {limit} files. Send the others in the next.")

    def check_media(self, caller: Caller, parts: Iterable[Part]) -> None:
        if caller.owner:
            return
        limits, media = self._visitor, [part for part in parts if isinstance(part, Media)]
        if len(media) > limits.media:
            raise TooLarge(
                f"That makes {len(media)} pictures, pages and clips, and visitors can have {limits.media} in a chat. "
                "Send fewer, or start a new chat."
            )
        for part in media:
            if isinstance(part, Video) and len(part.frames) > limits.frames:
                raise TooLarge(f"Visitors can take {limits.frames} frames from a clip. Ask for fewer of {part.name}.")

    def check_sound(self, caller: Caller, audio: Audio) -> None:
        minutes = MAX_SOUND_MINUTES if caller.owner else min(MAX_SOUND_MINUTES, self._visitor.sound_minutes)
        if audio.end - audio.start > 60 * minutes + 1:
            limit = f"{'limit' if caller.owner else 'limit for visitors'} of {counted(minutes, 'minute')}"
            length = whole_clock(audio.end - audio.start)
            raise TooLarge(f"{audio.name} has {length} of sound, past the {limit}. Choose a time range.")

    def most_scenes(self, caller: Caller) -> int:
        return MAX_SCENES if caller.owner else min(MAX_SCENES, self._visitor.frames)

    def check_read_through(self, caller: Caller, size: int) -> None:
        if not caller.owner and size > READ_THROUGH_BYTES:
            raise TooLarge(
                f"Nothing in the files matches the question, and visitors can have {format_bytes(READ_THROUGH_BYTES)}"
                " of text read through. Ask about something in them, or choose a page range."
            )

    def check_import(self, caller: Caller, file: Path) -> None:
        limit = IMPORT_BYTES if caller.owner else self._visitor.upload_bytes
        if file.stat().st_size > limit:
            raise TooLarge(f"{file.name} is larger than {format_bytes(limit)}. Export a shorter chat.")

    def import_pixels(self, caller: Caller) -> int:
        return IMPORT_PIXELS if caller.owner else VISITOR_IMPORT_PIXELS

    def batch_size(self, caller: Caller, info: ModelInfo) -> int:
        """How many requests of one job to have under way."""
        return info.batch_size if caller.owner else min(info.batch_size, self._visitor.at_once)

    def default_reading(self, caller: Caller) -> ReadOptions:
        """What a chat in the page starts with."""
        defaults = self._demo.shown_to(caller).defaults
        usual = ReadOptions(pdf="auto").for_detail(defaults.detail)
        if defaults.frames:
            usual = replace(usual, frames=defaults.frames, spacing="even" if usual.evenly else "changes")
        if caller.owner or usual.frames <= self._visitor.frames:
            return usual
        return replace(usual, frames=self._visitor.frames, spacing="changes")

    def allowed_reading(self, caller: Caller, options: ReadOptions) -> ReadOptions:
        if "frames" in self._demo.shown_to(caller).locked:
            options = replace(options, frames=self.default_reading(caller).frames)
        if caller.owner:
            return options
        # One frame past the limit is enough for `check_media` to tell whether the clip has that many.
        frames, size = min(options.frames, self._visitor.frames + 1), min(options.max_bytes, self._visitor.upload_bytes)
        return replace(options, frames=frames, spacing="even" if options.evenly else "changes", max_bytes=size)

    def reading_notice(self, caller: Caller, options: ReadOptions) -> str:
        """What to say beside a clip that was read with these options, if a lock changed them."""
        locked = "frames" in self._demo.shown_to(caller).locked
        return lock_notice(["frames"]) if locked and options.frames != self.default_reading(caller).frames else ""

    def allowed_request(self, caller: Caller, request: Request, info: ModelInfo) -> Request:
        """The request with the demo's settings, and a visitor's answer held to the limit.

        Of a visitor's options only the model's knobs get through: the others can ask for any amount of memory.
        """
        request = settled(request, self._demo.shown_to(caller), info)
        if caller.owner:
            return request
        self.check_media(caller, request.media)
        calls = [part for message in request.messages for part in message.parts if isinstance(part, ToolCall)]
        if len(repr((request.tools, calls, request.schema, request.sampling.stop))) > SETTINGS_CHARACTERS:
            raise TooLarge(
                f"Visitors can have {SETTINGS_CHARACTERS:,} characters of tools, tool calls, schema and stop "
                "strings in a chat. Shorten them in Settings, or start a new chat."
            )
        knobs = {knob.name for knob in info.knobs}
        if unknown := [*request.template_kwargs, *(name for name in request.processor_kwargs if name not in knobs)]:
            raise Forbidden(f"Only the owner of this app can set {unknown[0]}.")
        most = self._visitor.answer_tokens
        tokens = min(request.sampling.max_tokens or most, most)
        return replace(request, sampling=replace(request.sampling, max_tokens=tokens))

    def lock_notices(self, caller: Caller, asked: Request, allowed: Request) -> Iterator[Notice]:
        if names := overruled(asked, allowed, self._demo.shown_to(caller)):
            yield Notice(lock_notice(names))

    def cut_short(self, caller: Caller, finished: Finished, asked: Request, allowed: Request) -> bool:
        """Whether an answer met the visitors' limit, and not one that was asked for."""
        limit = allowed.sampling.max_tokens
        met = finished.reason == "length" and finished.completion_tokens == limit
        return met and not caller.owner and limit == self._visitor.answer_tokens != asked.sampling.max_tokens

    @contextmanager
    def preparing(self, caller: Caller) -> Iterator[None]:
        """Hold a place for work on a message that is not sent yet, or raise `Busy`."""
        if caller.owner:
            yield
            return
        with self._lock:
            if len(self._preparing) >= AT_ONCE or self._preparing.count(caller.id) >= AT_ONCE_EACH:
                raise Busy("Too many files and messages are being read at once. Try again in a moment.")
            self._preparing.append(caller.id)
        try:
            yield
        finally:
            with self._lock:
                self._preparing.remove(caller.id)

    @contextmanager
    def decoding(self, caller: Caller) -> Iterator[None]:
        """Hold such a place, and wait for a turn to decode a file."""
        if caller.owner:
            yield
            return
        with self.preparing(caller), self._decoding:
            if host_memory().free < LEAST_FREE_BYTES:
                raise Busy("This app is short of memory, so it takes no files now. Try again later.", retry_after=60)
            yield
