"""Clients that leave, crowd in or send too much."""

from contextlib import ExitStack

import httpx
import openai
import pytest

from hub.api.reading import ARRIVING, MAX_BODY_BYTES
from hub.core.settings import QueueLimits
from tests.loopback import wait_until
from tests.scripted import Gate, ScriptedBackend


def under_way(api):
    status = httpx.get(f"{api.url}/health").json()
    return status["active"] + status["waiting"]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("said", [(), ("one",)])
def test_a_client_that_leaves_cancels_its_answer(api, backend, stream, said):
    gate = Gate()
    backend.say(*said, gate)
    with api.post_and_wait(stream=stream):
        gate.wait_until_reached()
    backend.wait_until_cancelled()
    wait_until(lambda: under_way(api) == 0)


def test_a_full_queue_is_a_429_until_a_place_is_free(start):
    backend, gate = ScriptedBackend(), Gate()
    api = start(backend, queue=QueueLimits(active=1, waiting=0))
    backend.say(gate)
    with api.post_and_wait():
        gate.wait_until_reached()
        with pytest.raises(openai.RateLimitError) as full:
            api.ask(stream=True)
        assert int(full.value.response.headers["retry-after"]) >= 1
    wait_until(lambda: under_way(api) == 0)
    assert api.ask().choices


def test_uploads_are_bounded_too_and_a_broken_one_frees_its_place(start, caplog):
    api = start(ScriptedBackend(), queue=QueueLimits(active=1, waiting=0))

    def status():
        return httpx.post(f"{api.url}/v1/chat/completions", content=b"{}").status_code

    with ExitStack() as uploads:
        for _ in range(1 + ARRIVING):
            upload = uploads.enter_context(api.send_raw("Content-Length: 100\r\nExpect: 100-continue"))
            assert upload.recv(12) == b"HTTP/1.1 100"
        assert status() == 429
    wait_until(lambda: status() == 400)
    assert "Traceback" not in caplog.text


def test_more_waiting_streams_than_a_pool_has_threads_delay_nobody(start):
    backend, gate = ScriptedBackend(), Gate()
    api = start(backend, queue=QueueLimits(active=8, waiting=50))
    with ExitStack() as clients:
        for _ in range(48):
            backend.say(gate)
            clients.enter_context(api.post_and_wait(stream=True))
        wait_until(lambda: len(backend.requests) == 48)
        assert under_way(api) == 48
        assert api.ask("next").choices[0].message.content == "You said: next"
    wait_until(lambda: under_way(api) == 0)


def test_a_body_declared_too_large_is_refused_unread(api):
    with api.send_raw(f"Content-Length: {MAX_BODY_BYTES + 1}") as connection:
        assert connection.recv(12) == b"HTTP/1.1 413"


def test_a_body_of_unknown_length_is_refused_as_it_passes_the_limit(api, monkeypatch):
    monkeypatch.setattr("hub.api.reading.MAX_BODY_BYTES", 1000)
    with api.send_raw("Transfer-Encoding: chunked", b"800\r\n" + b" " * 0x800 + b"\r\n") as connection:
        assert connection.recv(12) == b"HTTP/1.1 413"
