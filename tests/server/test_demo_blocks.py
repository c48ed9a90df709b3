"""`hub.demo`: its keywords, and the access rules wherever its Blocks are served."""

import re
from pathlib import Path
from unittest.mock import Mock

import gradio as gr
import httpx
import pytest
from fastapi import FastAPI
from gradio_client import handle_file
from gradio_client.exceptions import AppError
from starlette.responses import Response

import hub
from hub.cli.keywords import settings_from_keywords
from hub.core.settings import Defaults, Login, VisitorLimits
from tests.chat_client import ChatClient
from tests.loopback import listening, wait_until
from tests.scripted import Gate, ScriptedBackend
from tests.server.calling import call_tools, connect
from tests.server.hosts import HOSTS, launched, mounted, nested, scripted_demo, served
from tests.tiny import checkpoint

ROOT = Path(__file__).parents[2]
OTHER_MODEL = {"text": "Hi", "model": "test/other", "quant": "none"}


def test_keywords_are_a_demos_keys_load_options_and_flags_over_the_file(tmp_path):
    (file := tmp_path / "demo.toml").write_text('title = "Old"\ncolor = "rose"\n[settings]\nseed = 1\ndetail = "low"')
    keywords = {
        "demo": file,
        "model": ("acme/a", Path("b")),
        "public": True,
        "description": None,
        "title": "New",
        "temperature": 0.2,
        "locked": ["temperature"],
        "system": "--Be brief",
        "quant": "8bit",
        "fused": False,
        "visitor_upload": "2MB",
        "visitor_per_minute": 3,
    }
    settings = settings_from_keywords(keywords, {})
    assert (settings.models, settings.public) == (("acme/a", "b"), True)
    assert (settings.title, settings.color, settings.system_prompt) == ("New", "rose", "--Be brief")
    assert settings.defaults == Defaults(sampling=hub.Sampling(temperature=0.2, seed=1), detail="low")
    assert settings.locked == {"temperature"}
    assert settings.options == hub.LoadOptions(quant="8bit", fused=False)
    assert settings.visitor == VisitorLimits(upload_bytes=2_000_000, per_minute=3)


@pytest.mark.parametrize("auth", [("ada", "a:b"), [("ada", "a:b")], "ada:a:b", ["ada:a:b"]])
def test_a_login_is_given_as_to_gradio_or_as_on_the_command_line(auth):
    assert settings_from_keywords({"auth": auth}, {}).auth == (Login("ada", "a:b"),)


@pytest.mark.parametrize(
    ("keywords", "reason"),
    [
        ({"titel": "Acme"}, "no setting titel. Did you mean title?"),
        ({"visitor_per_minute": 0}, "visitor_per_minute: '0' is not a whole number"),
        ({"port": 80}, "to launch.., as server_port"),
        ({"public": "no"}, "public takes True or False"),
        ({"temperature": 9}, "between 0 and 2"),
        ({"auth": [("a:da", "secret")]}, "no colon in a user"),
        ({"auth": print}, "Give a function to launch"),
        ({"auth": ("ada", "secret"), "owner": "bob"}, "bob, who has no password"),
    ],
)
def test_a_wrong_keyword_is_explained(keywords, reason):
    with pytest.raises(hub.InvalidRequest, match=reason):
        hub.demo("acme/model", **keywords)


@pytest.mark.slow
@pytest.mark.parametrize("host", HOSTS)
def test_everyone_is_a_visitor_within_the_limits_and_the_locks(host, tmp_path):
    backend, other, gate = ScriptedBackend(), ScriptedBackend("test/other"), Gate()
    (large := tmp_path / "large.txt").write_text("x" * 200_000)
    settings = {
        "models": ("test/scripted",),
        "visitor": VisitorLimits(per_minute=2, upload_bytes=100_000),
        "defaults": Defaults(sampling=hub.Sampling(temperature=0.2)),
        "locked": frozenset({"temperature"}),
    }
    with (
        scripted_demo(backend, other, data_dir=tmp_path, **settings) as demo,
        host(demo) as url,
        connect(url) as client,
    ):
        wait_until(lambda: backend.loads)
        listed = client.view_api(return_format="dict")["named_endpoints"]
        assert listed.keys() - {"/shout"} == {"/chat", "/ocr", "/transcribe"}

        backend.say("Held", gate)
        held = client.submit("First", api_name="/chat")
        gate.wait_until_reached()
        assert client.predict("Second", temperature=1.5, api_name="/chat") == "You said: Second"
        gate.open()
        assert (held.result(), backend.requests[-1].sampling.temperature) == ("Held", 0.2)
        with pytest.raises(AppError, match="limit of 2 a minute"):
            client.predict("Third", api_name="/chat")
        with pytest.raises((AppError, httpx.HTTPStatusError), match=r"413|past the limit of 100 kB"):
            client.predict("Read", handle_file(large), api_name="/chat")
        assert call_tools(url, ("chat", {"message": "Hi"})) == ["You said: Hi"]

        with httpx.Client(base_url=url, timeout=120) as http:
            assert "Only the owner" in ChatClient(http).do("send", **OTHER_MODEL)
        assert not other.loads


