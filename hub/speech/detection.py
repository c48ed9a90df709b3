"""Where in a stream of sound somebody speaks. Whisper hears words in silence and music, so it gets nothing else."""

import os

import numpy as np
import torch

from hub.media.sound import RATE
from hub.speech.windows import WINDOW_SECONDS, Utterance

PAUSE_MS, PADDING_MS = 300, 200
_UNDECIDED = RATE
"""Samples at the end of what has come so far, where speech may be beginning or going on."""


class VoiceDetector:
    """Silero's detector, over one stream that begins at `start`. It keeps only the utterance that is under way."""

    def __init__(self, start: float) -> None:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # Or onnxruntime would report to its maker.
        threads = torch.get_num_threads()
        import silero_vad

        torch.set_num_threads(threads)  # Importing it leaves torch with one.
        self._find = silero_vad.get_speech_timestamps_sequence
        self._model = silero_vad.load_silero_vad(sequence=True)
        self._kept = np.zeros(0, np.float32)
        self.reached = start

    def push(self, block: np.ndarray | None) -> list[Utterance]:
        """The utterances that are now known to have ended. `None` ends the stream."""
        samples = self._kept if block is None else np.concatenate([self._kept, block])
        found = self._find(
            samples,
            self._model,
            max_speech_duration_s=WINDOW_SECONDS - 1,
            min_silence_duration_ms=PAUSE_MS,
            speech_pad_ms=PADDING_MS,
        )
        decided = len(samples) if block is None else max(0, len(samples) - _UNDECIDED)
        ended = [span for span in found if span["end"] <= decided]
        decided = min([decided, *(span["start"] for span in found[len(ended) :])])
        utterances = [Utterance(self.reached + s["start"] / RATE, samples[s["start"] : s["end"]].copy()) for s in ended]
        self._kept, self.reached = samples[decided:], self.reached + decided / RATE
        return utterances
