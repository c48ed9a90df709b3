"""The transcripts of the files that are attached and not yet sent."""

import threading
from collections.abc import Generator, Iterable
from functools import partial

from hub.core.events import Progress
from hub.core.messages import Audio, Part, Transcript, sound_of, with_transcript
from hub.core.threads import taking_turn
from hub.jobs.job import Job, JobState
from hub.service import Caller, Service


class Listener:
    """Thread-safe. It transcribes one file at a time, in the background. `transcripts` are by their sounds' digests."""

    def __init__(self, service: Service, caller: Caller) -> None:
        self.transcripts: dict[str, Transcript] = {}
        self._service = service
        self._caller = caller
        self._jobs: dict[str, Job[Progress]] = {}
        self._turn = threading.Lock()

    @property
    def busy(self) -> bool:
        return any(job.look().running for job in list(self._jobs.values()))

    def heard(self, parts: Iterable[Part]) -> tuple[Part, ...]:
        return tuple(with_transcript(part, self.transcripts) for part in parts)

    def state(self, audio: Audio | None) -> JobState[Progress] | None:
        """Of a file that was begun, and has no transcript yet."""
        job = self._jobs.get(audio.digest) if audio and audio.transcript is None else None
        return job.look() if job else None

    def begin(self, parts: Iterable[Part]) -> None:
        for audio in filter(None, map(sound_of, self.heard(parts))):
            job = Job([partial(self._hear, audio)])
            if audio.transcript is None and self._jobs.setdefault(audio.digest, job) is job:
                job.start()

    def stop(self) -> None:
        """Those files are not begun again until their message is sent."""
        for job in list(self._jobs.values()):
            job.stop()

    def keep_only(self, parts: Iterable[Part]) -> None:
        kept = {audio.digest for audio in map(sound_of, parts) if audio}
        for digest in self._jobs.keys() - kept:
            if job := self._jobs.pop(digest, None):
                job.stop()

    def _hear(self, audio: Audio) -> Generator[Progress, None, None]:
        with taking_turn(self._turn) as waiting:
            yield from (Progress("queue") for _ in waiting)
            yield Progress("speech")
            self.transcripts.setdefault(audio.digest, (yield from self._service.transcribe(self._caller, audio)))
