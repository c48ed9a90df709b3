from hub.core.errors import ModelError
from hub.core.events import Progress
from hub.core.info import Knob
from hub.core.request import Sampling
from hub.service import OWNER, Caller
from hub.ui.chat.messaging import send
from hub.ui.chat.picking import pick, watch
from hub.ui.chat.saved import arrive
from tests.scripted import Gate, ScriptedBackend


def test_picking_shows_the_download_and_then_frees_the_last_model(open_desk, model):
    gate = Gate(Progress("download", 120_000_000, 513_000_000))
    other = ScriptedBackend("test/other", load_gate=gate)
    desk = open_desk(model, other)
    picking = desk.begin(pick, model="test/other", quant="4bit")
    next(change for change in picking if "120 MB of 513 MB" in desk.shown["status"])
    gate.open()
    list(picking)
    assert "other · cpu · bf16 · 1.0 MB · scripted" in desk.shown["status"]
    assert other.loads[0].quant == "4bit"
    assert model.closings == 1


def test_a_model_that_fails_says_why_and_the_last_one_stays(open_desk, model):
    desk = open_desk(model, ScriptedBackend("test/gated", load_error=ModelError("Accept its licence first.")))
    desk.do(pick, model="test/gated")
    assert "Accept its licence first." in desk.shown["problem"]
    assert model.closings == 0


def test_the_sidebar_shows_the_models_own_defaults_and_knobs(open_desk):
    knobs = (Knob("max_slice_nums", "Most slices", 9, bounds=(1, 36)),)
    desk = open_desk(ScriptedBackend(defaults=Sampling(temperature=0.65), knobs=knobs))
    assert 'name="temperature" placeholder="0.65"' in desk.shown["settings"]
    assert 'name="knob.max_slice_nums" placeholder="9"' in desk.shown["settings"]


def test_a_base_text_model_says_so_and_offers_no_pictures(open_desk):
    desk = open_desk(ScriptedBackend(vision=False, chat=False))
    assert "base model" in desk.shown["problem"]
    assert desk.shown["transcript"].count('data-action="example"') == 4
    assert "<img" not in desk.shown["transcript"]


def test_a_visitor_gets_only_the_named_models_as_they_were_named(open_desk, model):
    other = ScriptedBackend("test/other")
    desk = open_desk(model, other, models=("test/scripted",), proxied=True, caller=Caller("browser:1"))
    for action in (pick, send):
        for choice in ({"model": "test/other"}, {"quant": "4bit"}):
            desk.do(action, text="Hi", **choice)
            assert "Only the owner" in desk.shown["problem"]
    assert not other.loads
    assert len(model.loads) == 1
    assert not model.requests


def test_a_page_asks_again_only_until_a_load_that_it_did_not_start_has_ended(open_desk, model):
    desk = open_desk(model, ScriptedBackend("test/other", load_gate=(gate := Gate(Progress("load")))))
    loading = desk.session.service.load(OWNER, desk.session.service.spec("test/other"))
    next(loading)
    assert desk.do(arrive, address="/?model=test/other")["poll"]
    assert desk.do(watch) == {"poll": True}
    gate.open()
    list(loading)
    assert desk.do(watch) == {"poll": False, "recount": True}
    assert 'data-state="ready"' in desk.shown["status"]
