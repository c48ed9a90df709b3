"""A tower that stops between its layers, so that one picture holds up no other answer."""

import gc
import weakref
from collections import Counter
from contextlib import ExitStack, closing

import pytest

from hub.core.events import Progress
from hub.core.options import LoadOptions
from hub.engine import vision
from hub.engine.engine import Engine
from hub.engine.scheduler import Scheduler
from hub.engine.sequence import Sequence
from tests.families.harness import PLAIN_FP32, Answer, Subject, greedy, open_model, photo, user
from tests.tiny import checkpoint

QUESTION = greedy(user(photo(1), "What is this?"))


@pytest.fixture(autouse=True)
def pause_after_every_layer(monkeypatch):
    monkeypatch.setattr(vision, "STEP_SECONDS", 0)


@pytest.fixture(scope="module")
def subject():
    return Subject(checkpoint("qwen3_vl"))


@pytest.fixture
def runs(subject):
    """How often each of the tower's layers has run."""
    counts = Counter()
    with ExitStack() as hooks:
        for layer in subject.stock.model.base_model.visual.blocks:
            hooks.enter_context(layer.register_forward_pre_hook(lambda layer, _: counts.update([layer])))
        yield counts


def new_engine(subject, **options):
    return Engine(subject.stock, LoadOptions(**PLAIN_FP32, **options))


def in_turn(engine, sequences):
    while running := [sequence for sequence in sequences if sequence.stage != "done"]:
        for sequence in running:
            engine.step([sequence])
    return [sequence.drain() for sequence in sequences]


@pytest.mark.parametrize("family", ["qwen3_vl", "qwen2_5_vl", "smolvlm", "minicpmv4_6", "paddleocr_vl", "gemma3"])
def test_two_pictures_take_turns_and_each_gets_its_own_answer(family):
    subject = Subject(checkpoint(family))
    engine, requests = new_engine(subject), [QUESTION, greedy(user(photo(2, 90, 200), "And this?"))]
    outputs = in_turn(engine, [Sequence(engine, request, interleaved=True) for request in requests])
    for request, events in zip(requests, outputs, strict=True):
        paused, whole = Answer(events), subject.answer(request)
        paused.assert_equals(whole)
        assert paused.tower_steps > 2 * whole.tower_steps


def test_a_question_takes_over_a_tower_that_is_half_way(subject, runs):
    engine = new_engine(subject)
    ahead = Sequence(engine, greedy(user(photo(1))), media_only=True, interleaved=True)
    while not runs:
        engine.step([ahead])
    assert len(runs) == 1
    engine.release(ahead)
    answer = Answer(*in_turn(engine, [Sequence(engine, QUESTION, interleaved=True)]))
    assert len(runs) > 1 and set(runs.values()) == {1}
    answer.assert_equals(subject.answer(QUESTION))


@pytest.mark.parametrize("cache_bytes", [None, 0])
def test_twins_both_get_the_answer(subject, cache_bytes):
    engine = new_engine(subject, cache_bytes=cache_bytes)
    for events in in_turn(engine, [Sequence(engine, QUESTION, interleaved=True) for _ in range(2)]):
        Answer(events).assert_equals(subject.answer(QUESTION))


def test_a_failure_in_the_tower_is_not_its_twins(subject):
    engine, failures = new_engine(subject), [RuntimeError("the last layer broke")]

    def break_once(*_):
        if failures:
            raise failures.pop()

    with subject.stock.model.base_model.visual.blocks[-1].register_forward_pre_hook(break_once):
        outputs = in_turn(engine, [Sequence(engine, QUESTION, interleaved=True) for _ in range(2)])
    spared, failed = sorted(outputs, key=lambda events: isinstance(events[-1], Exception))
    assert "last layer" in str(failed[-1])
    Answer(spared).assert_equals(subject.answer(QUESTION))


def test_a_model_is_freed_though_its_tower_was_left_half_way(subject):
    with closing(Scheduler(active=2, memory_bytes=1 << 30)) as runner:
        backend = open_model(subject.folder, runner, **PLAIN_FP32)
        model = weakref.ref(backend._engine.loaded.model.base_model.visual)
        with closing(backend.generate(greedy(user(*map(photo, range(8)), "These?")))) as events:
            reading = (event for event in events if isinstance(event, Progress) and event.stage == "media")
            assert next(event for event in reading if event.done).done == 1
        backend.close()
        gc.collect()
        assert model() is None
