"""The scheduler's policy and lifetime, over an engine with a clock of its own."""

import gc
import sys
import threading
import weakref
from contextlib import contextmanager
from itertools import groupby, islice

import pytest
from PIL import Image as Pillow

from hub.core.errors import Busy, OutOfMemory
from hub.core.events import Finished, Progress, collect
from hub.core.messages import Image
from hub.engine.inline import InlineRunner
from hub.engine.scheduler import HEARTBEAT_SECONDS, READS_AHEAD, Scheduler
from tests.fake_engine import TILE_SECONDS, TOKEN_SECONDS, FakeEngine, asking
from tests.loopback import wait_until

ENDLESS = 10**9


@pytest.fixture
def engine():
    return FakeEngine()


@pytest.fixture
def scheduler(engine):
    scheduler = Scheduler(active=3, memory_bytes=100, clock=engine.clock)
    yield scheduler
    scheduler.close()


@contextmanager
def paused(scheduler):
    """Keep the scheduler's thread in a call, so that all that is sent meanwhile arrives together."""
    entered, resume = threading.Event(), threading.Event()
    holder = threading.Thread(target=scheduler.call, args=(lambda: (entered.set(), resume.wait()),))
    holder.start()
    assert entered.wait(60)
    try:
        yield
    finally:
        resume.set()
        holder.join()


def send(scheduler, engine, request):
    """A stream starts at its first `next`, which a paused scheduler answers with a heartbeat."""
    stream = scheduler.run(engine, request)
    assert isinstance(next(stream), Progress)
    return stream


def together(scheduler, engine, *requests):
    with paused(scheduler):
        return [send(scheduler, engine, request) for request in requests]


def ahead(name, tiles=2):
    return asking(name, tiles=tiles, media=[Image(name, name, Pillow.new("RGB", (1, 1)))])


def test_it_yields_what_the_inline_runner_does(scheduler, engine):
    def answer(runner):
        return [event for event in runner.run(engine, asking("a", tiles=2)) if not isinstance(event, Progress)]

    assert answer(scheduler) == answer(InlineRunner())
    assert engine.released == ["a", "a"]


def test_inline_keeps_what_a_closed_stream_computed_but_nothing_of_an_interrupted_step(engine):
    stream = InlineRunner().run(engine, asking("closed"))
    next(stream)
    stream.close()

    def press_ctrl_c():
        raise KeyboardInterrupt

    engine.after_step = press_ctrl_c
    with pytest.raises(KeyboardInterrupt):
        list(InlineRunner().run(engine, asking("interrupted")))
    assert engine.released == ["closed"]


def test_loads_calls_and_steps_share_one_thread(scheduler, engine):
    scheduler.load(lambda: engine.threads.add(threading.current_thread()))
    engine.threads.add(scheduler.call(lambda: scheduler.call(threading.current_thread)))
    list(scheduler.run(engine, asking("a")))
    assert len(engine.threads) == 1
    assert threading.current_thread() not in engine.threads


def test_decoding_sequences_share_a_step_only_on_one_engine(scheduler, engine):
    other = FakeEngine()
    with paused(scheduler):
        streams = [send(scheduler, on, asking(name)) for on, name in ((engine, "a"), (other, "x"), (engine, "b"))]
    assert [collect(stream).text for stream in streams] == ["aaa", "xxx", "bbb"]
    assert engine.steps == [("a",), ("b",), *[("a", "b")] * 3]
    assert set(other.steps) == {("x",)}


def test_a_short_question_is_answered_between_two_tiles_of_a_video(scheduler, engine):
    arrived, asked = threading.Event(), threading.Event()

    def hold_the_third_tile():
        if len(engine.steps) == 3:
            arrived.set()
            asked.wait()

    engine.after_step = hold_the_third_tile
    video = send(scheduler, engine, asking("video", tiles=10))
    assert arrived.wait(60)
    question = send(scheduler, engine, asking("q", tiles=0, tokens=50))
    asked.set()
    assert collect(question).text == "q" * 50
    assert collect(video).text == "video" * 3
    assert [names for names, _ in groupby(engine.steps)] == [("video",), ("q",), ("video",)]


