"""Who is the owner, and what is kept from everyone else."""

from contextlib import closing

import pytest

from hub.core.errors import Busy, Forbidden, LenshubError, ModelError
from hub.core.events import Notice
from hub.core.options import LoadOptions
from hub.core.settings import Login, Settings
from hub.service import OWNER, ModelSpec
from hub.service.access import Access
from hub.service.redaction import Redactor
from tests.scripted import ScriptedBackend, scripted_service
from tests.service.asking import PHOTO, VISITOR, ask, question

FOLDER = "/home/ada/models/secret-project/tiny"
LOGINS = (Login("ada", "first"), Login("bob", "second"))


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "::1", "[::1]"])
def test_on_loopback_everyone_is_the_owner(host):
    assert Access(Settings(host=host)).identify("browser").owner


@pytest.mark.parametrize("public", [{"share": True}, {"proxied": True}, {"host": "0.0.0.0"}, {"host": "box.lan"}])
def test_in_public_only_the_key_makes_an_owner(public):
    access = Access(Settings(**public))
    assert access.identify("browser", owner_key=access.owner_key).owner
    assert not any(access.identify("browser", owner_key=key).owner for key in (None, "", "guess", "ключ"))


def test_a_space_has_no_owners_key():
    access = Access(Settings(space_id="ada/demo"))
    assert access.owner_key is None
    assert not access.identify("browser").owner


@pytest.mark.parametrize("share", [False, True])
def test_the_first_login_is_the_owner_and_a_login_is_one_caller(share):
    access = Access(Settings(auth=LOGINS, share=share))
    assert [access.identify("browser", user).owner for user in ("ada", "bob", None)] == [True, False, False]
    assert access.identify("laptop", "bob") == access.identify("phone", "bob") != access.identify("bob")


def test_settings_do_not_print_their_secrets():
    assert not any(secret in repr(Settings(auth=LOGINS, api_key="k3y")) for secret in ("second", "k3y"))


@pytest.mark.parametrize(
    "spec",
    [
        ModelSpec("other"),
        ModelSpec(FOLDER),
        ModelSpec("named", LoadOptions(quant="4bit")),
        ModelSpec("named", LoadOptions(trust_remote_code=True)),
    ],
)
def test_a_visitor_can_use_only_a_named_model_as_it_was_named(make_service, spec):
    backends = [ScriptedBackend(name) for name in ("named", "other", FOLDER)]
    service = make_service(*backends, models=("named",))
    for call in (
        lambda: list(service.load(VISITOR, spec)),
        lambda: list(service.generate(VISITOR, spec, question())),
        lambda: service.measure(VISITOR, spec, question()),
        lambda: service.read_ahead(VISITOR, spec, question()),
        lambda: service.catalog.model(VISITOR, spec),
    ):
        with pytest.raises(Forbidden, match="Only the owner"):
            call()
    assert not any(backend.loads for backend in backends)


def test_a_visitor_cannot_unload_or_see_the_owners_models(make_service):
    named, own = ScriptedBackend("named"), ScriptedBackend("own")
    service = make_service(named, own, models=("named",))
    ask(service, "own")
    list(service.load(VISITOR, service.spec("named"), replacing=service.spec("own")))
    with pytest.raises(Forbidden):
        service.unload(VISITOR, service.spec("named"))
    assert [status.spec.name for status in service.catalog.models(VISITOR)] == ["named"]
    assert (named.closings, own.closings) == (0, 0)


def test_a_visitor_knows_a_folder_by_its_last_name_alone(make_service):
    backend = ScriptedBackend(FOLDER, vision=False, notices=("Kernels are cached in /home/ada/.cache/lenshub.",))
    service = make_service(backend, ScriptedBackend("/srv/tiny"))
    backend.say(Notice(f"{FOLDER} is slow."))
    assert Notice("tiny is slow.") in ask(service, "tiny", caller=VISITOR)
    statuses = service.catalog.models(VISITOR)
    assert [status.spec.name for status in statuses] == ["tiny", "tiny (2)"]
    assert statuses[0].state == "ready"
    assert "ada" not in repr(statuses)
    with pytest.raises(LenshubError, match=r"^tiny reads only text"):
        ask(service, "tiny", question(PHOTO), VISITOR)
    assert service.catalog.models(OWNER)[0].info.name == FOLDER


@pytest.mark.parametrize("error", [ModelError("hf_token was refused"), RuntimeError("hf_token is odd")])
def test_the_cause_of_a_failure_is_for_the_owner(make_service, error):
    backend = ScriptedBackend()
    service = make_service(backend, ScriptedBackend("broken", load_error=error))
    backend.say(error), backend.say(error)
    for name in ("test/scripted", "broken"):
        with pytest.raises(LenshubError, match="the owner can see") as raised:
            ask(service, name, caller=VISITOR)
        assert "hf_token" not in str(raised.value) + repr(service.catalog.models(VISITOR))
        with pytest.raises(Exception, match="hf_token"):
            ask(service, name)


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("Cannot read '/tmp/up/a.png'. Retry.", "Cannot read '…'. Retry."),
        (r"See C:\Users\ada\model, or ~/models/x.", "See …, or …."),
        ("http://ada:pw@10.0.0.5:8000/v1 is busy", "… is busy"),
        ("Qwen/Qwen3 writes 3 tokens/s, and/or </think>", "Qwen/Qwen3 writes 3 tokens/s, and/or </think>"),
    ],
)
def test_places_are_cut_from_what_a_visitor_reads(text, shown):
    redactor = Redactor({})
    with pytest.raises(Busy) as raised, redactor.errors_for(VISITOR):
        raise Busy(text, retry_after=7)
    assert (str(raised.value), raised.value.retry_after) == (shown, 7)
    assert redactor.event_for(VISITOR, Notice(text)) == Notice(shown)


def test_advice_on_a_default_model_is_for_the_owner_alone(tmp_path):
    backend = ScriptedBackend()
    advice = {backend.info.name: "A better one fits."}
    with closing(scripted_service(backend, data_dir=tmp_path, share=True, advice=advice)) as service:
        spec = service.spec(backend.info.name)
        list(service.load(OWNER, spec))
        assert service.catalog.info(OWNER, spec).notices == ("A better one fits.",)
        assert service.catalog.info(VISITOR, spec).notices == ()
