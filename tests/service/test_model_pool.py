"""Which models are in memory, and who waits for them."""

import pytest

from hub.core.errors import Busy, InvalidRequest, ModelError, ModelNotFound
from hub.core.events import Progress, collect
from hub.service import OWNER
from tests.loopback import wait_until
from tests.scripted import Gate, ScriptedBackend
from tests.service.asking import ask, held_answer, question

DOWNLOADING = Progress("download", 5, 10)


def sized(*names, size=100):
    return [ScriptedBackend(name, placement={"cpu": size}) for name in names]


def ready(service):
    return [status.spec.name for status in service.catalog.models(OWNER) if status.state == "ready"]


def test_the_least_recently_used_model_leaves_first(make_service):
    a, b, c = sized("a", "b", "c")
    service = make_service(a, b, c, resident_bytes=250)
    for name in "abac":
        ask(service, name)
    assert ready(service) == ["a", "c"]
    assert (a.closings, b.closings, len(a.loads)) == (0, 1, 1)


def test_a_model_in_use_never_leaves(make_service):
    a, b, c = sized("a", "b", "c")
    service = make_service(a, b, c, resident_bytes=250)
    stream = held_answer(service, a)
    ask(service, "b"), ask(service, "c")
    assert ready(service) == ["a", "c"]
    with pytest.raises(InvalidRequest, match="in use"):
        service.unload(OWNER, service.spec("a"))
    stream.close()
    service.unload(OWNER, service.spec("a"))
    assert (ready(service), a.closings) == (["c"], 1)


def test_a_model_that_fits_only_alone_waits_for_the_other_to_be_idle(make_service):
    (small,), (large,) = sized("small"), sized("large", size=900)
    service = make_service(small, large, resident_bytes=250)
    stream = held_answer(service, small)
    with pytest.raises(Busy, match="needs 900 B, and models in use hold 100 B of the 250 B"):
        ask(service, "large")
    stream.close()
    ask(service, "large")
    assert ready(service) == ["large"]


def test_callers_share_a_load_that_outlives_the_first_and_blocks_nobody(make_service):
    gate = Gate(DOWNLOADING)
    slow, other = ScriptedBackend("slow", load_gate=gate), ScriptedBackend("other")
    service = make_service(slow, other)
    first, second = (service.generate(OWNER, service.spec("slow"), question()) for _ in range(2))
    assert DOWNLOADING in first
    assert DOWNLOADING in second
    assert (service.status().ready, service.status().waiting) == (False, 2)
    first.close()
    assert collect(ask(service, "other")).text == "You said: hi"
    gate.open()
    assert collect(second).text == "You said: hi"
    assert len(slow.loads) == 1
    assert service.status().ready


def test_unloading_cancels_a_download(make_service):
    service = make_service(ScriptedBackend("slow", load_gate=Gate(DOWNLOADING)))
    loading = service.load(OWNER, service.spec("slow"))
    assert DOWNLOADING in loading
    service.unload(OWNER, service.spec("slow"))
    with pytest.raises(ModelError, match="cancelled"):
        list(loading)
    assert service.catalog.model(OWNER, service.spec("slow")).state == "unloaded"


@pytest.mark.parametrize(
    ("error", "told"),
    [(ModelError("It is gated."), "It is gated"), (KeyError("x"), "unexpectedly"), (MemoryError(), "Memory ran out")],
)
def test_a_failed_load_is_reported_and_tried_again(make_service, error, told):
    backend = ScriptedBackend(load_error=error)
    service = make_service(backend)
    service.start()
    wait_until(lambda: told in service.catalog.models(OWNER)[0].error)
    with pytest.raises(ModelError, match=told):
        ask(service)
    backend.load_error = None
    assert collect(ask(service)).text == "You said: hi"


def test_a_switch_gives_the_old_model_back_only_once_the_new_one_is_in(make_service):
    a, b = sized("a", "b")
    service = make_service(a, b)
    ask(service, "a")
    with pytest.raises(ModelNotFound):
        list(service.load(OWNER, service.spec("typo"), replacing=service.spec("a")))
    assert ready(service) == ["a"]
    list(service.load(OWNER, service.spec("b"), replacing=service.spec("a")))
    assert ready(service) == ["b"]


def test_the_owners_switch_leaves_visitors_their_model(make_service):
    service = make_service(*sized("a", "b"), models=("a",), proxied=True)
    ask(service, "a")
    list(service.load(OWNER, service.spec("b"), replacing=service.spec("a")))
    assert ready(service) == ["a", "b"]


def test_the_api_gets_only_models_that_the_owner_named_or_loaded(make_service):
    named, other = sized("named", "other")
    service = make_service(named, other, models=("named",))
    assert service.catalog.served(OWNER, "named") == service.spec("named")
    with pytest.raises(ModelNotFound, match="Choose from: named"):
        service.catalog.served(OWNER, "other")
    assert not other.loads
    list(service.load(OWNER, service.spec("other", "4bit")))
    assert service.catalog.served(OWNER, "other").options.quant == "4bit"


def test_looking_never_loads(make_service):
    backend = ScriptedBackend()
    service = make_service(backend)
    spec = service.spec("test/scripted")
    service.read_ahead(OWNER, spec, question())
    assert (service.catalog.info(OWNER, spec), service.measure(OWNER, spec, question()), backend.loads) == (
        None,
        None,
        [],
    )


def test_it_is_not_ready_while_kernels_compile(make_service):
    service = make_service(ScriptedBackend(compiling=True))
    ask(service)
    assert not service.status().ready


def test_closing_closes_every_model_once(make_service):
    a, b = sized("a", "b")
    service = make_service(a, b)
    ask(service, "a"), ask(service, "b")
    service.close(), service.close()
    assert (a.closings, b.closings) == (1, 1)
    with pytest.raises(ModelError, match="closed"):
        ask(service, "a")
