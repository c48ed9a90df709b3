"""The backend over an OpenVINO pipeline."""

import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace

from hub.backends.openvino.devices import Device
from hub.backends.openvino.export import Export
from hub.backends.openvino.pipeline import PastCompiledLength, Pipeline
from hub.backends.openvino.prompts import PipelinePrompt, PromptWriter
from hub.core.errors import InvalidRequest, PromptTooLong
from hub.core.events import Event, Events, Finished, FinishReason, Progress, Prompted, Token
from hub.core.info import ModelInfo
from hub.core.request import Request, Sampling
from hub.models.families import family_of
from hub.models.generation import filled_in
from hub.output import AnswerStream
from hub.prompt.trimming import kept_from, prompt_limit, too_long, trim, trimmed_notice, turn_starts


class OpenVinoBackend:
    def __init__(self, name: str, export: Export, device: Device, notices: tuple[str, ...] = ()) -> None:
        self._export = export
        self._dialect = export.dialect
        self._family = family = family_of(export.family).of_checkpoint(export.tokenizer)
        self._writer = PromptWriter(export, self._dialect)
        self._pipeline = Pipeline(export, device)
        self._npu_prompt_tokens = device.prompt_tokens
        compiled_length = device.prompt_tokens + device.answer_tokens if device.prompt_tokens else export.context_length
        self.info = ModelInfo(
            name=name,
            context_length=min(export.context_length, compiled_length),
            family=export.family,
            vision=export.vision,
            chat=bool(export.chat_template),
            reasoning=self._dialect.reasoning is not None,
            thinking_switch=self._dialect.thinking_switch,
            tools=bool(export.chat_template),
            defaults=self._filled_in(Sampling(), self._writer.greeting),
            box_scale=family.box_scale,
            ocr_prompts=family.ocr_prompts,
            layout_model=family.layout_model,
            device=device.name.lower(),
            path="OpenVINO",
            placement={device.name.lower(): export.weights_bytes},
            notices=notices,
        )

    def generate(self, request: Request) -> Events:
        self._check(request)
        started, prompt = time.perf_counter(), self._fit(request)
        while True:
            try:
                yield from self._answer(request, prompt, started)
                return
            except PastCompiledLength as past:  # Raised before the first token, so nothing has been shown.
                _, *later = turn_starts(prompt.messages)
                if not (request.trim and later):
                    raise self._too_long(past.tokens) from past
                prompt = self._writer.write(kept_from(prompt.messages, later[0]), request)

    def measure(self, request: Request) -> Prompted | None:
        return None if request.media else _prompted(request, self._fit(request))

    def read_ahead(self, request: Request) -> None:
        """The pipeline reads pictures only as part of an answer."""

    def close(self) -> None:
        self._pipeline.close()

    def _check(self, request: Request) -> None:
        unsupported = {
            "give log-probabilities": request.logprobs is not None and not request.inspect,
            "keep to a thinking budget": request.thinking_budget is not None and self.info.reasoning,
            "be made to call a tool": request.tool_choice == "required",
            "be held to a strict tool's schema": request.strict,
            "take logit biases": bool(request.logit_bias),
            "take processor options": bool(request.processor_kwargs),
        }
        for what, asked in unsupported.items():
            if asked:
                raise InvalidRequest(f"An OpenVINO model cannot {what}. Leave that out, or use the original model.")

    def _fit(self, request: Request) -> PipelinePrompt:
        longest = min(self._npu_prompt_tokens or self.info.context_length, self.info.context_length - 1)
        limit = longest if self._npu_prompt_tokens else prompt_limit(request, self.info.context_length)
        messages = request.messages
        if request.trim:
            messages = trim(messages, lambda kept: self._writer.write(kept, request).least_tokens <= limit)
        prompt = self._writer.write(messages, request)
        if len(prompt.ids) > longest:
            raise self._too_long(len(prompt.ids))
        if not prompt.least_tokens:
            raise InvalidRequest("The prompt is empty, and this model needs some text to continue.")
        return prompt

    def _too_long(self, tokens: int) -> PromptTooLong:
        if self._npu_prompt_tokens is None or tokens >= self._export.context_length:
            return too_long(tokens, self.info.context_length)
        return PromptTooLong(
            f"The prompt needs {tokens:,} tokens, and the model was compiled for {self._npu_prompt_tokens:,} on the "
            "NPU. Send less, or raise --npu-prompt-tokens."
        )

    def _answer(self, request: Request, prompt: PipelinePrompt, started: float) -> Events:
        sampling, room = self._filled_in(request.sampling, prompt.text), self._room_after(prompt)
        sampling = replace(sampling, max_tokens=min(sampling.max_tokens or room, room))
        stream = AnswerStream(
            self._export.tokenizer,
            self._dialect,
            prompt_text=prompt.text,
            stop=sampling.stop,
            tools=request.callable_tools,
            end_ids=self._export.end_ids,
            continues=request.continue_final_message,
        )
        times: list[float] = []
        ended = False
        with closing(self._pipeline.start(prompt, sampling, request.schema)) as run:
            for step in run.steps():
                if isinstance(step, Progress):
                    yield step
                    continue
                if not times:
                    yield from self._preface(request, prompt)
                times.append(step.made_at)
                yield from stream.push(Token(step.id)) or [Progress("answer", len(times))]
                if ended := stream.stopped or step.id in self._export.end_ids:
                    break
        yield from stream.finish()
        cut = not ended and len(times) == sampling.max_tokens
        reason: FinishReason = "length" if cut else "tool_calls" if stream.called else "stop"
        first, last = (times[0], times[-1]) if times else (started, started)
        yield Finished(
            reason, run.prompt_tokens(), len(times), 0, first - started, last - first, stop_string=stream.stop_string
        )

    def _filled_in(self, asked: Sampling, prompt_text: str) -> Sampling:
        thinking = self._dialect.may_reason_after(prompt_text)
        return filled_in(asked, self._export.generation, self._family, thinking=thinking)

    def _room_after(self, prompt: PipelinePrompt) -> int:
        """What pictures cost is not known yet, so on an NPU a prompt that has some counts as a full one."""
        used = self._npu_prompt_tokens if prompt.pictures and self._npu_prompt_tokens else prompt.least_tokens
        return max(1, self.info.context_length - used)

    def _preface(self, request: Request, prompt: PipelinePrompt) -> Iterator[Event]:
        """It waits for the first token, since until then the pipeline may still refuse the prompt."""
        prompted = _prompted(request, prompt)
        if prompted.trimmed_messages:
            yield trimmed_notice(prompted.trimmed_messages, self._npu_prompt_tokens or self.info.context_length)
        if request.inspect:
            yield prompted


def _prompted(request: Request, prompt: PipelinePrompt) -> Prompted:
    return Prompted(prompt.text, len(prompt.ids), trimmed_messages=len(request.messages) - len(prompt.messages))
