"""The ZeroGPU runner, with a forked worker in the place of the GPU's."""

import contextvars
import multiprocessing
import os
import sys
import threading
from contextlib import closing
from types import SimpleNamespace

import gradio as gr
import pytest

from hub.core.errors import Busy, ModelError, PromptTooLong
from hub.core.events import Finished, Progress, Prompted, TextDelta
from hub.core.messages import Message
from hub.core.options import LoadOptions
from hub.core.request import Request, Sampling
from hub.core.settings import Settings
from hub.deploy.zerogpu import CACHE_BYTES, MOST_SECONDS, ZeroGpuRunner, estimate_seconds, start_service
from hub.engine.inline import InlineRunner
from hub.service import OWNER, Service
from tests.fake_engine import FakeEngine, asking
from tests.service.asking import PHOTO, clip, question
from tests.tiny import checkpoint

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="ZeroGPU forks")


def forking(task, duration):
    """Like `spaces.GPU`: arguments and results cross a pipe, and the task runs on a new thread of the child."""

    def work(pipe):
        arguments = pipe.recv()
        thread = threading.Thread(target=lambda: [pipe.send(outcome) for outcome in task(*arguments)])
        thread.start()
        thread.join()
        pipe.send(None)

    def call(*arguments):
        assert 0 < duration(*arguments) <= MOST_SECONDS
        ours, theirs = multiprocessing.Pipe()
        worker = multiprocessing.get_context("fork").Process(target=work, args=(theirs,), daemon=True)
        worker.start()
        theirs.close()
        ours.send(arguments)
        yield from iter(ours.recv, None)
        worker.join()

    return call


def test_a_real_engine_answers_in_a_forked_worker_as_it_does_inline(tmp_path):
    name = str(checkpoint("qwen3_vl"))
    settings = Settings(models=(name,), options=LoadOptions(fused=False, cache_bytes=0), data_dir=tmp_path)
    message = Message.of("user", PHOTO, clip(2), "What is this?")
    request = Request((message,), Sampling(temperature=0, max_tokens=4), detail="low", inspect=True, logprobs=2)
    answers = []
    for runner in (InlineRunner(), ZeroGpuRunner(forking)):
        with closing(Service(settings, runner)) as service:
            events = list(service.generate(OWNER, service.spec(name), request))
            with pytest.raises(PromptTooLong, match="context holds"):
                list(service.generate(OWNER, service.spec(name), question("long " * 30_000)))
        prompted = next(event for event in events if isinstance(event, Prompted))
        assert isinstance(events[-1], Finished)
        assert all(seen.views for seen in prompted.media)
        tokens = [token.id for event in events if isinstance(event, TextDelta) for token in event.tokens]
        answers.append((prompted, tokens))
    assert answers[0] == answers[1]
    assert answers[0][1]


def test_a_fresh_worker_does_not_run_the_tower_on_what_an_earlier_one_has_read(tmp_path):
    name = str(checkpoint("qwen3_vl"))
    first = (Message.of("user", PHOTO, "What is this?"),)
    follow_up = (*first, Message.of("assistant", "A sign."), Message.of("user", clip(2), "And this?"))

    def chat(runner, cache_bytes):
        """For each turn, how often the tower ran and what came of it."""
        settings = Settings(options=LoadOptions(fused=False, cache_bytes=cache_bytes), data_dir=tmp_path)
        with closing(Service(settings, runner)) as service:
            for messages in (first, follow_up, follow_up):
                request = Request(messages, Sampling(temperature=0, max_tokens=3), detail="low", logprobs=1)
                events = list(service.generate(OWNER, service.spec(name), request))
                tokens = [token for event in events if isinstance(event, TextDelta) for token in event.tokens]
                # The runner repeats its latest `Progress` while it waits.
                media = {event for event in events if isinstance(event, Progress) and event.stage == "media"}
                yield len(media - {Progress("media")}), tokens

    (cold_runs, cold), (runs, answers) = (
        zip(*chat(runner, cache_bytes), strict=True)
        for runner, cache_bytes in ((InlineRunner(), 0), (ZeroGpuRunner(forking), 10**8))
    )
    assert (cold_runs, runs) == ((1, 2, 2), (1, 1, 0))
    assert answers == cold
    assert all(answers)


