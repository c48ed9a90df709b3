"""The adapter over an OpenAI-compatible server."""

import os
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import replace

from pydantic import ValidationError

from hub.backends.protocol import Backend, BackendHost, BackendLoader, Opening
from hub.backends.remote.answer import StreamChunk, StreamedAnswer
from hub.backends.remote.connection import Connection
from hub.backends.remote.listing import find_model, list_models
from hub.backends.remote.pictures import media_parts
from hub.backends.remote.refusals import KEY_VARIABLE
from hub.backends.remote.servers import identify_server
from hub.backends.unused_flags import unused_flag_notices
from hub.core.errors import InvalidRequest, ModelError, PromptTooLong
from hub.core.events import Event, Events, Notice, Progress
from hub.core.info import ModelInfo
from hub.core.messages import Media
from hub.core.openai_json import Json, chat_body
from hub.core.options import LoadOptions
from hub.core.request import Request
from hub.prompt.trimming import kept_from, trimmed_notice, turn_starts

BATCH_SIZE = 8
_GAVE_UP = ("abort", "error")


def remote_models(options: LoadOptions) -> list[str]:
    """The names of the models that the server at `options.engine` offers."""
    return [served.id for served in list_models(_connect(options.engine))]


def open_remote(name: str, options: LoadOptions, host: BackendHost) -> Opening:
    """The model of that name on the server. It takes none of this machine's memory."""
    if options.quant != "none":
        raise InvalidRequest("A remote engine chooses its own precision. Leave the quantization at none.")
    yield Progress("load")
    return RemoteBackend(name, _connect(options.engine), options)


LOADER = BackendLoader(open_remote, remote_models)


def _connect(url: str) -> Connection:
    return Connection(url, os.environ.get(KEY_VARIABLE, ""))


class RemoteBackend(Backend):
    """The server renders the template, samples, and parses reasoning and calls. Media are decoded on our side."""

    def __init__(self, name: str, connection: Connection, options: LoadOptions, *used: str) -> None:
        """`used` names the options that whoever started the server has passed on to it."""
        self._connection = connection
        self._options = options
        self._served = find_model(connection, name)
        self._kind = identify_server(connection, self._served)
        info = self._kind.describe(name, self._served)
        unused = unused_flag_notices(info.path, options, "processor_kwargs", *used)
        vision, notices = info.vision and not options.text_only, (*info.notices, *unused)
        self._info = replace(info, vision=vision, batch_size=BATCH_SIZE, notices=notices)

    @property
    def info(self) -> ModelInfo:
        return self._info

    def generate(self, request: Request) -> Events:
        """Only the server can count a prompt, so shorter ones are offered until it takes one."""
        parts: dict[Media, list[Json]] = {}
        for media in request.media:
            yield Progress("media", len(parts), len(request.media))
            parts[media] = media_parts(media, request.detail)
        attempts = list(_attempts(request, self.info.context_length))
        for attempt in attempts:
            with closing(self._exchange(attempt, parts)) as events:
                try:
                    first = yield from _until_accepted(events)
                except PromptTooLong:
                    if attempt is attempts[-1]:
                        raise
                    continue
                if dropped := len(request.messages) - len(attempt.messages):
                    yield trimmed_notice(dropped, self.info.context_length)
                if ignored := self._kind.ignored(request):
                    yield Notice(f"{self.info.path} ignores these settings: {', '.join(ignored)}.")
                yield first
                yield from events
                return

    def _exchange(self, request: Request, parts: dict[Media, list[Json]]) -> Events:
        answer = StreamedAnswer()
        with closing(self._connection.stream("chat/completions", self._body(request, parts))) as chunks:
            for chunk in chunks:
                yield from (chunk and answer.push(self._parse(chunk))) or [answer.progress]
        if answer.finish_reason in (None, *_GAVE_UP):
            raise self._connection.broke_off()
        if request.tool_choice == "required" and answer.finish_reason == "stop" and not answer.called:
            raise ModelError(f"{self._connection.label} did not enforce the required tool. Turn on its tool calling.")
        yield from answer.finish()

    def _parse(self, chunk: Json) -> StreamChunk:
        try:
            return StreamChunk.model_validate(chunk)
        except ValidationError as error:
            raise self._connection.unintelligible() from error

    def _body(self, request: Request, parts: dict[Media, list[Json]]) -> Json:
        # Log-probabilities that are only for inspection are not worth a refusal, and some servers do refuse them.
        logprobs = None if request.inspect else request.logprobs
        processor_kwargs = {**self._options.processor_kwargs, **request.processor_kwargs}
        sent = replace(request, logprobs=logprobs, processor_kwargs=processor_kwargs)
        body = chat_body(self._served.id, sent, parts.__getitem__)
        return self._kind.translate(body | {"stream": True, "stream_options": {"include_usage": True}})


def _attempts(request: Request, context_length: int) -> Iterator[Request]:
    """The request, then what may stand in for it if it is too long.

    vLLM counts `max_tokens` against the context. When that is what does not fit, the context is the tighter limit,
    so leaving `max_tokens` out keeps to it. Turns go an eighth at a time, to keep the number of refusals small.
    """
    starts = turn_starts(request.messages) if request.trim else [0]
    max_tokens = request.sampling.max_tokens
    while starts:
        shorter = replace(request, messages=kept_from(request.messages, starts[0]))
        yield shorter
        if max_tokens and (len(starts) == 1 or max_tokens > context_length // 4):
            yield replace(shorter, sampling=replace(request.sampling, max_tokens=None))
        starts = starts[max(1, len(starts) // 8) :]


def _until_accepted(events: Events) -> Generator[Progress, None, Event]:
    """Pass progress on, and return the first event that shows that the server took the prompt."""
    while isinstance(event := next(events), Progress):
        yield event
    return event
