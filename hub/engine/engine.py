"""One model's engine: it starts sequences, steps any number of them, and takes them back."""

from collections.abc import Generator
from dataclasses import replace

import torch

from hub.core.errors import OutOfMemory
from hub.core.events import Progress, Prompted, SeenMedia
from hub.core.generators import drain
from hub.core.options import LoadOptions
from hub.core.request import Request
from hub.engine.kv_cache import rewind
from hub.engine.model_runner import Decoder, Forward
from hub.engine.prefill import Reader
from hub.engine.sampling import Samplers
from hub.engine.sequence import Sequence, Writer
from hub.engine.vision import Vision
from hub.kernels.fast_path import speed_up
from hub.models import generation
from hub.models.families import family_of
from hub.models.loaded import LoadedModel
from hub.models.sizing import context_length
from hub.output import AnswerStream, choose_dialect
from hub.prompt.builder import Placed, Prompt, PromptBuilder
from hub.prompt.template import ChatTemplate
from hub.prompt.trimming import trimmed_notice

ANSWER_TOKENS_COUNTED = 1024
"""How much of an answer a sequence's memory is reckoned with."""
CUE_TOKENS = 16


class Engine:
    def __init__(self, loaded: LoadedModel, options: LoadOptions) -> None:
        model, tokenizer = loaded.model, loaded.tokenizer
        self.loaded = loaded
        self.fast_path = speed_up(loaded) if options.fused else None
        self.family = family_of(loaded.family)
        self.dialect = choose_dialect(loaded.chat_template, options.reasoning_parser, options.tool_parser)
        self.defaults = generation.default_sampling(model.generation_config)
        self.context_length = context_length(model.config)

        inputs = self.family.input_processor(loaded.processor) if loaded.processor else None
        template = ChatTemplate(loaded.chat_template, tokenizer, inputs)
        cache_bytes = generation.default_cache_bytes(loaded) if options.cache_bytes is None else options.cache_bytes
        self.vision = None
        if inputs and template.shows("image"):
            cache_bytes //= 2
            self.vision = Vision(model, loaded.device, inputs, template, cache_bytes)
        self.prompts = PromptBuilder(template, self.vision, self.dialect, self.context_length, options.processor_kwargs)
        self._forward = Forward(model, loaded.device)
        self.reader = Reader(model.config, loaded.device, self._forward, self.vision, cache_bytes)
        self._end_ids = generation.end_ids(loaded)
        self._samplers = Samplers(tokenizer, model.config.get_text_config().vocab_size, self._end_ids, self.dialect)

    def start(self, request: Request, *, media_only: bool = False) -> Sequence:
        sequence = Sequence(request, self._decoder())
        sequence.reading = self._look(sequence) if media_only else self._read(sequence)
        return sequence

    @torch.inference_mode()
    def step(self, sequences: list[Sequence]) -> None:
        """One piece of reading for each sequence that is reading, and one token for each of the others."""
        if self.fast_path:
            self.fast_path.catch_up()
        batches: dict[object, list[Sequence]] = {}
        for sequence in sequences:
            if sequence.decoding:
                # The plain path gains nothing from a batch, and alone a failure is certain to stay alone.
                batches.setdefault(sequence if isinstance(sequence.decoder, Forward) else None, []).append(sequence)
            else:
                self._advance(sequence)
        for batch in batches.values():
            self._decode(batch)

    @torch.inference_mode()
    def release(self, sequence: Sequence) -> None:
        context, sequence.context, sequence.reading, sequence.done = sequence.context, None, None, True
        if context:
            self.reader.keep(context)

    @torch.inference_mode()
    def measure(self, request: Request) -> Prompted:
        prompt = drain(self.prompts.build(request))
        return self._describe(request, prompt, cached=self.reader.find(prompt)[0])

    def _decoder(self) -> Decoder:
        return (self.fast_path and self.fast_path.decoder()) or self._forward

    def _look(self, sequence: Sequence) -> Generator[Progress, None, None]:
        """Read a message that is still being written, for the sake of the caches."""
        if self.vision and self.vision.separable and self.reader.prefixes.limit:
            prompt = yield from self.prompts.build(sequence.request)
            yield from self._prefill(sequence, prompt)
        sequence.done = True

    def _read(self, sequence: Sequence) -> Generator[Progress, None, None]:
        request = sequence.request
        prompt = yield from self.prompts.build(request)
        sequence.writer = self._writer(request, prompt)
        tokens = len(prompt.ids) + min(sequence.writer.max_tokens, ANSWER_TOKENS_COUNTED)
        media_bytes = sum(placed.item.nbytes for placed in prompt.media)
        sequence.memory_bytes = generation.cache_bytes(self.loaded, tokens) + media_bytes
        if dropped := len(request.messages) - len(prompt.messages):
            sequence.emit(trimmed_notice(dropped, self.context_length))
        if prompt.raw_inputs:
            sequence.decoder = self._forward.continuing(prompt)
        yield Progress("prompt", 0, len(prompt.ids))  # Its memory is known now, and the runner may make it wait.
        yield from self._prefill(sequence, prompt)

    def _prefill(self, sequence: Sequence, prompt: Prompt) -> Generator[Progress, None, None]:
        request, layout = sequence.request, self._forward.lay_out(prompt)
        sequence.context = context = self.reader.resume(prompt, layout)
        if request.inspect:
            sequence.emit(self._describe(request, prompt, context.reused))
        landmarks = self.prompts.landmarks(prompt, request) if self.reader.needs_landmarks(context) else set()
        yield from self.reader.read(context, layout, landmarks)

    def _writer(self, request: Request, prompt: Prompt) -> Writer:
        sampling, room = request.sampling.over(self.defaults), self.context_length - len(prompt.ids)
        max_tokens = min(sampling.max_tokens or room, room)
        stream = AnswerStream(
            self.loaded.tokenizer,
            self.dialect,
            prompt_text=self.loaded.tokenizer.decode(prompt.ids[-CUE_TOKENS:]),
            stop=sampling.stop,
            tools=() if request.tool_choice == "none" else request.tools,
            end_ids=self._end_ids,
        )
        sampler = self._samplers.start(request, replace(sampling, max_tokens=max_tokens), prompt.ids, stream.thinking)
        return Writer(sampler, stream, self._end_ids, max_tokens)

    def _describe(self, request: Request, prompt: Prompt, cached: int) -> Prompted:
        def seen(placed: Placed) -> SeenMedia:
            known = placed.span.stop <= cached or (self.vision is not None and self.vision.knows(placed.item))
            return placed.item.seen(placed.name, cached=known, views=request.inspect)

        text, dropped = self.loaded.tokenizer.decode(prompt.ids), len(request.messages) - len(prompt.messages)
        return Prompted(text, len(prompt.ids), cached, dropped, tuple(map(seen, prompt.media)))

    def _advance(self, sequence: Sequence) -> None:
        assert sequence.reading is not None
        try:
            progress = next(sequence.reading, None)
        except Exception as error:  # noqa: BLE001 - it goes to the sequence's reader
            sequence.fail(_explained(error))
            return
        if progress:
            sequence.emit(progress)
        else:
            sequence.reading = None

    def _decode(self, batch: list[Sequence]) -> None:
        contexts = [context for sequence in batch if (context := sequence.context)]
        try:
            rows = batch[0].decoder.decode(
                [context.tokens[-1] for context in contexts],
                [context.computed + context.position_offset for context in contexts],
                [context.cache for context in contexts],
                [sequence.needs_exact_logits for sequence in batch],
            )
        except Exception as error:  # noqa: BLE001 - it goes to the reader of the sequence that caused it
            if len(batch) == 1:
                batch[0].fail(_explained(error))
                return
            for sequence, context in zip(batch, contexts, strict=True):
                rewind(context.cache, context.computed)
                self._decode([sequence])
            return
        for sequence, logits in zip(batch, rows, strict=True):
            try:
                sequence.accept(logits)
            except Exception as error:  # noqa: BLE001 - it goes to the sequence's reader
                sequence.fail(error)


def _explained(error: Exception) -> Exception:
    """torch reports a failed allocation on a CPU as a plain `RuntimeError`."""
    if not isinstance(error, MemoryError | torch.OutOfMemoryError) and "can't allocate memory" not in str(error):
        return error
    explained = OutOfMemory("This request ran out of memory. Send less, lower the detail, or load the model in 4-bit.")
    explained.__cause__ = error
    return explained
