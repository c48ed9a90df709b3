"""Blind votes and the pairs that Compare offers, through the tab's handlers and without a server."""

import re
from contextlib import ExitStack, closing
from types import SimpleNamespace

import gradio as gr
import pytest

from hub.chats import Conversation, Setup
from hub.core.errors import InvalidRequest, ModelError
from hub.core.events import Notice, Progress, ReasoningDelta
from hub.core.messages import Message
from hub.service import OWNER
from hub.ui.blind import dealt, masked
from hub.ui.compare_tab import CompareTab
from hub.ui.comparison import Round, Side
from hub.ui.identity import identify
from hub.ui.page_load import PageLoad
from tests.scripted import Gate, ScriptedBackend, scripted_service

REQUEST = SimpleNamespace(cookies={}, username=None, session_hash="visit", url="http://localhost/")
BLIND = "Blind: hide which is which until I vote"


class OpenTab:
    """The tab of one page. It keeps each component's value as the handlers leave it."""

    def __init__(self, service):
        self.service, self.caller = service, identify(service, REQUEST)
        with gr.Blocks(analytics_enabled=False) as page:
            CompareTab(service, PageLoad())
        self._listeners = {listener.api_name: listener for listener in page.fns.values()}
        self.values = {block: block.value for block in page.blocks.values() if hasattr(block, "value")}
        (self._state,) = (block for block in self.values if block.stateful)

    def find(self, name):
        return next(block for block in self.values if name in (block.label, block.elem_id))

    def sending(self, text):
        self.values[self.find("Message to both")] = {"text": text, "files": []}
        for updates in self._listeners["compare_send"].fn(dict(self.values), REQUEST):
            self.values |= updates
            yield self.html

    def send(self, text):
        return "".join(self.sending(text))

    def trigger(self, name, **sent):
        listener = self._listeners[f"compare_{name}"]
        given = self.values[self._state] if self._state in listener.inputs else dict(self.values)
        self.values |= listener.fn(given, gr.EventData(None, sent), REQUEST)

    def stop(self):
        self._listeners["compare_stop"].fn(self.values[self._state])

    @property
    def html(self):
        return "".join(self.values[self.find(f"compare-{view}")] or "" for view in ("history", "live", "offers"))

    @property
    def finished(self):
        """Whether either side of the turn under way has."""
        return any(side.node and side.node.answer.finished for side in self.values[self._state].running.sides)

    @property
    def models(self):
        return [self.values[self.find(f"Model {letter}")] for letter in "AB"]

    @property
    def second(self):
        return tuple(self.values[block] for block in self._listeners["compare_against_base"].outputs[3:])


@pytest.fixture
def open_tab(tmp_path):
    with ExitStack() as services:

        def open_one(*backends, **settings):
            service = services.enter_context(closing(scripted_service(*backends, data_dir=tmp_path, **settings)))
            list(service.load(OWNER, service.catalog.models(OWNER)[0].spec))
            return OpenTab(service)

        yield open_one


@pytest.fixture
def models():
    return ScriptedBackend("acme/goliath"), ScriptedBackend("acme/david")


@pytest.fixture
def tab(open_tab, models):
    return open_tab(*models, feedback=True, proxied=True)


def test_nothing_tells_the_models_apart_until_the_vote(tab, models):
    models[0].say(Notice("goliath is large."), ReasoningDelta("Pondering"), "Fee fi")
    models[1].say("A stone")
    seen = tab.send("Who?")
    assert "Fee fi" in seen
    assert not re.search("goliath|david|Pondering|first token|scripted", seen)
    assert tab.service.chats.search(tab.caller) == []
    with pytest.raises(InvalidRequest, match="no longer here"):
        tab.service.chats.open(tab.caller, re.search(r'data-comparison="(\w+)"', seen)[1] + "-a")

    fee_first = tab.html.index("Fee fi") < tab.html.index("A stone")
    tab.trigger("judge", vote="a" if fee_first else "b", comment="Louder")
    (entry,) = tab.service.feedback.entries(OWNER, [it.id for it in tab.service.feedback.everyones(OWNER)])
    assert (entry.expected, entry.comment) == ("Fee fi", "Louder")
    assert entry.contenders == tab.models == ["acme/goliath", "acme/david"][:: 1 if fee_first else -1]
    assert all(words in tab.html for words in ("goliath is large.", "Pondering", "first token", "You voted"))
    assert len(tab.service.chats.search(tab.caller)) == 2

    with pytest.raises(gr.Error, match="names are hidden"):
        tab.trigger("judge", vote="tie")
    tab.trigger("judge", retract=entry.id)
    assert tab.service.feedback.everyones(OWNER) == []


def test_the_faster_answer_keeps_pace_with_the_slower(tab, models):
    gate = Gate()
    models[0].say("Slow", gate, " and steady")
    models[1].say("Quick brown fox")
    updates = tab.sending("Race")
    assert "Quick" not in next(html for html in updates if "Quic" in html)
    gate.open()
    list(updates)
    assert "Quick brown fox" in tab.html


