"""Whisper, through transformers' encoder and decoder: a few windows at once, greedily, and in short steps."""

import math
from collections.abc import Callable, Generator, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import torch
from torch import Tensor, nn
from transformers import AutoProcessor, DynamicCache, EncoderDecoderCache, WhisperForConditionalGeneration

from hub.core.errors import InvalidRequest, ModelError
from hub.core.messages import Segment
from hub.core.options import LoadOptions
from hub.engine.compute_path import sped_up
from hub.engine.pausing import PausableCall
from hub.media.sound import RATE
from hub.models.compat import LANGUAGES
from hub.models.devices import chosen_gpus, weight_dtype
from hub.models.loading import explained
from hub.speech.alignment import Alignment
from hub.speech.windows import SpeechWindow, Word

T = TypeVar("T")
Steps = Generator[None, None, T]
"""Work that pauses now and then. Every step belongs on the thread that does the torch work."""

STEP_SECONDS = 0.1
TOKENS_A_SECOND = 15
"""Nobody speaks faster, in any script. A window that runs past this is repeating itself."""
UNCLEAR = "[unclear]"
_MULTILINGUAL_VOCABULARY = 51865
_NO_SPEECH, _LEAST_LOGPROB = 0.6, -1.0
_STAYING = 0.5
"""The probability by which another language must lead the one that was spoken so far."""


@dataclass(frozen=True)
class _Heard:
    """`words` is `None` if the decoder did not come to an end."""

    words: list[Word] | None
    language: str


