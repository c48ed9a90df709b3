"""An exported Space with and without the real `spaces` package, and a stand-in for the service that lends GPUs."""

import base64
import sys

import openai
import psutil
import pytest
from gradio_client import handle_file
from gradio_client.exceptions import AppError

from hub.cli import main
from tests.lending import APP_ON_THE_CPU, Lender, quota_token, space_variables, zerogpu_variables
from tests.loopback import wait_until
from tests.processes import ROOT, serving_process
from tests.server.calling import call_tools, connect
from tests.stand_in import standing_in
from tests.stand_in.repositories import SMALL
from tests.tiny import checkpoint

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="ZeroGPU is Linux")]


@pytest.fixture(scope="module")
def space(tmp_path_factory):
    """The tests name another model in its variables."""
    folder = tmp_path_factory.mktemp("export")
    with standing_in(folder / "huggingface") as stand_in:
        stand_in.models.publish("acme/small", SMALL)
        assert main(["space", "export", str(folder / "space"), "-m", "acme/small"]) == 0
    return folder / "space"


@pytest.fixture
def lender():
    return Lender()


@pytest.fixture
def environment(lender, tmp_path):
    with zerogpu_variables(lender, checkpoint("qwen3_vl"), tmp_path) as variables:
        yield variables


def ports_of(pid):
    return {connection.laddr.port for connection in psutil.Process(pid).net_connections()}


@pytest.mark.parametrize("quant", ["none", "4bit"])
def test_the_model_loads_into_the_emulated_gpu_before_the_launch(space, environment, lender, tmp_path, quant):
    with serving_process("app.py", "--quant", quant, cwd=space, **environment) as app:
        assert app.printed(r"Ready: .*\((cuda)")
        assert lender.asked("startup-report") == [{}]
        assert list((tmp_path / "tensors").iterdir()) or "tensors packing" in app.output
        assert "Owner's link" not in app.output
        assert app.terminate() == 0
    assert "Traceback" not in app.output
    assert "HOT_RELOAD" not in app.output


def test_without_the_package_a_space_starts_with_no_traceback(space, tmp_path):
    variables = space_variables(checkpoint("qwen3_vl"), tmp_path)
    with serving_process("app.py", cwd=space, **variables) as app:
        assert app.printed("Page: ")
        assert app.terminate() == 0
    assert "Traceback" not in app.output


def test_a_reused_worker_has_its_cache_a_fresh_one_agrees_and_a_spent_quota_is_explained(space, environment, lender):
    photo = "data:image/png;base64," + base64.b64encode((ROOT / "tests/samples/clean.png").read_bytes()).decode()
    content = [{"type": "image_url", "image_url": {"url": photo, "detail": "low"}}, {"type": "text", "text": "Hi"}]
    first = [{"role": "user", "content": content}]
    follow_up = [*first, {"role": "assistant", "content": "Hello"}, {"role": "user", "content": "And?"}]
    with serving_process(*APP_ON_THE_CPU, cwd=space, **environment) as app:
        client = openai.OpenAI(base_url=app.printed(r"API: +(\S+)"), api_key="key", max_retries=0)

        def ask(messages):
            settings = {"model": environment["LENSHUB_MODEL"], "max_tokens": 4, "temperature": 0, "logprobs": True}
            reply = client.chat.completions.create(messages=messages, **settings)
            wait_until(lambda: len(lender.asked("release")) == len(lender.asked("schedule")))
            assert reply.usage.completion_tokens > 0
            return reply.usage, [token.logprob for token in reply.choices[0].logprobs.content]

        (cold, cold_scores), (warm, warm_scores) = ask(first), ask(follow_up)
        assert cold.prompt_tokens_details.cached_tokens == 0
        assert warm.prompt_tokens_details.cached_tokens >= cold.prompt_tokens - 1
        (worker,) = lender.asked("allow")
        assert int(worker["pid"]) != app.popen.pid
        assert client.base_url.port in ports_of(app.popen.pid) - ports_of(int(worker["pid"]))
        assert 0 < int(lender.asked("schedule")[0]["durationSeconds"]) < 20

        lender.idle = False
        for messages, scores in ((first, cold_scores), (follow_up, warm_scores)):
            fresh, fresh_scores = ask(messages)
            assert fresh.prompt_tokens_details.cached_tokens == 0
            assert fresh_scores == pytest.approx(scores, abs=0.05)
        assert len({allowed["pid"] for allowed in lender.asked("allow")}) == 3

        lender.quota_left = False
        with pytest.raises(openai.RateLimitError, match="GPU time that Hugging Face lends is used up"):
            ask(first)
        assert app.terminate() == 0
    assert "Traceback" not in app.output


def test_the_endpoints_and_the_tools_spend_their_callers_quota(space, environment, lender):
    picture = ROOT / "tests/samples/clean.png"
    ada, bob = ({"x-ip-token": quota_token(name)} for name in ("ada", "bob"))
    with serving_process(*APP_ON_THE_CPU, "--visitor-tokens", "4", cwd=space, **environment) as app:
        url = app.printed(r"Page: (\S+)")
        with connect(url, headers=ada) as client:
            client.predict("Hi", api_name="/chat")
            client.predict(handle_file(picture), detail="low", api_name="/ocr")
            (answer,) = call_tools(url, ("chat", {"message": "Hi"}), headers=bob)
            assert not answer.startswith("Error")
            charged = [{"x-ip-token": asked["token"]} for asked in lender.asked("schedule")]
            assert charged == [ada, ada, bob]

            lender.quota_left = False
            for api_name, first in (("/chat", "Hi"), ("/ocr", handle_file(picture))):
                with pytest.raises(AppError, match="GPU time that Hugging Face lends is used up"):
                    client.predict(first, api_name=api_name)
        assert app.terminate() == 0
    assert "Traceback" not in app.output