@pytest.mark.parametrize(("finished", "may_vote"), [("Quick brown fox", False), ("Quik", True)])
def test_a_stop_leaves_a_vote_only_if_no_words_were_held_back(tab, models, finished, may_vote):
    models[0].say("Slow", Gate())
    models[1].say(finished)
    updates = tab.sending("Race")
    next(html for html in updates if "Qui" in html and tab.finished)
    tab.stop()
    list(updates)
    assert ("data-vote" in tab.html) == ("goliath" not in tab.html) == may_vote


def test_the_wait_does_not_tell_which_side_is_still_loading(tab):
    sides = [Side(Conversation(), None, None, progress=Progress(stage)) for stage in ("queue", "load")]
    for order in (sides, sides[::-1]):
        assert {answer.progress.stage for answer in masked(Round(tab.service, tab.caller, None, order))} == {"load"}


def test_each_side_keeps_its_model_over_turns_a_reload_and_the_reveal(tab, models):
    for model in models:
        model.say(f"I am {len(model.info.name)}")
    tab.send("One")
    reloaded = OpenTab(tab.service)
    reloaded.trigger("reopen", id=re.search(r'data-comparison="(\w+)"', tab.html)[1])
    assert "goliath" not in reloaded.html + reloaded.send("Two")
    reloaded.values[reloaded.find(BLIND)] = False
    with pytest.raises(gr.Error, match="Vote, or show the names"):
        reloaded.send("Three")
    reloaded.trigger("judge")
    reloaded.send("Three")
    for model in models:
        assert [request.messages[1].text for request in model.requests[1:]] == [f"I am {len(model.info.name)}"] * 2
    assert tab.service.feedback.everyones(OWNER) == []


def test_a_failure_ends_the_blindness_with_no_vote(tab, models):
    models[0].say(ModelError("It broke."))
    tab.send("Hi")
    assert "goliath" in tab.html
    assert "data-vote" not in tab.html
    tab.send("Again")
    assert "data-vote" in tab.html
    assert "goliath" not in tab.html


def test_clearing_a_blind_comparison_saves_it(tab):
    tab.send("Keep me")
    tab.trigger("clear")
    assert "Keep me</button>" in tab.html


def test_without_feedback_nothing_is_blind(open_tab, models):
    tab = open_tab(*models)
    tab.values[tab.find(BLIND)] = True
    assert "goliath" in tab.send("Hi")
    assert "ballot" not in tab.html


def test_the_sides_are_dealt_by_lot_and_must_differ():
    one, other, chats, question = Setup(model="a"), Setup(model="b"), (Conversation(),) * 2, Message.of("user", "Hi")
    assert {dealt([one, other], chats, question)[0].model for _ in range(64)} == {"a", "b"}
    for twin, words in ((one, "the same"), (Setup(model="a", detail="low"), "Attach one")):
        with pytest.raises(InvalidRequest, match=words):
            dealt([one, twin], chats, question)


@pytest.mark.parametrize(
    ("info", "settings", "second"),
    [
        ({"base_model": "acme/base"}, {}, ("acme/base", "none", "auto")),
        ({}, {}, ("acme/only", "none", "low")),
        ({"vision": False, "precision": "bfloat16"}, {}, ("acme/only", "8bit", "auto")),
        ({"precision": "bfloat16"}, {"proxied": True, "locked": frozenset({"detail"})}, ("acme/only", "none", "auto")),
    ],
)
def test_it_opens_on_two_different_sides_where_there_is_a_choice(open_tab, info, settings, second):
    tab = open_tab(ScriptedBackend("acme/only", **info), **settings)
    tab.trigger("survey", opening=False)
    assert tab.second == ("acme/only", "none", "auto")
    tab.trigger("survey", opening=True)
    assert tab.second == second


def test_a_models_folder_is_no_rival_to_its_name(open_tab, tmp_path):
    tab = open_tab(ScriptedBackend(str(tmp_path / "tuned")), feedback=True)
    tab.values |= {tab.find("Model B"): str(tmp_path / "tuned"), tab.find(BLIND): True}
    with pytest.raises(gr.Error, match="the same"):
        tab.send("Hi")
    tab.trigger("survey", opening=True)
    assert tab.second == ("tuned", "none", "low")


def test_a_visitor_gets_tuned_against_base_only_if_the_base_is_served_and_never_its_folder(open_tab, tmp_path):
    (tmp_path / "base").mkdir()
    tuned = ScriptedBackend("acme/tuned", base_model=str(tmp_path / "base"))
    alone = open_tab(tuned, proxied=True)
    alone.trigger("survey", opening=True)
    assert "base" not in alone.html + str(alone.models)

    tab = open_tab(tuned, ScriptedBackend("acme/other"), ScriptedBackend(f"{tmp_path}/base/"), proxied=True)
    tab.trigger("survey", opening=True)
    assert "Tuned against base" in tab.html
    assert tab.models == ["acme/tuned", "acme/other"]
    tab.trigger("against_base", model="acme/tuned", quant="none")
    assert tab.models == ["acme/tuned", "base"]