def test_reading_and_decoding_get_equal_time(scheduler, engine):
    answer, video = together(scheduler, engine, asking("a", tiles=0, tokens=3000), asking("video", tiles=8))
    list(video), list(answer)
    runs = [(names, len(list(steps))) for names, steps in groupby(engine.steps)][1:14]
    assert [count for names, count in runs if names == ("video",)] == [1] * 7
    for count in [count for names, count in runs if names == ("a",)]:
        assert count * TOKEN_SECONDS == pytest.approx(TILE_SECONDS, rel=0.01)


def test_a_call_is_served_while_an_answer_streams(scheduler, engine):
    stream = send(scheduler, engine, asking("a", tokens=ENDLESS))
    assert scheduler.call(lambda: 42) == 42
    stream.close()


@pytest.mark.parametrize(("chore", "tokens_between"), [("call", 4 * TILE_SECONDS / TOKEN_SECONDS), ("load", 0)])
def test_answers_get_the_time_of_a_long_call_back_but_not_that_of_a_load(scheduler, engine, chore, tokens_between):
    steps = []

    def long_work():
        engine.now += 4 * TILE_SECONDS
        steps.append(len(engine.steps))

    with paused(scheduler):
        stream = send(scheduler, engine, asking("a", tiles=0, tokens=ENDLESS))
        callers = [threading.Thread(target=getattr(scheduler, chore), args=(long_work,)) for _ in range(2)]
        for caller in callers:
            caller.start()
        wait_until(lambda: scheduler._inbox.qsize() == 3)
    for caller in callers:
        caller.join()
    stream.close()
    assert steps[1] - steps[0] == pytest.approx(tokens_between, abs=2)


def test_requests_past_the_limit_wait_in_line_and_move_up(scheduler, engine):
    *active, fourth, fifth = together(scheduler, engine, *(asking(name, tokens=ENDLESS) for name in "abcde"))
    assert Progress("queue", 1) in islice(fourth, 600)
    assert Progress("queue", 2) in islice(fifth, 600)
    assert not any("d" in names for names in engine.steps.copy())
    active[0].close()
    assert Progress("queue", 1) in islice(fifth, 600)
    wait_until(lambda: "d" in engine.steps[-1])


def test_requests_that_do_not_fit_together_run_in_turn(scheduler, engine):
    streams = together(scheduler, engine, asking("a", memory=60), asking("b", memory=60), asking("huge", memory=500))
    assert [collect(stream).text for stream in streams] == ["aaa", "bbb", "huge" * 3]
    assert all(len(names) == 1 for names in engine.steps)
    assert engine.released == ["a", "b", "huge"]


def test_closing_returns_during_a_step_and_no_other_follows(scheduler, engine):
    stepping, go_on = threading.Event(), threading.Event()
    engine.after_step = lambda: (stepping.set(), go_on.wait())
    stream = send(scheduler, engine, asking("video", tiles=10))
    assert stepping.wait(60)
    stream.close()
    go_on.set()
    wait_until(lambda: engine.released == ["video"])
    assert engine.steps == [("video",)]


def test_one_failure_touches_no_other_request(scheduler, engine):
    good, bad = together(scheduler, engine, asking("a"), asking("b", error=OutOfMemory("no room")))
    with pytest.raises(OutOfMemory, match="no room"):
        list(bad)
    assert collect(good).text == "aaa"
    assert sorted(engine.released) == ["a", "b"]


@pytest.mark.parametrize(("bug", "error"), [(lambda: 1 / 0, ZeroDivisionError), (sys.exit, RuntimeError)])
def test_a_bug_in_an_engine_or_a_call_reaches_its_caller_and_the_next_request_works(scheduler, engine, bug, error):
    broken = FakeEngine()
    broken.after_step = bug
    with pytest.raises(error):
        list(scheduler.run(broken, asking("x")))
    with pytest.raises(error):
        scheduler.call(broken.after_step)
    assert broken.released == ["x"]
    assert isinstance(list(scheduler.run(engine, asking("a")))[-1], Finished)


