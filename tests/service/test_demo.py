import json
from dataclasses import replace

import pytest

from hub.core.errors import Forbidden
from hub.core.events import Notice
from hub.core.info import Knob
from hub.core.messages import Message
from hub.core.request import Request, Sampling
from hub.demos import read_keys
from hub.demos.keys import TABS
from hub.media import ReadOptions
from hub.service import API_CLIENT, OWNER
from tests.scripted import ScriptedBackend
from tests.service.asking import PHOTO, VISITOR, ask, clip, question

SETTINGS = {"temperature": 0.2, "top_k": 5, "max_tokens": 50, "detail": "low", "thinking": False, "frames": 3}
KNOBS = (Knob("tiles", "Tiles", 4),)
WILFUL = Request(
    (Message.of("system", "Be a pirate."), Message.of("user", replace(PHOTO, detail="high"), "hi")),
    Sampling(temperature=1.5, top_k=9, max_tokens=900),
    detail="high",
    thinking=True,
    processor_kwargs={"tiles": 9},
)


@pytest.fixture
def backend():
    return ScriptedBackend(reasoning=True, thinking_switch=True, knobs=KNOBS)


@pytest.fixture
def locking(make_service, backend):
    keys = {"settings": SETTINGS, "system_prompt": "Be brief."}
    return lambda locked: make_service(backend, **read_keys({**keys, "locked": locked}))


def notices(events):
    return [event.text for event in events if isinstance(event, Notice)]


def test_defaults_fill_in_only_what_a_request_leaves_open(locking, backend):
    service = locking([])
    assert not notices(ask(service, request=question(PHOTO)) + ask(service, request=WILFUL))
    silent, wilful = backend.requests
    assert silent.sampling == Sampling(temperature=0.2, top_k=5, max_tokens=50)
    assert (silent.detail, silent.thinking) == ("low", False)
    assert wilful == WILFUL


@pytest.mark.parametrize("caller", [VISITOR, OWNER, API_CLIENT])
def test_locks_hold_for_everyone_and_say_so(locking, backend, caller):
    service = locking(True)
    (notice,) = notices(ask(service, request=WILFUL, caller=caller))
    assert notice.endswith("detail, max_tokens, processor_kwargs, system_prompt, temperature, thinking, top_k.")
    (got,) = backend.requests
    assert got.sampling == Sampling(temperature=0.2, top_k=5, max_tokens=50)
    assert [message.text for message in got.messages] == ["Be brief.", "hi"]
    assert (got.detail, got.media[0].detail, got.thinking, got.processor_kwargs) == ("low", None, False, {})
    assert service.limits.allowed_reading(caller, ReadOptions(frames=20)).frames == 3


def test_a_lock_leaves_the_rest_alone_and_a_shorter_answer_is_allowed(locking, backend):
    request = replace(question(), sampling=Sampling(temperature=0.2, top_k=9, max_tokens=7))
    assert not notices(ask(locking(["temperature", "max_tokens"]), request=request))
    assert backend.requests[0].sampling == request.sampling


def test_a_templates_variable_does_not_undo_a_lock(locking, backend):
    ask(locking(["thinking"]), request=question(template_kwargs={"enable_thinking": True}))
    assert backend.requests[0].template_variables == {"enable_thinking": False}


@pytest.mark.parametrize("lock", ["thinking", "thinking_budget"])
def test_an_effort_does_not_undo_a_lock(make_service, backend, lock):
    service = make_service(backend, **read_keys({"locked": lock}))
    (notice,) = notices(ask(service, request=question(reasoning_effort="none")))
    assert notice.endswith(": reasoning_effort.")
    assert backend.requests == [question()]


def test_an_effort_goes_over_defaults_that_are_not_locked(make_service, backend):
    service = make_service(backend, **read_keys({"settings": {"thinking": False, "thinking_budget": 5}}))
    ask(service, request=question(reasoning_effort="high"))
    assert backend.requests == [question(reasoning_effort="high")]


def test_a_clip_that_was_read_elsewhere_is_held_to_the_lock(locking, backend):
    service = locking(["frames"])
    assert not notices(ask(service, request=question(clip(3))))
    (notice,) = notices(ask(service, request=question(clip(9))))
    assert notice.endswith(": frames.")
    within, thinned = (request.media[0] for request in backend.requests)
    assert within == clip(3)
    assert [frame.seconds for frame in thinned.frames] == [1, 4, 7] and thinned.digest != clip(9).digest


def test_the_apps_own_tasks_keep_their_sampling_and_get_no_system_prompt(locking, backend):
    task = replace(question(replace(PHOTO, detail="high"), task=True), sampling=Sampling(temperature=0))
    assert notices(ask(locking(True), request=task)) == ["Locked in this demo, and so not as asked for: detail."]
    assert backend.requests == [replace(task, messages=question(PHOTO).messages, detail="low")]


@pytest.mark.parametrize(
    ("models", "tabs"),
    [
        ([{"vision": False}], "chat"),
        ([{}], "chat ocr video live"),
        ([{"ocr_prompts": {"text": "OCR:"}}], "chat ocr"),
        ([{"vision": False, "base_model": "acme/base"}], "chat"),
        ([{"vision": False}, {"vision": False}], "chat compare"),
    ],
)
def test_a_demo_shows_the_tabs_that_suit_its_models(make_service, models, tabs):
    service = make_service(*(ScriptedBackend(f"test/m{n}", **info) for n, info in enumerate(models)), demo=True)
    for spec in service.access.named.values():
        list(service.load(OWNER, spec))
    assert service.catalog.tabs(VISITOR) == service.catalog.tabs(OWNER) == tuple(tabs.split())


@pytest.mark.parametrize(("config", "sees"), [({"model_type": "llama"}, False), ({"vision_config": {}}, True)])
def test_a_models_config_tells_before_it_is_loaded(make_service, tmp_path, config, sees):
    (tmp_path / "config.json").write_text(json.dumps(config))
    service = make_service(models=(str(tmp_path),))
    assert ("ocr" in service.catalog.tabs(VISITOR)) == sees
    assert service.catalog.tabs(OWNER) == TABS


def test_a_preview_is_the_owners_alone(make_service, backend):
    other = ScriptedBackend("test/other")
    service = make_service(backend, other, models=(backend.info.name,))
    keys = {"models": "test/other", "tabs": "ocr", "settings": {"seed": 7}, "locked": "seed"}
    draft = replace(service.settings, **read_keys(keys))
    with pytest.raises(Forbidden):
        service.demo.preview(VISITOR, draft)

    service.demo.preview(OWNER, draft)
    player = service.demo.playing(OWNER)
    assert (player.owner, service.catalog.tabs(player)) == (False, ("ocr",))
    ask(service, "test/other", caller=player)
    ask(service, caller=service.demo.playing(VISITOR))
    assert (other.requests[0].sampling.seed, backend.requests[0].sampling.seed) == (7, None)
    with pytest.raises(Forbidden):
        ask(service, "test/other", caller=VISITOR)

    service.demo.end_preview(player)
    assert service.demo.playing(OWNER) == OWNER
