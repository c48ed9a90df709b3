"""One model's engine: it steps any number of sequences, and takes them back."""

import time
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from dataclasses import replace

import torch
from torch import Tensor

from hub.core.errors import InvalidRequest, LenshubError, OutOfMemory
from hub.core.events import Progress, Prompted, SeenMedia
from hub.core.generators import drain
from hub.core.options import LoadOptions
from hub.core.request import Request, Sampling
from hub.engine.batch import Chunk
from hub.engine.compute_path import ComputePath
from hub.engine.drafting import MOST_ROWS, Drafting
from hub.engine.model_runner import ModelRunner
from hub.engine.output_processor import OutputProcessor
from hub.engine.prefill import Prefill
from hub.engine.sampling import Samplers
from hub.engine.sequence import Sequence
from hub.engine.threads import ThreadTuner
from hub.models import generation
from hub.models.devices import is_out_of_memory
from hub.models.families import family_of
from hub.models.loaded import LoadedModel
from hub.models.sizing import context_length
from hub.output import AnswerStream
from hub.prompt.builder import Placed, Prompt, PromptBuilder
from hub.prompt.media import MediaProcessor
from hub.prompt.template import ChatTemplate
from hub.prompt.trimming import trimmed_notice

ANSWER_TOKENS_COUNTED = 1024
"""How much of an answer a sequence's memory is reckoned with."""
CUE_TOKENS = 16


