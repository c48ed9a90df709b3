import pytest

from hub.service import Caller
from hub.ui.chat.links import link
from hub.ui.chat.saved import arrive
from tests.scripted import ScriptedBackend

PAGE = "https://example.org/lens/"


def test_a_link_fills_in_its_values_and_starts_nothing(open_desk, model):
    other = ScriptedBackend("test/other")
    first = open_desk(model, other, system_prompt="The owner's")
    settings = {"system": "", "stop": "a&b\n#c", "temperature": "0.3"}
    draft = {"model": "test/other", "quant": "4bit", "text": "Größe? 1+1", "settings": settings}
    address = first.do(link, address=f"{PAGE}?owner=secret", **draft)["copy"]
    assert address.startswith(f"{PAGE}?")
    assert "secret" not in address

    second = open_desk(beside=first)
    signals = second.do(arrive, address=address)
    assert (signals["text"], signals["settings"]) == ("Größe? 1+1", settings)
    assert second.session.spec == second.session.service.spec("test/other", "4bit")
    assert not (other.loads or other.requests or model.requests)


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("model=/etc", "Only the owner"),
        ("quant=2bit", "quant takes"),
        ("temperature=9", "Temperature must be between"),
        ("frames=<script>", "not &#39;&lt;script&gt;&#39;"),
    ],
)
def test_a_links_values_are_checked_and_its_prompt_is_kept(open_desk, model, query, cause):
    desk = open_desk(model, proxied=True, caller=Caller("browser:1"))
    assert desk.do(arrive, address=f"{PAGE}?{query}&prompt=Hi")["text"] == "Hi"
    assert cause in desk.shown["problem"]
    assert desk.session.spec.name == "test/scripted"


def test_a_link_that_a_proxy_would_refuse_is_not_made(desk):
    assert "copy" not in desk.do(link, address=PAGE, text="word " * 2000)
    assert "too long for a link" in desk.shown["problem"]


def test_the_owners_link_to_a_local_model_opens_for_a_visitor_and_hides_its_folder(open_desk, tmp_path):
    owner = open_desk(ScriptedBackend(str(tmp_path / "tuned")), proxied=True)
    address = owner.do(link, address=PAGE)["copy"]
    assert address == f"{PAGE}?model=tuned"

    visitor = open_desk(beside=owner, caller=Caller("browser:1"))
    visitor.do(arrive, address=address)
    assert not visitor.session.problem
