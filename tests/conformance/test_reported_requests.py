"""Requests after public bug reports, from the `shared` folder beside the checkout, on the model that they name."""

import json

import httpx
import pytest

from hub.core.options import LoadOptions
from hub.core.settings import Settings
from hub.engine.scheduler import Scheduler
from hub.service import Service
from tests.api.calls import serve_api
from tests.processes import ROOT
from tests.real_models import VISION_MODEL

REPORTED = ROOT.parent / "shared" / "samples" / "reported"
pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not REPORTED.is_dir(), reason="there is no shared folder beside the checkout"),
]


@pytest.fixture(scope="module")
def post(tmp_path_factory):
    options = LoadOptions(device="cpu", dtype="float32", fused=False)
    settings = Settings(models=(VISION_MODEL,), options=options, data_dir=tmp_path_factory.mktemp("api"))
    with serve_api(Service(settings, Scheduler(active=1, memory_bytes=2**32))) as api:
        yield lambda body: httpx.post(f"{api.url}/v1/chat/completions", content=body, timeout=300)


@pytest.mark.parametrize("name", ["strict-tool", "reasoning-effort", "max-tokens-minus-one", "half-emoji"])
def test_it_is_answered(post, name):
    response = post((REPORTED / f"{name}.json").read_bytes())
    assert response.status_code == 200 and response.json()["choices"][0]["message"]["content"]


def test_the_last_message_goes_on(post):
    body = json.loads((REPORTED / "continue-answer.json").read_bytes()) | {"continue_final_message": True}
    assert post(json.dumps(body)).json()["choices"][0]["message"]["content"].startswith(" five, six")


def test_a_negative_size_is_refused_by_name(post):
    response = post((REPORTED / "negative-size.json").read_bytes())
    assert (response.status_code, "size" in response.json()["error"]["message"]) == (400, True)