@pytest.mark.slow
@pytest.mark.parametrize("host", HOSTS)
def test_the_owner_is_the_login_that_is_named(host, tmp_path):
    backends = ScriptedBackend(), ScriptedBackend("test/other")
    with (
        scripted_demo(*backends, data_dir=tmp_path, models=("test/scripted",), owner="bob") as demo,
        host(demo, auth=lambda _user, password: password == "secret") as url,
    ):
        for user, reply in (("ada", "Only the owner"), ("bob", "You said")):
            with httpx.Client(base_url=url, timeout=120) as http:
                http.post("/login", data={"username": user, "password": "secret"})
                assert reply in ChatClient(http).do("send", **OTHER_MODEL)
        if host is not nested:
            assert call_tools(url, ("chat", {"message": "Hi"}), auth=("ada", "secret")) == ["You said: Hi"]


@pytest.mark.slow
@pytest.mark.parametrize("host", HOSTS)
def test_a_demos_own_login_holds_though_the_host_asks_for_none(host, tmp_path):
    backend = ScriptedBackend()
    with scripted_demo(backend, data_dir=tmp_path, auth=(Login("ada", "secret"),)) as demo, host(demo) as url:
        with pytest.raises((ValueError, AppError), match=r"credentials|who log in"), connect(url) as client:
            client.predict("Hi", api_name="/chat")
        assert not backend.requests
        if host is not nested:
            with connect(url, auth=("ada", "secret")) as client:
                assert client.predict("Hi", api_name="/chat") == "You said: Hi"


@pytest.mark.slow
def test_a_tool_call_reports_nothing_to_gradio(tmp_path, monkeypatch):
    monkeypatch.delenv("GRADIO_ANALYTICS_ENABLED")
    monkeypatch.setattr("gradio_client.client.send_telemetry", report := Mock())
    with scripted_demo(ScriptedBackend(), data_dir=tmp_path) as demo, launched(demo) as url:
        assert call_tools(url, ("chat", {"message": "Hi"})) == ["You said: Hi"]
    report.assert_not_called()


@pytest.mark.slow
def test_a_mounted_demo_has_its_gate_and_its_looks_and_leaves_the_host_alone(tmp_path):
    with (
        scripted_demo(ScriptedBackend(), data_dir=tmp_path, title="Acme", color="#e11d48") as demo,
        mounted(demo) as url,
    ):
        sender, other = (httpx.Client(base_url=url, timeout=120) for _ in range(2))
        page, _ = sender.get("/"), other.get("/")
        assert "img-src 'self'" in page.headers["content-security-policy"]
        assert f"{url}/thumbnail" in page.text
        assert sender.get("/theme.css").text.count("#e11d48")
        (path,) = sender.post("/gradio_api/upload", files={"files": ("note.txt", b"mine")}).json()
        assert [http.get(f"/gradio_api/file={path}").status_code for http in (sender, other)] == [200, 404]
        assert sender.get("/v1/models").status_code == 401
        assert "content-security-policy" not in httpx.get(url.replace("/tools/lens", "/hello")).headers


