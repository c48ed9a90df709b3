"""An openvino-genai pipeline, whose blocking call and callback become a stream of token ids."""

import json
import random
import re
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from queue import Empty, SimpleQueue
from typing import Any

import numpy as np
import openvino
import openvino_genai as genai

from hub.backends.openvino.devices import Device
from hub.backends.openvino.export import Export
from hub.backends.openvino.prompts import PipelinePrompt
from hub.core.errors import ModelError
from hub.core.events import Progress
from hub.core.request import Sampling

_HEARTBEAT_SECONDS = 0.1
_PAST_COMPILED_LENGTH = re.compile(r"up to \d+ tokens\. (\d+) is passed")


class PastCompiledLength(Exception):
    """With its pictures the prompt came to `tokens`, more than the NPU's pipeline was compiled for."""

    def __init__(self, tokens: int) -> None:
        super().__init__(tokens)
        self.tokens = tokens


@dataclass(frozen=True)
class Made:
    """A token, and its time on `perf_counter`. A slow reader does not change that."""

    id: int
    made_at: float


class _Streamer(genai.StreamerBase):
    """Hands the pipeline's tokens to another thread, until that one has `left`."""

    def __init__(self) -> None:
        super().__init__()
        self.queue: SimpleQueue[Made | None] = SimpleQueue()
        self.left = threading.Event()

    def write(self, token: int | Sequence[int]) -> Any:
        for id_ in token if isinstance(token, Sequence) else [token]:
            self.queue.put(Made(id_, time.perf_counter()))
        return genai.StreamingStatus.CANCEL if self.left.is_set() else genai.StreamingStatus.RUNNING

    def end(self) -> None:
        """The end is told by the call's return, which also comes after a failure."""


class PipelineRun:
    """One answer, waiting or under way."""

    def __init__(self, job: Future[int], streamer: _Streamer) -> None:
        self._job = job
        self._streamer = streamer
        job.add_done_callback(lambda _: streamer.queue.put(None))

    def steps(self) -> Iterator[Made | Progress]:
        """Each token, and heartbeats while there is none. The pipeline's failure is raised."""
        written = 0
        while True:
            try:
                token = self._streamer.queue.get(timeout=_HEARTBEAT_SECONDS)
            except Empty:
                yield Progress("answer" if written else "prompt" if self._job.running() else "queue", written)
                continue
            if token is None:
                self._job.result()
                return
            written += 1
            yield token

    def prompt_tokens(self) -> int:
        """The prompt's length with its pictures. It waits for the run to end."""
        return self._job.result()

    def close(self) -> None:
        """End the work at its next token, without waiting for that."""
        self._streamer.left.set()
        self._job.cancel()


class Pipeline:
    """Answers one prompt at a time, in the order of arrival."""

    def __init__(self, export: Export, device: Device) -> None:
        self._vision = export.vision
        self._end_ids = export.end_ids
        try:
            self._pipeline = _compile(export, device)
        except RuntimeError as error:
            raise ModelError(
                f"OpenVINO cannot compile this model for the {device.name}: {_cause(error)} "
                "Try another device, or another conversion of the model."
            ) from error
        self._worker = ThreadPoolExecutor(1, thread_name_prefix="openvino")

    def start(self, prompt: PipelinePrompt, sampling: Sampling, schema: Mapping[str, Any] | None) -> PipelineRun:
        streamer = _Streamer()
        return PipelineRun(
            self._worker.submit(self._generate, prompt, self._config(sampling, schema), streamer), streamer
        )

    def close(self) -> None:
        self._worker.shutdown(cancel_futures=True)
        del self._pipeline

    def _generate(self, prompt: PipelinePrompt, config: Any, streamer: _Streamer) -> int:
        try:
            if not self._vision:
                self._pipeline.generate(openvino.Tensor(np.array([prompt.ids], np.int64)), config, streamer)
                return len(prompt.ids)
            images = [openvino.Tensor(np.array(pixels)[None]) for pixels in prompt.pictures]
            result = self._pipeline.generate(prompt.text, images=images, generation_config=config, streamer=streamer)
            return result.perf_metrics.get_num_input_tokens()
        except RuntimeError as error:
            self._pipeline.finish_chat()  # Else it keeps the failed prompt as history, and refuses the next.
            if past := _PAST_COMPILED_LENGTH.search(str(error)):
                raise PastCompiledLength(int(past[1])) from error
            raise ModelError(f"OpenVINO failed on this request: {_cause(error)}") from error

    def _config(self, sampling: Sampling, schema: Mapping[str, Any] | None) -> Any:
        """Stop strings are left to our own stream, which never shows a part of one."""
        config = genai.GenerationConfig()
        config.apply_chat_template = False
        config.max_new_tokens = sampling.max_tokens
        config.stop_token_ids = set(self._end_ids)
        config.repetition_penalty = sampling.repetition_penalty or 1.0
        config.presence_penalty = sampling.presence_penalty or 0.0
        config.frequency_penalty = sampling.frequency_penalty or 0.0
        if sampling.temperature and sampling.top_p != 0 and sampling.min_p != 1:
            config.do_sample = True
            config.temperature = sampling.temperature
            config.top_p = sampling.top_p or 1.0
            config.top_k = sampling.top_k or config.top_k
            config.min_p = sampling.min_p or 0.0
            config.rng_seed = random.getrandbits(32) if sampling.seed is None else sampling.seed % 2**32
        if schema is not None:
            config.structured_output_config = genai.StructuredOutputConfig(json_schema=json.dumps(dict(schema)))
        return config


def _compile(export: Export, device: Device) -> Any:
    if not export.vision:
        return genai.LLMPipeline(export.folder, device.name, **device.properties)
    if device.prompt_tokens is None:
        return genai.VLMPipeline(export.folder, device.name, **device.properties)
    # Only the language model goes to the NPU. The tower stays on the CPU, which refuses the NPU's properties.
    return genai.VLMPipeline(export.folder, device.name, DEVICE_PROPERTIES={"NPU": dict(device.properties)})


def _cause(error: RuntimeError) -> str:
    """The last line of OpenVINO's message; those before it name its source files."""
    return str(error).strip().rpartition("\n")[2].rstrip(".") + "."
