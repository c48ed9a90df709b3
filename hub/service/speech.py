"""Transcripts: made when first needed, shared by content, and taken up again where a stop left them."""

import logging
import threading
from collections.abc import Callable, Generator, Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, cast

from hub.backends.speech import SpeechBackend
from hub.core.errors import Busy, Forbidden, MediaError, ModelError, ShuttingDown, TooLarge
from hub.core.events import Notice, Progress
from hub.core.generators import mapped
from hub.core.lru import ByteCache
from hub.core.messages import Audio, Segment, Transcript
from hub.core.options import LoadOptions
from hub.core.request import Request
from hub.core.settings import Settings
from hub.core.threads import taking_turn
from hub.engine.protocol import Runner
from hub.hf import parse_model
from hub.hf.fetching import is_complete
from hub.models.catalog import default_speech_model
from hub.service.access import Caller
from hub.service.limits import Limits
from hub.service.model_pool import ModelPool
from hub.service.status import ModelSpec
from hub.speech.windows import SpeechWindow, Utterance, pack

if TYPE_CHECKING:
    from hub.speech.detection import VoiceDetector

BATCH = 4
"""Windows that are decoded together, and so share each reading of the weights."""
CACHE_BYTES = 50_000_000
UNHEARD = (MediaError, TooLarge, Forbidden, ModelError, Busy)
"""The failures after which a clip is still worth looking at."""
_BYTES_A_SECOND = 80

logger = logging.getLogger(__name__)

OnHeard = Callable[[Mapping[str, Transcript]], object]


@dataclass(eq=False)
class _Transcription:
    """Whoever holds the `turn` works on it. All before `reached` is in `segments`, and `result` is set at the end."""

    audio_seconds: float
    reached: float
    language: str
    segments: list[Segment] = field(default_factory=list)
    progress: Progress = field(default_factory=lambda: Progress("speech"))
    result: Transcript | None = None
    turn: threading.Lock = field(default_factory=threading.Lock)

    @property
    def nbytes(self) -> int:
        return 1000 + int(self.audio_seconds * _BYTES_A_SECOND)