class Engine:
    def __init__(self, loaded: LoadedModel, options: LoadOptions, draft: LoadedModel | None = None) -> None:
        model, tokenizer = loaded.model, loaded.tokenizer
        self.loaded = loaded
        self.path = ComputePath(loaded, fused=options.fused)
        self._threads = ThreadTuner(options.threads, adapts=loaded.device.type == "cpu")
        self.drafting = Drafting(loaded, draft, options)
        self.family = family_of(loaded.family).of_checkpoint(tokenizer)
        self.dialect = self.family.dialect(loaded.chat_template, tokenizer, options)
        self.context_length = context_length(model.config)

        inputs = self.family.input_processor(loaded.processor) if loaded.processor else None
        template = ChatTemplate(loaded.chat_template, tokenizer, inputs)
        self.defaults = self._filled_in(Sampling(), template.greeting)
        cache_bytes = generation.default_cache_bytes(loaded) if options.cache_bytes is None else options.cache_bytes
        self.vision = None
        if inputs and template.shows("image"):
            cache_bytes //= 2
            self.vision = MediaProcessor(model, loaded.device, inputs, template, cache_bytes // 2, self.family.detail)
        self.prompts = PromptBuilder(template, self.vision, self.dialect, self.context_length, options.processor_kwargs)
        self.prefill = Prefill(loaded, self.prompts, cache_bytes, cache_bytes // 2, resumes=self.path.resumes)
        text_config = model.config.get_text_config()
        declared = (model.generation_config.eos_token_id, getattr(text_config, "eos_token_id", None))
        self._end_ids = generation.end_ids(tokenizer, self.dialect, *declared)
        self._samplers = Samplers(tokenizer, text_config.vocab_size, self._end_ids, self.dialect)

    @torch.inference_mode()
    def step(self, sequences: list[Sequence]) -> None:
        """Take a chunk from each sequence, run them as one batch, and give each its logits."""
        with self._threads.step(all(sequence.stage == "decode" for sequence in sequences)) as rows:
            newest = self.path.runner()
            batches: dict[ModelRunner, dict[Sequence, Chunk]] = {}
            for sequence in sequences:
                with _failing_alone(sequence):
                    if sequence.stage == "new":
                        self._start(sequence, newest)
                    if chunk := _next_chunk(sequence, len(sequences)):
                        batches.setdefault(sequence.runner, {})[sequence] = chunk
                        rows.append(len(chunk.tokens))
            # There are two runners only while answers that began before the kernels were ready go on.
            for runner, batch in batches.items():
                for (sequence, chunk), logits in zip(batch.items(), runner.forward(list(batch.values())), strict=True):
                    with _failing_alone(sequence):
                        _accept(sequence, chunk, logits)

    @torch.inference_mode()
    def release(self, sequence: Sequence) -> None:
        if sequence.cache is not None:
            self.prefill.keep(sequence)
        # Its reader may hold on to it.
        sequence.cache, sequence.checkpoints, sequence.drafter = None, {}, None
        sequence.prefill, sequence.stage = iter(()), "done"

    @torch.inference_mode()
    def measure(self, request: Request) -> Prompted:
        with _explaining(request, reading=True):
            prompt = drain(self.prompts.build(request))
            return self._describe(request, prompt, cached=self.prefill.find(prompt)[0])

    def _start(self, sequence: Sequence, runner: ModelRunner) -> None:
        sequence.started, sequence.runner = time.perf_counter(), runner
        sequence.prefill, sequence.stage = self._prefill(sequence), "prefill"

    def _prefill(self, sequence: Sequence) -> Generator[Progress | Chunk, None, None]:
        request = sequence.request
        if sequence.media_only and not (self.vision and self.vision.separable and self.prefill.prefixes.limit):
            return
        sequence.prompt = prompt = yield from self.prompts.build(request)
        if sequence.media_only and prompt.raw_inputs:
            return
        if not sequence.media_only:
            sequence.output = self._output_processor(request, prompt)
            sequence.drafter = self.drafting.start(prompt, sequence.runner)
            tokens = len(prompt.ids) + min(sequence.output.max_tokens, ANSWER_TOKENS_COUNTED)
            media_bytes = sum(placed.item.nbytes for placed in prompt.media)
            sequence.memory_bytes = generation.cache_bytes(self.loaded, tokens) + media_bytes
            if dropped := len(request.messages) - len(prompt.messages):
                sequence.emit(trimmed_notice(dropped, self.context_length))
            yield Progress("prompt", 0, len(prompt.ids))  # Its memory is known now, and the runner may make it wait.
        self.prefill.resume(sequence)
        if request.inspect:
            sequence.emit(self._describe(request, prompt, sequence.reused))
        yield from self.prefill.pieces(sequence)

    def _output_processor(self, request: Request, prompt: Prompt) -> OutputProcessor:
        cue = self.loaded.tokenizer.decode(prompt.ids[-CUE_TOKENS:])
        sampling, room = self._filled_in(request.sampling, cue), self.context_length - len(prompt.ids)
        max_tokens = min(sampling.max_tokens or room, room)
        stream = AnswerStream(
            self.loaded.tokenizer,
            self.dialect,
            prompt_text=cue,
            stop=sampling.stop,
            tools=request.callable_tools,
            end_ids=self._end_ids,
            continues=request.continue_final_message,
        )
        sampler = self._samplers.start(request, replace(sampling, max_tokens=max_tokens), prompt.ids, stream.thinking)
        return OutputProcessor(sampler, stream, self._end_ids, max_tokens)

    def _filled_in(self, asked: Sampling, prompt_text: str) -> Sampling:
        thinking = self.dialect.may_reason_after(prompt_text)
        return generation.filled_in(asked, self.loaded.model.generation_config, self.family, thinking=thinking)

    def _describe(self, request: Request, prompt: Prompt, cached: int) -> Prompted:
        def seen(placed: Placed) -> SeenMedia:
            known = placed.span.stop <= cached or self.prefill.encoder.knows(placed.item)
            return placed.item.seen(placed.name, cached=known, views=request.inspect)

        text, dropped = self.loaded.tokenizer.decode(prompt.ids), len(request.messages) - len(prompt.messages)
        return Prompted(text, len(prompt.ids), cached, dropped, tuple(map(seen, prompt.media)))


def _next_chunk(sequence: Sequence, batch_size: int) -> Chunk | None:
    if sequence.stage == "prefill":
        return _advance_prefill(sequence)
    new, draft = sequence.tokens[sequence.computed :], _draft(sequence, batch_size)
    position, exact = sequence.computed + sequence.position_offset, _needs_exact_logits(sequence.request)
    return Chunk(new + draft, position, sequence.cache, 1 + len(draft), exact, sequence.step_inputs)


def _draft(sequence: Sequence, batch_size: int) -> list[int]:
    """None goes with an answer's first token, which it would hold up."""
    output, cost = sequence.output, sequence.runner.row_cost
    if sequence.drafter is None or not output.generated:
        return []
    rows = MOST_ROWS // batch_size - (len(sequence.tokens) - sequence.computed)
    most = max(0, min(rows, output.max_tokens - output.generated - 1))
    # In a batch a row costs what it did, but a step is shared, so a token is worth less.
    cost *= batch_size / (1 + (batch_size - 1) * cost)
    return sequence.drafter.propose(sequence.tokens, sequence.cache, output.sampler.forced(), most, cost)


def _accept(sequence: Sequence, chunk: Chunk, logits: Tensor | Exception) -> None:
    if isinstance(logits, Exception):
        raise logits
    if chunk.logits:
        if sequence.stage == "prefill":  # A prompt that is read whole gives the first token too.
            _advance_prefill(sequence)
        sequence.output.process(sequence, chunk, logits)
    else:
        sequence.computed += len(chunk.tokens)
        _advance_prefill(sequence)


def _advance_prefill(sequence: Sequence) -> Chunk | None:
    piece = next(sequence.prefill, None)
    if isinstance(piece, Progress):
        sequence.emit(piece)
        return None
    if piece is None:
        sequence.stage = "done" if sequence.media_only else "decode"
    return piece


def _needs_exact_logits(request: Request) -> bool:
    """It may use logits far from the top. Log-probabilities that are only for the eye do not."""
    constrained = request.enforced or request.strict or bool(request.logit_bias)
    return constrained or (request.logprobs is not None and not request.inspect)


@contextmanager
def _failing_alone(sequence: Sequence) -> Iterator[None]:
    try:
        with _explaining(sequence.request, reading=sequence.stage != "decode"):
            yield
    except Exception as error:  # noqa: BLE001 - it goes to the sequence's reader
        sequence.fail(error)


@contextmanager
def _explaining(request: Request, *, reading: bool) -> Iterator[None]:
    """Processors check few of their options. A bad one fails anywhere from there to the last chunk of the prompt."""
    try:
        yield
    except Exception as error:
        if is_out_of_memory(error):
            advice = "Send less, lower the detail, or load the model in 4-bit."
            raise OutOfMemory(f"This request ran out of memory. {advice}") from error
        if reading and request.processor_kwargs and request.media and not isinstance(error, LenshubError):
            # Only these come of a check. The others speak of tensors that the caller never saw.
            cause = (
                str(error).partition("\n")[0][:200].rstrip(". ") if isinstance(error, ValueError | TypeError) else ""
            )
            options = ", ".join(request.processor_kwargs) + (f" ({cause})" if cause else "")
            raise InvalidRequest(
                f"The model fails with the processor options {options}. Check their values."
            ) from error
        raise
