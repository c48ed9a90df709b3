"""Long chats on their way to a model."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import httpx
from transformers import AutoTokenizer

import hub
from benchmarks.growth.cases import Case, Result, Work
from hub.core.messages import Message
from hub.core.request import Request, Sampling
from hub.prompt.template import ChatTemplate
from hub.prompt.trimming import trim
from tests.real_models import TEXT_COMMIT, TEXT_MODEL, TEXT_REPO
from tests.scripted import ScriptedBackend, scripted_service
from tests.serving import serve


@contextmanager
def posted(count: int, folder: Path) -> Iterator[Work]:
    body = json.dumps({"model": "test/scripted", "messages": [{"role": "user", "content": ""}] * count})
    with serve(scripted_service(ScriptedBackend(), data_dir=folder)) as app, httpx.Client(base_url=app.url) as http:

        def work() -> Result:
            response = http.post("/v1/chat/completions", content=body, timeout=None)
            return Result(len(body), "answered" if response.is_success else "refused")

        yield work


@contextmanager
def trimmed(count: int, _: Path) -> Iterator[Work]:
    messages = tuple(Message.of(("user", "assistant")[i % 2], f"Message {i}.") for i in range(count - 1))
    tokenizer = AutoTokenizer.from_pretrained(TEXT_REPO, revision=TEXT_COMMIT)
    template = ChatTemplate(tokenizer.chat_template, tokenizer, None)

    def work() -> Result:
        kept = trim(messages, lambda chat: len(template.encode(template.render(chat))) <= 8192)
        return Result(outcome=f"{len(kept)} kept")

    yield work


@contextmanager
def past_its_context(turns: int, _: Path) -> Iterator[Work]:
    def turn(number: int) -> tuple[Message, Message]:
        return Message.of("user", f"Question {number}?"), Message.of("assistant", f"Answer {number}. " * 40)

    def cached(number: int) -> bool:
        messages = tuple(message for earlier in range(number) for message in turn(earlier))
        *_, end = model.generate(replace(request, messages=(*messages, turn(number)[0])))
        return end.cached_tokens > end.prompt_tokens / 2

    request = Request(turn(0), Sampling(max_tokens=1), trim=True)
    with hub.load(TEXT_MODEL) as model:
        cached(40)
        yield lambda: Result(outcome=f"{sum(map(cached, range(41, 41 + turns)))} of {turns} from the cache")


CASES = [
    Case("empty messages to the API", 20_000, "messages", posted),
    Case("empty messages to the API, within its limit", 1000, "messages", posted),
    Case("a chat rendered and trimmed for SmolLM2", 1000, "messages", trimmed),
    Case("a chat past SmolLM2's context", 4, "turns", past_its_context),
]