def test_a_worker_is_not_forked_in_the_middle_of_other_torch_work():
    runner = ZeroGpuRunner(forking)
    stream = runner.run(runner.load(FakeEngine), asking("a"))
    assert runner.call(lambda: [next(stream), next(stream)]) == [Progress("queue", 1)] * 2
    assert isinstance(list(stream)[-1], Finished)


def test_the_models_share_one_budget_and_a_missing_package_is_named(tmp_path, monkeypatch):
    models = (str(checkpoint("qwen3_vl")), str(checkpoint("llama3")))
    settings = Settings(models=models, options=LoadOptions(device="cpu"), data_dir=tmp_path)
    monkeypatch.setenv("HF_DEACTIVATE_ASYNC_LOAD", "1")
    monkeypatch.setitem(sys.modules, "spaces", SimpleNamespace(GPU=forking))
    with closing(start_service(settings)) as service:
        assert service.settings.options.cache_bytes == CACHE_BYTES // 2
    monkeypatch.setitem(sys.modules, "spaces", None)
    with pytest.raises(ModelError, match="pip install spaces"):
        start_service(settings)


def test_the_steps_happen_in_the_worker_and_nothing_loads_after_the_start():
    runner = ZeroGpuRunner(forking)
    engine = runner.load(FakeEngine)
    runner.seal()
    assert isinstance(list(runner.run(engine, asking("a")))[-1], Finished)
    assert engine.steps == []
    with pytest.raises(ModelError, match="only at the start"):
        runner.load(FakeEngine)


def test_a_reader_can_leave_while_no_gpu_is_free_and_the_handlers_context_reaches_spaces():
    visitor = contextvars.ContextVar("visitor")
    lent, returned, charged = threading.Event(), threading.Event(), []

    def queued(index, request):
        try:
            lent.wait()
            charged.append(visitor.get())
            while True:
                yield Progress("prompt")
        finally:
            returned.set()

    runner = ZeroGpuRunner(lambda task, duration: queued)
    visitor.set("ada")
    stream = runner.run(runner.load(FakeEngine), asking("a"))
    assert next(stream) == Progress("queue", 1)
    stream.close()
    lent.set()
    assert returned.wait(60)
    assert charged == ["ada"]


@pytest.mark.parametrize(
    ("title", "message", "error", "told"),
    [
        ("ZeroGPU quota exceeded", "Try again in 3:00:00. ", Busy, r"used up\. Try again in 3:00:00\. Signing in"),
        ("ZeroGPU illegal duration", "Too long", Busy, "Lower the token limit"),
        ("ZeroGPU queue timeout", "<a>Sign up</a>", Busy, "no GPU to lend"),
        ("ZeroGPU worker error", "GPU task aborted", Busy, "took the GPU back"),
        ("ZeroGPU worker error", "KeyError", ModelError, "failed with KeyError"),
    ],
)
def test_zerogpus_refusals_are_explained(title, message, error, told):
    def refusing(index, request):
        yield Progress("queue", 1)
        raise gr.Error(message, title=title)

    runner = ZeroGpuRunner(lambda task, duration: refusing)
    with pytest.raises(error, match=told):
        list(runner.run(runner.load(FakeEngine), asking("a")))


def test_the_duration_grows_with_the_request_and_fits_an_anonymous_quota():
    short, filmed, long = question(max_tokens=50), question(clip(16), max_tokens=50), question(max_tokens=1024)
    assert estimate_seconds(short) < estimate_seconds(filmed) < estimate_seconds(long) < estimate_seconds(question())
    assert estimate_seconds(question()) * 1.5 <= 120