class Speech:
    """Thread-safe."""

    def __init__(self, settings: Settings, runner: Runner, pool: ModelPool, limits: Limits) -> None:
        self._settings = settings
        self._runner = runner
        self._pool = pool
        self._limits = limits
        self._transcriptions: ByteCache[_Transcription] = ByteCache(CACHE_BYTES)
        self._lock = threading.Lock()

    @property
    def named(self) -> bool:
        """The owner chose the model, so its download begins with the app."""
        return self._settings.speech_model not in ("", "none")

    @cached_property
    def spec(self) -> ModelSpec:
        given = self._settings.options
        device = self._settings.speech_device or (given.device if given.runs_on_torch else "auto")
        options = LoadOptions(device=device, dtype=given.dtype, fused=given.fused)
        return ModelSpec(self._settings.speech_model or default_speech_model(device), options, "speech")

    def is_heard(self, audio: Audio) -> bool:
        with self._lock:
            work = self._transcriptions.get(audio.digest)
        return bool(audio.transcript or (work and work.result))

    def heard_so_far(self, audio: Audio) -> tuple[Segment, ...]:
        with self._lock:
            work = self._transcriptions.get(audio.digest)
        return tuple(work.segments) if work else ()

    def transcribe(self, caller: Caller, audio: Audio) -> Generator[Progress, None, Transcript]:
        if audio.transcript:
            return audio.transcript
        self._limits.check_sound(caller, audio)
        if self._settings.speech_model == "none":
            raise Forbidden("Speech is not transcribed here: --speech-model is none.")
        with self._lock:
            work = self._transcriptions.get(audio.digest) or _Transcription(
                audio.end - audio.start, audio.start, audio.language
            )
            self._transcriptions.put(audio.digest, work)
        with taking_turn(work.turn) as waiting:
            yield from (work.progress for _ in waiting)
            if work.result is None:
                with closing(self._go_on(caller, audio, work)) as steps:
                    for work.progress in steps:
                        yield work.progress
                model = Path(self.spec.name).name if work.segments else ""  # A visitor must see no folder.
                work.result = Transcript(tuple(work.segments), work.language if work.segments else "", model)
            return work.result

    def hear(self, caller: Caller, request: Request, on_heard: OnHeard) -> Generator[Progress | Notice, None, Request]:
        """The request with its transcripts, and a notice for whatever is not heard.

        A recording in the last message is what the question is about, so without it there is no answer.
        """
        last, transcripts = request.messages[-1], {}
        sounds = sorted((audio for message in request.messages for audio in message.sounds), key=_authority)
        for digest, audio in {audio.digest: audio for audio in sounds}.items():
            try:
                transcripts[digest] = transcript = yield from self.transcribe(caller, audio)
            except UNHEARD as failure:
                if isinstance(failure, ShuttingDown) or any(part is audio for part in last.parts):
                    raise
                yield Notice(f"The sound of {audio.name} was not heard. {_told(caller, failure)}")
                continue
            if any(other.digest == digest and other.transcript != transcript for other in sounds):
                on_heard({digest: transcript})
            if audio.unseen:
                yield Notice(f"This model reads only text, so it gets the speech of {audio.name} without its picture.")
            if not transcript.segments and audio in last.sounds:
                yield Notice(f"No speech was found in {audio.name}. Music and other sounds are not heard.")
        if not transcripts:
            return request
        return replace(request, messages=tuple(message.with_transcripts(transcripts) for message in request.messages))

    def _go_on(self, caller: Caller, audio: Audio, work: _Transcription) -> Generator[Progress, None, None]:
        """The model is not needed, nor downloaded, until somebody speaks."""

        def progress(_step: object = None) -> Progress:
            return Progress("speech", int(work.reached - audio.start), round(audio.end - audio.start))

        backend = None
        with ExitStack() as held:
            for windows, reached in held.enter_context(closing(self._batches(audio, work.reached))):
                if windows:
                    if backend is None:
                        self._check_download(caller)
                        backend = cast(SpeechBackend, (yield from held.enter_context(self._pool.hold(self.spec))))
                    steps = backend.transcribe(windows, audio.language or work.language, fixed=bool(audio.language))
                    segments, language = yield from mapped(steps, progress)
                    work.language = work.language if work.segments else language
                    work.segments += (replace(s, start=max(0, s.start), end=max(0, s.end)) for s in segments)
                work.reached = reached
                yield progress()

    def _batches(self, audio: Audio, start: float) -> Generator[tuple[list[SpeechWindow], float], None, None]:
        """After each block of sound, the windows that are ready, and the time before which no other speech is left."""
        if audio.decode is None:
            raise MediaError(f"A saved chat does not keep the sound of {audio.name}. Attach it again.")
        detector = self._runner.call(partial(_detector, start))
        waiting: list[Utterance] = []
        with closing(audio.decode(start)) as blocks:
            for block in chain(blocks, [None]):
                waiting += self._runner.call(partial(detector.push, block))
                while True:
                    windows = pack(waiting)
                    ready = windows[:BATCH] if block is None or len(windows) > BATCH else []
                    waiting = waiting[sum(len(window.utterances) for window in ready) :]
                    yield ready, waiting[0].start if waiting else detector.reached
                    if not ready:
                        break

    def _check_download(self, caller: Caller) -> None:
        if not ((caller.owner and caller.attended) or self.named or is_complete(parse_model(self.spec.name))):
            raise Forbidden(
                "The speech model is not downloaded yet, and only the owner of this app can start that: "
                f"lenshub pull {self.spec.name}"
            )


def _authority(audio: Audio) -> int:
    """Of copies of one sound, a person's correction holds, and then what is heard already."""
    return 1 + audio.transcript.corrected if audio.transcript else 0


def _told(caller: Caller, failure: Exception) -> str:
    """A model's failure may quote anything of this machine."""
    if isinstance(failure, ModelError) and not caller.owner:
        logger.warning("A visitor's sound was not heard: %s", failure)
        return "The speech model is not available."
    return str(failure)


def _detector(start: float) -> "VoiceDetector":
    from hub.speech.detection import VoiceDetector

    return VoiceDetector(start)
