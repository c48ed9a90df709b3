"""What is refused: past a model's abilities, a visitor's limits or the queue's. And what is counted."""

from dataclasses import replace
from pathlib import Path

import pytest

from hub.core.errors import Busy, Forbidden, InvalidRequest, ModelError, TooLarge
from hub.core.events import Finished, Notice
from hub.core.info import Knob
from hub.core.messages import ToolCall
from hub.core.options import LoadOptions
from hub.core.request import Sampling, Tool
from hub.core.settings import QueueLimits, Settings, VisitorLimits
from hub.media import ReadOptions
from hub.service import OWNER, Status
from hub.service.admission import Admission
from tests.scripted import ScriptedBackend
from tests.service.asking import OTHER_VISITOR, PHOTO, VISITOR, ask, clip, held_answer, question

SAMPLES = Path(__file__).parents[1] / "samples"


@pytest.mark.parametrize(
    ("info", "options", "asked", "told"),
    [
        ({"vision": False}, {}, question(PHOTO), "reads only text, so it cannot see cat.png"),
        ({"vision": False}, {"text_only": True}, question(clip(2)), "--text-only, so it cannot see walk.mp4"),
        ({}, {"limit_media": {"image": 1}}, question(PHOTO, PHOTO), "2 pictures, past the limit of 1"),
        ({}, {"limit_media": {"video": 0}}, question(PHOTO, clip(2)), "1 clip, past the limit of 0"),
        ({"tools": False}, {}, question(tools=(Tool("clock"),)), "cannot be given tools"),
    ],
)
def test_what_a_model_cannot_take_is_refused_by_name(make_service, info, options, asked, told):
    backend = ScriptedBackend(**info)
    service = make_service(backend, options=LoadOptions(**options))
    with pytest.raises(InvalidRequest, match=told):
        ask(service, request=asked)
    service.read_ahead(OWNER, service.spec(backend.info.name), asked)
    assert backend.requests == backend.reads_ahead == []


def test_a_full_queue_is_busy_until_a_reader_leaves(make_service):
    backend = ScriptedBackend()
    service = make_service(backend, queue=QueueLimits(active=1, waiting=1))
    first, _second = held_answer(service, backend), held_answer(service, backend)
    with pytest.raises(Busy, match="queue is full"):
        ask(service)
    first.close()
    assert isinstance(ask(service)[-1], Finished)


def test_the_media_of_admitted_requests_is_bounded(make_service):
    backend = ScriptedBackend()
    service = make_service(backend, queue=QueueLimits(memory_bytes=1000))
    ask(service, request=question(clip(9)))
    _held = held_answer(service, backend, request=question(PHOTO))
    ask(service, request=question(PHOTO))
    with pytest.raises(Busy, match="memory"):
        ask(service, request=question(clip(2)))


def test_a_visitor_has_so_many_answers_at_once(make_service):
    backend = ScriptedBackend()
    service = make_service(backend, visitor=VisitorLimits(at_once=1))
    stream = held_answer(service, backend, VISITOR)
    with pytest.raises(Busy, match="one answer under way at once"):
        ask(service, caller=VISITOR)
    ask(service, caller=OTHER_VISITOR)
    stream.close()
    ask(service, caller=VISITOR)


def test_a_visitor_has_so_many_requests_a_minute():
    moments = iter([0, 20, 45, 45, 59, 60])
    admission = Admission(Settings(visitor=VisitorLimits(per_minute=2)), 1000, clock=lambda: next(moments))

    def visit(caller):
        with admission.admit(caller, question()):
            pass

    visit(VISITOR), visit(VISITOR)
    with pytest.raises(Busy, match=r"2 a minute\. Try again in 15 s") as refusal:
        visit(VISITOR)
    assert refusal.value.retry_after == 15
    visit(OTHER_VISITOR), visit(OWNER), visit(OWNER), visit(OWNER)
    with pytest.raises(Busy):
        visit(VISITOR)
    visit(VISITOR)


