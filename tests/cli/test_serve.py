"""`lenshub serve`: its flags and variables, and the life of its process."""

import signal
import sys
from pathlib import Path

import httpx
import pytest

from hub.cli import main
from hub.core.settings import Example, Login, Settings
from tests.backends.engine_server import MODEL, STALL, EngineServer, delta
from tests.loopback import listening
from tests.processes import serving_process
from tests.server.proxy import proxying

# `python app.py`, with gradio's tunnel call answering with $TUNNEL, or failing without it.
WITH_A_STAND_IN_TUNNEL = """
import os, runpy, gradio.networking

def setup_tunnel(**target):
    if not os.environ.get("TUNNEL"):
        raise OSError("login to server failed")
    return os.environ["TUNNEL"]

gradio.networking.setup_tunnel = setup_tunnel
runpy.run_path("app.py", run_name="__main__")
"""


@pytest.fixture
def settings_from(monkeypatch):
    def read(*arguments, **environment):
        served = []
        monkeypatch.setattr("hub.cli.serving.serve_until_stopped", served.append)
        for name, value in environment.items():
            monkeypatch.setenv(name, value)
        return served[0] if main(arguments) == 0 else None

    return read


def test_no_command_serves_with_the_defaults(settings_from):
    assert settings_from() == settings_from("serve") == Settings()
    assert settings_from("-m", "a/b", "-m", "c/d", "--port", "1").models == ("a/b", "c/d")


def test_every_kind_of_flag_reads_its_variable(settings_from):
    settings = settings_from(
        LENSHUB_MODEL="a/b, c/d",
        LENSHUB_AUTH="ada:with:colons,bob:pw",
        LENSHUB_API_KEY="key",
        LENSHUB_SHARE="true",
        LENSHUB_NO_FUSED="1",
        LENSHUB_TEXT_ONLY="0",
        LENSHUB_PORT="",
        LENSHUB_QUANT="4bit",
        LENSHUB_MAX_MEMORY="0=1GiB,cpu=2GB",
        LENSHUB_VISITOR_UPLOAD="5MB",
        LENSHUB_ROOT_PATH="demo/",
        LENSHUB_EXAMPLE=f"Hello, you\n{__file__}::Explain",
    )
    options = settings.options
    assert (settings.models, settings.api_key, settings.share, settings.port) == (("a/b", "c/d"), "key", True, None)
    assert settings.auth == (Login("ada", "with:colons"), Login("bob", "pw"))
    assert (options.fused, options.text_only, options.quant) == (False, False, "4bit")
    assert options.max_memory == {"0": 2**30, "cpu": 2 * 10**9}
    assert (settings.visitor.upload_bytes, settings.root_path) == (5_000_000, "/demo")
    assert settings.examples == (Example("Hello, you"), Example("Explain", (Path(__file__),)))


def test_the_command_line_wins_even_with_a_default_value(settings_from):
    settings = settings_from("-m", "x/y", "--quant", "none", LENSHUB_MODEL="a/b", LENSHUB_QUANT="4bit")
    assert (settings.models, settings.options.quant) == (("x/y",), "none")


@pytest.mark.parametrize(
    "variable", [{"LENSHUB_PORT": "99999"}, {"LENSHUB_SHARE": "maybe"}, {"LENSHUB_QUANT": "3"}, {"LENSHUB_AUTH": "pw9"}]
)
def test_a_bad_variable_is_named_in_one_line(settings_from, capsys, variable):
    assert settings_from(**variable) is None
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith(f"lenshub: {next(iter(variable))}")
    assert "pw9" not in line


def test_a_space_is_public_on_every_address_and_makes_no_tunnel(settings_from):
    settings = settings_from("--share", SPACE_ID="ada/demo")
    assert (settings.public, settings.host, settings.share) == (True, "0.0.0.0", False)


@pytest.fixture
def engine():
    server = EngineServer()
    with listening(server.app) as url:
        server.url = f"{url}/v1"
        yield server


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="SIGTERM cannot be caught there")
def test_a_shared_app_answers_through_its_link_and_sigterm_ends_it_in_mid_answer(engine, tmp_path):
    flags = ["--share", "--port", "0", "--engine", engine.url, "--api-key", "s3cret", "--data-dir", str(tmp_path)]
    with (
        proxying(lambda: app.printed(r"Page: (\S+)")) as tunnel,
        serving_process("-c", WITH_A_STAND_IN_TUNNEL, *flags, TUNNEL=tunnel) as app,
        httpx.Client(base_url=app.printed(r"Share link: (\S+)"), timeout=120) as visitor,
    ):
        assert visitor.base_url == tunnel
        assert MODEL in app.printed("Visitors can chat.*They cannot download.*")
        assert visitor.get("/config").json()["root"] == tunnel
        assert visitor.get("/v1/models").status_code == 401
        assert httpx.get(app.printed(r"Owner's link.*: (\S+)"), timeout=120).status_code == 303
        (uploaded,) = visitor.post("/gradio_api/upload", files={"files": ("a.txt", b"hi")}).json()
        engine.say(delta(content="Well"), STALL)
        body = {"model": MODEL, "messages": [{"role": "user", "content": "Hi"}], "stream": True}
        key = {"authorization": "Bearer s3cret"}
        with visitor.stream("POST", "/v1/chat/completions", json=body, headers=key) as answer:
            assert app.terminate() == 0
            assert "shutting down" in answer.read().decode()
    assert not Path(uploaded).parents[1].exists()
    assert "Traceback" not in app.output
    assert "s3cret" not in app.output


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="There is no SIGHUP there")
def test_the_page_outlives_a_failed_tunnel_and_a_failed_model_but_not_its_terminal(engine, tmp_path):
    flags = ["--share", "--port", "0", "--engine", engine.url, "-m", "no/such", "--data-dir", str(tmp_path)]
    without_nohup = "import signal; signal.signal(signal.SIGHUP, signal.SIG_DFL)"
    with serving_process("-c", without_nohup + WITH_A_STAND_IN_TUNNEL, *flags, TUNNEL="") as app:
        assert "login to server failed" in app.printed("The share link could not be made.*still running")
        assert "no/such" in app.printed("lenshub: .*")
        assert httpx.get(app.printed(r"Page: (\S+)"), timeout=120).status_code == 200
        app.popen.send_signal(signal.SIGHUP)
        assert app.popen.wait(120) == 0