class Whisper:
    """On a CPU its linear layers are in 8 bits, unless `options` ask for float32 or no kernels."""

    def __init__(self, folder: Path, options: LoadOptions) -> None:
        self.device = torch.device(next(iter(chosen_gpus(options)), "cpu"))
        with explained():
            processor = AutoProcessor.from_pretrained(folder)
            model: Any = WhisperForConditionalGeneration.from_pretrained(folder, dtype=weight_dtype(options))
        self._model = model.requires_grad_(False).to(self.device)
        self.nbytes: int = model.get_memory_footprint()
        self._fast = sped_up(model, in_8_bits=True)[0] if options.fused and self.device.type == "cpu" else None
        self._features, self._tokenizer = processor.feature_extractor, processor.tokenizer
        self._ids = self._tokenizer.get_added_vocab()
        if "<|notimestamps|>" not in self._ids:
            raise ModelError("This speech model comes without its tokenizer's files. Choose another copy of it.")
        self._end = self._tokenizer.eos_token_id
        self._multilingual = model.config.vocab_size >= _MULTILINGUAL_VOCABULARY
        self.languages = [code for code in LANGUAGES if f"<|{code}|>" in self._ids] if self._multilingual else ["en"]

    def language_code(self, language: str) -> str:
        """From `de`, `de-at` or `german`."""
        codes = {name: code for code, name in LANGUAGES.items()}
        code = codes.get(language, language.replace("_", "-").partition("-")[0])
        if code not in self.languages:
            known = "a code such as en, de or zh" if self._multilingual else "en, or another model"
            raise InvalidRequest(f"The speech model does not know the language {language!r}. Give {known}.")
        return code

    def transcribe(
        self, windows: Sequence[SpeechWindow], language: str, *, fixed: bool
    ) -> Steps[tuple[list[Segment], str]]:
        """The segments, and the language of the first window. Unless it is `fixed`, `language` is only the likeliest.

        A window in which Whisper skips an utterance, or repeats itself, is read again in halves.
        """
        if self._fast:
            self._fast.catch_up()
        segments: list[Segment] = []
        batch = yield from self._read(windows, language, fixed)
        for window, heard in zip(windows, batch, strict=True):
            first, *others = window.utterances
            if others and (heard.words is None or not window.is_covered(heard.words)):
                segments += (yield from self.transcribe(window.halves(), heard.language, fixed=fixed))[0]
            elif heard.words is None:
                segments.append(Segment(round(first.start, 2), round(first.end, 2), UNCLEAR))
            else:
                segments += window.segments(heard.words)
        return segments, batch[0].language

    def _read(self, windows: Sequence[SpeechWindow], language: str, fixed: bool) -> Steps[list[_Heard]]:
        encoder, encoded = self._model.get_encoder(), []
        for window in windows:
            features = self._features(window.samples, sampling_rate=RATE, return_tensors="pt").input_features
            encode = partial(encoder, features.to(self.device, encoder.conv1.weight.dtype))
            encoded.append((yield from _paused(encode, encoder.layers)).last_hidden_state)
        cache, alignment = EncoderDecoderCache(DynamicCache(), DynamicCache()), Alignment(self._model)
        step = partial(self._logits, torch.cat(encoded), cache)

        opening = [[self._ids["<|startoftranscript|>"]]] * len(windows)
        logits = yield from _paused(partial(step, opening), self._model.get_decoder().layers)
        silence = logits.softmax(-1)[:, self._ids["<|notimestamps|>"] - 1].tolist()
        languages = [language if fixed else self._language(row, language) for row in logits]
        most = min(self._model.config.max_target_positions - 4, 16 + TOKENS_A_SECOND * max(w.seconds for w in windows))
        with alignment.recording():
            answers, logprobs = yield from self._decode(step, list(map(self._prompt, languages)), math.ceil(most))

        batch = []
        for row, (window, tokens) in enumerate(zip(windows, answers, strict=True)):
            yield
            if silence[row] > _NO_SPEECH and logprobs[row] / len(tokens) < _LEAST_LOGPROB:
                words: list[Word] | None = []
            elif tokens[-1] == self._end:
                words = self._words(tokens[:-1], alignment.times(cache, row, len(tokens), window.seconds))
            else:
                words = None
            batch.append(_Heard(words, languages[row]))
        return batch

    def _logits(self, encoded: Tensor, cache: EncoderDecoderCache, tokens: list[list[int]]) -> Tensor:
        ids = torch.tensor(tokens, device=self.device)
        hidden = self._model.get_decoder()(ids, encoder_hidden_states=encoded, cache=cache, use_cache=True)
        return self._model.get_output_embeddings()(hidden.last_hidden_state[:, -1]).float()

    def _language(self, logits: Tensor, so_far: str) -> str:
        if not self._multilingual:
            return "en"
        odds = logits[[self._ids[f"<|{code}|>"] for code in self.languages]].softmax(0).tolist()
        return max(zip(self.languages, odds, strict=True), key=lambda pair: pair[1] + _STAYING * (pair[0] == so_far))[0]

    def _prompt(self, language: str) -> list[int]:
        task = (f"<|{language}|>", "<|transcribe|>") if self._multilingual else ()
        return [self._ids[token] for token in (*task, "<|notimestamps|>")]

    def _decode(
        self, step: Callable[[list[list[int]]], Tensor], given: list[list[int]], most: int
    ) -> Steps[tuple[list[list[int]], list[float]]]:
        """Each row's tokens up to its end, and the sum of their log-probabilities."""
        suppressed = torch.zeros(self._end + 1, device=self.device)
        suppressed[[i for i in self._model.generation_config.suppress_tokens or () if i < self._end]] = -math.inf
        answers: list[list[int]] = [[] for _ in given]
        sums, open_rows = [0.0] * len(given), set(range(len(given)))
        for _ in range(most):
            logprobs, tokens = (step(given)[:, : self._end + 1] + suppressed).log_softmax(-1).max(-1)
            given = tokens[:, None].tolist()
            for row in open_rows:
                answers[row] += given[row]
                sums[row] += float(logprobs[row])
            if not (open_rows := {row for row in open_rows if given[row] != [self._end]}):
                break
            yield
        return answers, sums

    def _words(self, tokens: list[int], times: list[float]) -> list[Word]:
        """In a script without spaces, each character is a word."""
        words: list[Word] = []
        first = 0
        for index in range(len(tokens)):
            text = self._tokenizer.decode(tokens[first : index + 1], clean_up_tokenization_spaces=False)
            if text.endswith("\ufffd") and index - first < 8:  # The rest of a character is to come.
                continue
            if not words or text.startswith(" ") or (text[:1] >= "\u2e80" and text[0].isalpha()):
                words.append(Word(text, times[first]))
            else:
                words[-1] = Word(words[-1].text + text, words[-1].seconds)
            first = index + 1
        return words


def _paused(work: Callable[[], T], layers: Iterable[nn.Module]) -> Steps[T]:
    call = PausableCall(work, layers)
    while (result := call.advance(STEP_SECONDS)) is None:
        yield
    return result
