"""`peer_whisper.py CHECKPOINT FILE THREADS` prints faster-whisper's best time in int8, and its text, as JSON."""

import json
import sys
import time
from pathlib import Path

from ctranslate2.converters import TransformersConverter
from faster_whisper import BatchedInferencePipeline, WhisperModel


def main(checkpoint: str, file: str, threads: str) -> None:
    converted = str(Path(file).with_name("converted"))
    TransformersConverter(checkpoint, copy_files=["tokenizer.json"]).convert(converted)
    model = WhisperModel(converted, compute_type="int8", cpu_threads=int(threads))
    outcomes = []
    for way, options in [(model, {}), (BatchedInferencePipeline(model), {"batch_size": 4})] * 2:
        started = time.perf_counter()
        text = "".join(segment.text for segment in way.transcribe(file, beam_size=1, vad_filter=True, **options)[0])
        outcomes.append((time.perf_counter() - started, text))
    print(json.dumps(min(outcomes)))


if __name__ == "__main__":
    main(*sys.argv[1:])