@pytest.mark.parametrize(
    ("caller", "asked", "given", "notices"),
    [(VISITOR, None, 2, 1), (VISITOR, 999, 2, 1), (VISITOR, 1, 1, 0), (OWNER, 999, 999, 0)],
)
def test_a_visitors_answer_is_cut_with_a_notice(make_service, caller, asked, given, notices):
    backend = ScriptedBackend()
    service = make_service(backend, visitor=VisitorLimits(answer_tokens=2))
    events = ask(service, request=question(max_tokens=asked), caller=caller)
    assert backend.requests[0].sampling.max_tokens == given
    assert events.count(Notice("The answer ends here: visitors get 2 tokens.")) == notices
    assert isinstance(events[-1], Finished)


@pytest.mark.parametrize(
    ("asked", "error"),
    [
        (question(PHOTO, PHOTO, PHOTO), TooLarge),
        (question(clip(5)), TooLarge),
        (question(tools=(Tool("clock", "tick " * 20_000),)), TooLarge),
        (question(schema={"enum": list(range(20_000))}), TooLarge),
        (replace(question(), sampling=Sampling(stop=tuple(map(str, range(20_000))))), TooLarge),
        (question(ToolCall("1", "clock", "0" * 100_000)), TooLarge),
        (question(processor_kwargs={"size": {"longest_edge": 10**9}}), Forbidden),
        (question(template_kwargs={"chat_template": "{{ 1 }}"}), Forbidden),
    ],
)
def test_a_visitor_is_refused_what_the_owner_may_ask(make_service, asked, error):
    backend = ScriptedBackend(knobs=(Knob("slices", "Slices", 1, bounds=(1, 9)),), tools=True)
    service = make_service(backend, visitor=VisitorLimits(media=2, frames=4))
    ask(service, request=asked)
    ask(service, request=question(PHOTO, clip(4), processor_kwargs={"slices": 2}), caller=VISITOR)
    with pytest.raises(error):
        ask(service, request=asked, caller=VISITOR)
    with pytest.raises(error):
        service.measure(VISITOR, service.spec(backend.info.name), asked)


@pytest.mark.parametrize(
    ("name", "limits", "told"),
    [
        ("clean.png", VisitorLimits(upload_bytes=100), "past the limit of 100 B"),
        ("pages.pdf", VisitorLimits(media=2), "visitors can have 2"),
        ("clean.mp4", VisitorLimits(frames=2), "2 frames from a clip"),
    ],
)
def test_a_visitors_file_is_read_within_the_limits(make_service, name, limits, told):
    service = make_service(visitor=limits)
    assert service.files.read_file(OWNER, SAMPLES / name, options=ReadOptions(frames=4))
    with pytest.raises(TooLarge, match=told):
        service.files.read_file(VISITOR, SAMPLES / name, options=ReadOptions(frames=4))


def test_metrics_count_every_way_that_a_request_ends(make_service):
    backend = ScriptedBackend(vision=False)
    service = make_service(backend)
    backend.say("One", Finished("stop", 30, 11, cached_tokens=20, decode_seconds=0.5))
    ask(service)
    backend.say(ModelError("It broke."))
    for asked in (question(), question(PHOTO)):
        with pytest.raises((ModelError, InvalidRequest)):
            ask(service, request=asked)
    stream = held_answer(service, backend)

    def read(name, **labels):
        return service.registry.get_sample_value(f"lenshub_{name}", labels)

    assert (read("requests_active"), read("requests_waiting"), read("models_bytes")) == (1, 0, 1_000_000)
    stream.close()
    assert service.status() == Status(ready=True, active=0, waiting=0)
    outcomes = ("finished", "failed", "refused", "cancelled", "busy")
    assert [read("requests_total", outcome=outcome) for outcome in outcomes] == [1, 1, 1, 1, 0]
    assert [read(f"{kind}_tokens_total") for kind in ("prompt", "cached", "completion")] == [30, 20, 11]
    assert (read("cache_hits_total"), read("first_token_seconds_count"), read("tokens_per_second_sum")) == (1, 2, 20)
