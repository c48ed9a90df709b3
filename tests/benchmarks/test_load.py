"""The load test's checks must be able to fail."""

from dataclasses import replace

import pytest

from benchmarks.load import GROWTH_BYTES, Outcome, Result, problems, send
from benchmarks.load_requests import Case, abandoned_cases, mixture
from hub.core.errors import OutOfMemory
from tests.api.calls import serve_api
from tests.real_models import TEXT_MODEL
from tests.scripted import Gate, ScriptedBackend, scripted_service

CASE = Case("chat", {"model": TEXT_MODEL, "messages": [{"role": "user", "content": "hi"}], "logprobs": True})
RIGHT = Outcome(200, ("Paris", "stop", 9, 2), (-0.5, -0.1))
GOOD = Result(CASE, RIGHT, 10**9)


def found(last=GOOD, still_held=0):
    return list(problems([GOOD, GOOD, last], {"chat": RIGHT}, still_held))


def test_rounding_is_no_problem():
    assert found(replace(GOOD, outcome=replace(RIGHT, logprobs=(-0.5001, -0.1)))) == []


@pytest.mark.parametrize(
    ("result", "words"),
    [
        (replace(GOOD, outcome=replace(RIGHT, answer=("Lima", "stop", 9, 2))), "Lima"),
        (replace(GOOD, outcome=replace(RIGHT, logprobs=(-0.6, -0.1))), "but alone"),
        (replace(GOOD, outcome=Outcome(503)), "status 503"),
        (replace(GOOD, case=Case("bad", {}, 400)), "status 200, not 400"),
        (replace(GOOD, resident_bytes=10**9 + 2 * GROWTH_BYTES), "memory grew"),
    ],
)
def test_each_fault_is_reported(result, words):
    (problem,) = found(result)
    assert words in problem


def test_a_stuck_place_is_reported():
    assert "still hold" in found(still_held=1)[0]


def test_a_fifth_are_bad_or_abandoned():
    cases = mixture(300, seed=0)
    assert (len(cases), sum(case.status != 200 or bool(case.leaves) for case in cases)) == (300, 60)


def test_a_client_sees_one_answer_either_way_and_a_stream_that_breaks(tmp_path):
    backend = ScriptedBackend(TEXT_MODEL)
    with serve_api(scripted_service(backend, data_dir=tmp_path)) as api:
        whole, streamed = (send(api.client, CASE, stream=stream) for stream in (False, True))
        assert whole == streamed == Outcome(200, ("You said: hi", "stop", 1, 3), (-0.5,) * 3)
        backend.say("one", OutOfMemory("No memory."))
        assert send(api.client, CASE, stream=True).status == 0
        backend.say("one", Gate())
        assert send(api.client, abandoned_cases()[1], stream=True).status == 200
        backend.wait_until_cancelled()