def test_reading_ahead_waits_for_answers_and_reads_a_picture_once(scheduler, engine):
    with paused(scheduler):
        scheduler.read_ahead(engine, ahead("photo"))
        scheduler.read_ahead(engine, ahead("photo"))
        stream = send(scheduler, engine, asking("a"))
    list(stream)
    wait_until(lambda: "photo" in engine.released)
    scheduler.call(lambda: None)
    assert engine.steps == [("a",)] * 4 + [("photo",)] * 2


def test_reading_ahead_gives_way_at_once(scheduler, engine):
    scheduler.read_ahead(engine, ahead("clip", tiles=ENDLESS))
    wait_until(lambda: engine.steps)
    assert collect(scheduler.run(engine, asking("a"))).text == "aaa"
    assert engine.released[:2] == ["clip", "a"]


def test_only_the_latest_attachments_are_read_ahead(scheduler, engine):
    names = [f"photo {number}" for number in range(READS_AHEAD + 3)]
    with paused(scheduler):
        for name in names:
            scheduler.read_ahead(engine, ahead(name))
    wait_until(lambda: names[-1] in engine.released)
    assert engine.released == names[-READS_AHEAD:]


def test_an_unloaded_engine_is_let_go(scheduler):
    engine = scheduler.load(FakeEngine)
    list(scheduler.run(engine, asking("a")))
    scheduler.read_ahead(engine, ahead("clip", tiles=ENDLESS))
    scheduler.unload(engine)
    reference = weakref.ref(engine)
    del engine
    scheduler.call(gc.collect)
    assert reference() is None


def test_shutting_down_ends_open_streams_and_refuses_new_work(scheduler, engine):
    stream = send(scheduler, engine, asking("a", tokens=ENDLESS))
    wait_until(lambda: engine.steps)
    scheduler.close()
    for work in (lambda: list(stream), lambda: list(scheduler.run(engine, asking("b"))), lambda: scheduler.load(list)):
        with pytest.raises(Busy, match="shutting down"):
            work()
    wait_until(lambda: engine.released == ["a"])


def test_answers_go_on_while_a_model_loads(scheduler, engine):
    answer = scheduler.run(engine, asking("old", tiles=0, tokens=ENDLESS))
    next(answer)

    def load():
        before = len(engine.steps)
        for _ in range(100):
            engine.now += 0.05
            scheduler.give_way()
        return len(engine.steps) - before

    assert scheduler.load(load) * TOKEN_SECONDS == pytest.approx(5, rel=0.4)
    answer.close()


def test_no_heartbeat_follows_the_end_of_an_answer(scheduler, engine):
    engine.release = lambda _: threading.Event().wait(3 * HEARTBEAT_SECONDS)
    assert isinstance(list(scheduler.run(engine, asking("slow to release")))[-1], Finished)


def test_batched_prompts_go_first_and_each_answer_is_timed_by_its_own_share(scheduler, engine):
    streams = together(scheduler, engine, *(asking(name, tiles=2, tokens=4, batched=True) for name in "abc"))
    ends = [list(stream)[-1] for stream in streams]
    assert ["".join(sorted(step)) for step in engine.steps] == [*"aabbcc", *["abc"] * 4]
    for end in ends:
        assert (end.first_token_seconds, end.decode_seconds) == pytest.approx((2 * TILE_SECONDS, 4 * TOKEN_SECONDS / 3))


def test_a_batch_does_not_hold_up_someone_who_waits(scheduler, engine):
    batch = [asking(name, tiles=9, batched=True) for name in "ab"]
    for stream in together(scheduler, engine, *batch, asking("user")):
        list(stream)
    before = engine.steps[: max(place for place, step in enumerate(engine.steps) if "user" in step)]
    assert before.count(("a",)) <= 2