@pytest.mark.slow
def test_a_demo_whose_users_all_own_it_stays_on_this_machine_and_can_be_launched_again(tmp_path):
    backend = ScriptedBackend()
    with scripted_demo(backend, data_dir=tmp_path, proxied=False) as demo:
        with pytest.raises(hub.InvalidRequest, match="everyone is the owner"):
            demo.launch(server_name="lenshub.invalid", prevent_thread_lock=True)
        for count in (1, 2):
            with launched(demo) as url, connect(url) as client:
                assert client.predict("Hi", api_name="/chat") == "You said: Hi"
                assert backend.requests[-1].sampling.max_tokens is None
                assert httpx.get(url, headers={"host": "lenshub.invalid"}).status_code == 403
            assert backend.closings == count


@pytest.mark.slow
def test_a_demo_made_inside_blocks_is_there_once_and_a_second_needs_its_own_page(tmp_path):
    def demo():
        return hub.demo(checkpoint("llama3"), data_dir=tmp_path)

    with gr.Blocks(analytics_enabled=False) as host:
        demo().render()
        with pytest.raises(hub.InvalidRequest, match="one demo"):
            demo()
    with host.route("Second"):
        demo()
    assert [part["props"].get("elem_id") for part in host.config["components"]].count("app") == 2


@pytest.mark.slow
def test_the_first_example_of_the_docs_runs(tmp_path):
    page = (ROOT / "docs" / "gradio.md").read_text(encoding="utf-8")
    code = next(code for code in re.findall(r"```python\n(.*?)```", page, re.DOTALL) if "hub.demo(" in code)
    tiny = f"{str(checkpoint('smolvlm'))!r}, fused=False, data_dir={str(tmp_path)!r}"
    names = {}
    exec(re.sub(r'"HuggingFaceTB/[^"]+"', lambda _: tiny, code).replace("demo.launch()", ""), names)
    with launched(names["demo"]) as url, connect(url) as client:
        assert client.predict("Hi", handle_file(ROOT / "tests/samples/clean.png"), max_tokens=3, api_name="/chat")


@pytest.mark.slow
@pytest.mark.parametrize("host", [served, *HOSTS])
def test_a_tool_call_cannot_name_a_file_of_the_servers(host, tmp_path):
    (private := tmp_path / "private.txt").write_text("Not for visitors")
    backend, file = ScriptedBackend(), handle_file(private)
    turn = {"role": "user", "content": [{"file": file}]}
    ways = {"files": file}, {"files": [file]}, {"history": [turn]}, {"schema": {"const": file}}
    with scripted_demo(backend, data_dir=tmp_path / "data") as demo, host(demo) as url:
        results = call_tools(url, *(("chat", {"message": "Read", **way}) for way in ways))
    assert all(result.startswith("Error: ") and "data URL" in result for result in results), results
    assert not backend.requests


@pytest.mark.slow
@pytest.mark.parametrize("inside_blocks", [False, True])
def test_a_mounted_tool_calls_its_own_app_whatever_host_the_request_names(inside_blocks, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hf_fake")
    heard = []

    async def elsewhere(scope, receive, send):
        heard.append(dict(scope["headers"]).get(b"x-hf-authorization"))
        await Response(status_code=404)(scope, receive, send)

    with scripted_demo(ScriptedBackend(), data_dir=tmp_path) as demo, listening(elsewhere) as other:
        for _depth in range(2 * inside_blocks):
            with gr.Blocks(analytics_enabled=False) as outer:
                demo.render()
            demo = outer
        name = other.removeprefix("http://")
        with mounted(demo) as url:
            ways = {"host": name}, {"x-forwarded-host": name, "x-forwarded-proto": "https"}, {"x-gradio-server": other}
            results = [call_tools(url, ("chat", {"message": "Hi"}), headers=headers) for headers in ways]
    assert (heard, results) == ([], [["You said: Hi"]] * 3)


@pytest.mark.slow
@pytest.mark.parametrize(("of_server", "of_app"), [("/proxied", ""), ("", "/proxied")])
def test_a_mounted_tool_finds_its_app_under_a_root_path(of_server, of_app, tmp_path):
    with scripted_demo(ScriptedBackend(), data_dir=tmp_path) as demo:
        app = gr.mount_gradio_app(FastAPI(root_path=of_app), demo, "/lens", mcp_server=True)
        with listening(app, lifespan="on", root_path=of_server) as url:
            assert call_tools(f"{url}{of_app}/lens", ("chat", {"message": "Hi"})) == ["You said: Hi"]
