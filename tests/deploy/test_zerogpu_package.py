"""The app under the real `spaces` package, with a loopback stand-in for the service that lends GPUs."""

import base64
import subprocess
import sys

import openai
import pytest
from starlette.applications import Starlette
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from tests.loopback import listening, wait_until
from tests.processes import ROOT, serving_process
from tests.tiny import checkpoint

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="ZeroGPU is Linux")]

# There is no GPU here for the worker to start, or to move weights to. All else is the package's own.
WITHOUT_A_GPU = """
import sys, spaces.zero.torch as gpu
gpu.init = gpu.move = lambda *arguments, **keywords: None
from hub.cli import main
sys.exit(main(sys.argv[1:]))
"""


class Lender:
    def __init__(self):
        self.calls = []
        self.quota_left = True
        self.app = Starlette(routes=[Route("/{call}", self._answer, methods=["POST"])])

    def asked(self, call):
        return [parameters for name, parameters in self.calls if name == call]

    async def _answer(self, request):
        self.calls.append((request.path_params["call"], dict(request.query_params)))
        if request.path_params["call"] != "schedule":
            return Response()
        if not self.quota_left:
            return JSONResponse({"left": 3, "wait": 3600}, 429)
        return JSONResponse({"idle": True, "nvidiaIndex": 0, "nvidiaUUID": "GPU-0", "allowToken": "lent"})


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    """Outside the environment, where gradio would import it in every other test."""
    folder = tmp_path_factory.mktemp("packages")
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "-q", "--target", folder, "--no-deps", "spaces"], check=True
    )
    return folder


@pytest.fixture
def lender():
    return Lender()


@pytest.fixture
def environment(packages, lender, tmp_path):
    with listening(lender.app) as url:
        yield {
            "PYTHONPATH": str(packages),
            "SPACE_ID": "ada/demo",
            "SPACES_ZERO_GPU": "true",
            "SPACES_ZERO_DEVICE_API_URL": url,
            "ZEROGPU_OFFLOAD_DIR": str(tmp_path / "tensors"),
            "ZEROGPU_MMAP_AUTOPRUNE_PATTERN": str(tmp_path / "nothing"),
            "LENSHUB_MODEL": str(checkpoint("qwen3_vl")),
            "LENSHUB_HOST": "127.0.0.1",
            "LENSHUB_PORT": "0",
            "LENSHUB_API_KEY": "key",
            "LENSHUB_DATA_DIR": str(tmp_path),
        }


@pytest.mark.parametrize("quant", ["none", "4bit"])
def test_the_model_loads_into_the_emulated_gpu_before_the_launch(environment, lender, tmp_path, quant):
    with serving_process("app.py", "--quant", quant, **environment) as app:
        assert app.printed(r"Ready: .*\((cuda)")
        assert lender.asked("startup-report") == [{}]
        assert list((tmp_path / "tensors").iterdir()) or "tensors packing" in app.output
        assert "Owner's link" not in app.output
        assert app.terminate() == 0


def test_answers_come_from_one_reused_worker_and_a_spent_quota_is_explained(environment, lender):
    photo = "data:image/png;base64," + base64.b64encode((ROOT / "tests/samples/clean.png").read_bytes()).decode()
    content = [{"type": "image_url", "image_url": {"url": photo, "detail": "low"}}, {"type": "text", "text": "Hi"}]
    asked = {"model": environment["LENSHUB_MODEL"], "messages": [{"role": "user", "content": content}], "max_tokens": 4}
    with serving_process("-c", WITHOUT_A_GPU, "--device", "cpu", **environment) as app:
        chat = openai.OpenAI(base_url=app.printed(r"API: +(\S+)"), api_key="key", max_retries=0).chat.completions
        for count in (1, 2):
            usage = chat.create(**asked).usage
            assert usage.completion_tokens > 0
            assert usage.prompt_tokens_details.cached_tokens == 0
            wait_until(lambda count=count: len(lender.asked("release")) == count)
        (worker,) = lender.asked("allow")
        assert int(worker["pid"]) != app.popen.pid
        assert 0 < int(lender.asked("schedule")[0]["durationSeconds"]) < 20
        lender.quota_left = False
        with pytest.raises(openai.RateLimitError, match="GPU time that Hugging Face lends is used up"):
            chat.create(**asked)
        assert app.terminate() == 0
