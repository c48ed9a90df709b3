"""Transcribing, against transformers' pipeline and faster-whisper, and the delay of a live frame."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path
from statistics import median

import torch
from transformers import pipeline

from benchmarks.files import downloaded, kept
from benchmarks.ours import opened
from benchmarks.rows import Row, Selection
from hub.cli.workloads import finished
from hub.core.generators import drain
from hub.core.messages import Message
from hub.core.request import Request, Sampling
from hub.core.settings import Settings
from hub.engine.inline import InlineRunner
from hub.engine.protocol import Runner
from hub.media import picture, read_audio
from hub.models.machine import cpu_cores
from hub.service import OWNER, Service
from hub.ui.live_tab import QUESTION
from tests.real_models import SPEECH_MODEL, VISION_MODEL
from tests.speaking import ENGLISH, RATE, recording, sign, talk, track, word_error_rate

TALKS = {
    "one sentence": (5, [(1.0, ENGLISH[0])]),
    "two minutes of talk": (120, talk(120)),
    "two minutes with long pauses": (120, talk(120, (2, 9))),
}

Timed = tuple[float, str]
"""Seconds, and the text that was heard."""


def speech(runner: Runner, _: Selection) -> Iterator[Row]:
    """Every side has its model in memory, detects the language, gives times, and decodes greedily."""
    folder, fresh = downloaded(SPEECH_MODEL), map(str, count())
    stock = runner.call(lambda: pipeline("automatic-speech-recognition", str(folder), dtype=torch.float32))
    with closing(Service(Settings(speech_model=SPEECH_MODEL), InlineRunner())) as service:
        for name, (seconds, said) in TALKS.items():
            samples, truth = track(seconds, said), " ".join(sentence for _, sentence in said)
            audio = read_audio(wav := recording(samples))

            def ours() -> str:
                return drain(service.transcribe(OWNER, replace(audio, digest=next(fresh)))).text  # noqa: B023

            def piped(**options: int) -> str:
                given = {"raw": samples, "sampling_rate": RATE}  # noqa: B023
                return stock(given, return_timestamps=True, generate_kwargs={"num_beams": 1}, **options)["text"]

            mine = runner.call(partial(_best, ours))
            ways = (piped, partial(piped, chunk_length_s=30, batch_size=4))
            others = {
                "pipeline": min(runner.call(partial(_best, way)) for way in ways),
                "faster-whisper": _peer(folder, wav),
            }
            for other, (theirs, text) in others.items():
                errors = f"word errors {word_error_rate(mine[1], truth):.1%} and {word_error_rate(text, truth):.1%}"
                target = 2 if other == "pipeline" else None
                yield Row(
                    f"whisper-base: {name}",
                    f"{mine[0]:.2f} s",
                    f"{theirs:.2f} ({other})",
                    theirs / mine[0],
                    target,
                    errors,
                )


def live(runner: Runner, _: Selection) -> Iterator[Row]:
    with opened(runner, downloaded(VISION_MODEL)) as (backend, _):
        frames = (picture(sign(f"GATE {number}", size=(640, 480)), "frame") for number in range(6))
        requests = (Request((Message.of("user", frame, QUESTION),), Sampling(max_tokens=1)) for frame in frames)
        delay = median(finished(backend.generate(request)).first_token_seconds for request in requests)
    yield Row("a live frame to its first word, without the page", f"{delay:.2f} s", "1.5", 1.5 / delay, 1)


def _best(hear: Callable[[], str]) -> Timed:
    def timed() -> Timed:
        started, text = time.perf_counter(), hear()
        return time.perf_counter() - started, text

    return min(timed(), timed())


def _peer(folder: Path, wav: bytes) -> Timed:
    """Its other requirements are among ours."""

    def install(target: Path) -> None:
        packages = ["--no-deps", "--target", target, "faster-whisper", "ctranslate2"]
        subprocess.run([sys.executable, "-m", "uv", "pip", "install", *packages], check=True, stdout=sys.stderr)

    packages = kept("faster-whisper", install)
    environment = os.environ | {"PYTHONPATH": str(packages), "ORT_DISABLE_TELEMETRY": "1"}
    with tempfile.TemporaryDirectory() as scratch:
        (file := Path(scratch, "talk.wav")).write_bytes(wav)
        command = [sys.executable, Path(__file__).with_name("peer_whisper.py"), folder, file, str(cpu_cores())]
        seconds, text = json.loads(subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE).stdout)
    return seconds, text
