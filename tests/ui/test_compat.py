"""Each reach into gradio's internals, alone, so that a failure names the one that a release broke."""

import contextvars
import inspect
import re
from pathlib import Path
from unittest.mock import Mock, create_autospec

import anyio
import gradio as gr
import httpx
import pytest
from fastapi import FastAPI
from gradio import networking, tunneling
from gradio.context import LocalContext
from starlette.requests import Request

import hub
from hub.ui import compat
from tests.loopback import listening


@pytest.fixture(scope="module")
def bare():
    """A page with none of our code but `compat`, and a function that calls its server functions when logged in."""

    def who(_sent, request: gr.Request):
        known = compat.listener_request(request)
        return [known.username, known.session_hash]

    def count(session, request: gr.Request):
        calls = compat.state_value(gr.Request(request, None, session), state)
        calls.append(1)
        return len(calls)

    with gr.Blocks(analytics_enabled=False) as page:
        state, view = gr.State([]), gr.HTML(server_functions=[who, count])
    _, url, _ = page.launch(auth=("ada", "secret"), prevent_thread_lock=True, quiet=True, **compat.WITHOUT_SELF_CHECK)
    with httpx.Client(base_url=url, timeout=120, verify=False) as http:
        http.post("/login", data={"username": "ada", "password": "secret"})

        def call(name, session):
            body = {"component_id": view._id, "fn_name": name, "data": session, "session_hash": session}
            return http.post("/gradio_api/component_server/", json=body).raise_for_status().json()

        yield page, call
    page.close(verbose=False)


def test_launch_takes_frontend():
    assert compat.WITHOUT_SELF_CHECK.keys() <= inspect.signature(gr.Blocks.launch).parameters.keys()


def test_a_space_launches_without_hot_reloading(monkeypatch):
    monkeypatch.setenv("SYSTEM", "spaces")
    monkeypatch.setenv("SPACE_ID", "ada/demo")
    with gr.Blocks(analytics_enabled=False) as page:
        gr.Markdown("Hello")
    with compat.without_hot_reloading():
        page.launch(prevent_thread_lock=True, quiet=True, ssr_mode=False, **compat.WITHOUT_SELF_CHECK)
    page.close(verbose=False)
    assert page.server.reloader is None
    assert page.config["space_id"] == gr.utils.get_space() == "ada/demo"


def test_enter_page(bare):
    page, _ = bare
    context = contextvars.Context()
    context.run(compat.enter_page, Request({"type": "http", "app": page.server_app}))
    assert context[LocalContext.blocks] is page


def test_upload_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("GRADIO_TEMP_DIR", str(tmp_path))
    assert compat.upload_folder() == tmp_path


@pytest.mark.parametrize(("site", "crosses"), [(b"same-origin", False), (b"cross-site", True)])
def test_is_cross_origin(site, crosses):
    scope = {"type": "http", "path": "/", "headers": [(b"host", b"localhost"), (b"sec-fetch-site", site)]}
    assert compat.is_cross_origin(Request(scope)) == crosses


def test_logged_in_user_and_listener_request(bare):
    _, call = bare
    assert call("who", "visit") == ["ada", "visit"]


def test_event_payload():
    assert compat.event_payload(gr.EventData(None, {"target": "mine"})) == {"target": "mine"}


def test_state_value_is_each_pages_own_and_goes_after_the_page(bare):
    page, call = bare
    assert [call("count", session) for session in ("one", "one", "two")] == [1, 2, 1]
    closed = page.state_holder["one"]
    closed.is_closed, closed.STATE_TTL_WHEN_CLOSED = True, -1
    page.state_holder.delete_all_expired_state()
    assert [call("count", session) for session in ("one", "two")] == [1, 2]


def test_calm_queue_sets_only_what_gradio_has():
    page = gr.Blocks(analytics_enabled=False).queue()
    before = dict(vars(page._queue))
    compat.calm_queue(page, 0.02)
    changed = {name for name, value in vars(page._queue).items() if value != before[name]}
    assert changed == {"sleep_when_free", "progress_update_sleep_when_free", "ANAYLTICS_CACHE_FREQUENCY"}


def test_open_tunnel(monkeypatch):
    monkeypatch.setattr(networking, "setup_tunnel", create_autospec(networking.setup_tunnel, return_value="link"))
    assert compat.open_tunnel(gr.Blocks(analytics_enabled=False), "127.0.0.1", 7860) == "link"


def test_close_tunnels(monkeypatch):
    tunnel = Mock(spec=tunneling.Tunnel)
    monkeypatch.setattr(tunneling, "CURRENT_TUNNELS", [tunnel])
    compat.close_tunnels()
    tunnel.kill.assert_called_once_with()


def test_no_other_module_reaches_in():
    reach = re.compile(r"^(from gradio(?!\.themes )|import gradio\.)|\b(page|gr)\._|\brequest\.(app|request)\b", re.M)
    files = Path(hub.__file__).parent.rglob("*.py")
    assert [file for file in files if reach.search(file.read_text(encoding="utf-8"))] == [Path(compat.__file__)]


def test_add_endpoint_list_only_and_lift_concurrency_limits():
    def shout(words: str) -> str:
        return words.upper()

    with gr.Blocks(analytics_enabled=False) as page:
        compat.add_endpoint(shout)
        gr.Button().click(lambda: None, api_name="pressed")
    compat.list_only(page, ["shout"])
    compat.lift_concurrency_limits(page)
    ((name, endpoint),) = page.get_api_info()["named_endpoints"].items()
    assert (name, endpoint["parameters"][0]["label"], endpoint["returns"][0]["label"]) == ("/shout", "words", "text")
    assert [listener.concurrency_limit for listener in page.fns.values()] == [None, None]


def test_is_password_and_log_in(bare):
    page, _ = bare
    request = Request({"type": "http", "app": page.server_app})
    assert [anyio.run(compat.is_password, request, "ada", password) for password in ("secret", "é")] == [True, False]
    cookie = compat.log_in(request, "bob", "token")
    assert httpx.get(f"{page.local_url}gradio_api/user", headers={"cookie": cookie}, verify=False).json() == "bob"


@pytest.mark.parametrize(("expires_at", "user"), [(2**40, "ada"), (1, None)])
def test_signed_in_user(expires_at, user):
    session = {"oauth_info": {"expires_at": expires_at, "userinfo": {"preferred_username": "ada"}}}
    assert compat.signed_in_user(gr.Request(Request({"type": "http", "session": session}))) == user


def test_outside_any_blocks_enclosing_blocks_and_has_element():
    with gr.Blocks(analytics_enabled=False) as outer:
        with compat.outside_any_blocks(), gr.Blocks(analytics_enabled=False) as inner:
            gr.Markdown(elem_id="note")
        assert compat.enclosing_blocks() is outer
    assert [compat.has_element(blocks, "note") for blocks in (outer, inner)] == [False, True]


def test_on_startup_and_mounted_apps():
    async def look():
        found.extend(compat.mounted_apps(page))

    page, found = gr.Blocks(analytics_enabled=False), []
    compat.on_startup(page, look)
    host = gr.mount_gradio_app(FastAPI(), page, "/page")
    with listening(host, lifespan="on"):
        assert found == [host.routes[-1].app]
