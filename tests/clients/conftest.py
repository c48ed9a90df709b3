"""The clients that people have, in an environment of their own, and a real server for them to call.

They pin libraries against each other and against ours, so each is driven by a script in `scripts/`, which prints
what it got as JSON. The tests make the assertions.
"""

import json
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.installs.conftest import Environment, run
from tests.processes import serving_process
from tests.real_models import VISION_MODEL

SCRIPTS = Path(__file__).parent / "scripts"
PACKAGES = (
    *("anthropic", "gradio_client", "huggingface_hub", "langchain-openai", "litellm", "mcp", "openai"),
    "pydantic-ai-slim[openai,anthropic]",
)
NO_CALLS_HOME = {
    "DO_NOT_TRACK": "1",
    "GRADIO_ANALYTICS_ENABLED": "False",
    "HF_HUB_DISABLE_IMPLICIT_TOKEN": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "LANGCHAIN_TRACING_V2": "false",
    "LANGSMITH_TRACING": "false",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "OTEL_SDK_DISABLED": "true",
}
KEY = "key-for-the-tests"


@dataclass(frozen=True)
class Clients:
    environment: Environment

    def run(self, script, *arguments):
        """What a script prints on its last line, as JSON."""
        python = self.environment.program("python")
        printed = run(python, SCRIPTS / script, *map(str, arguments), cwd=self.environment.folder, **NO_CALLS_HOME)
        return json.loads(printed.splitlines()[-1])


@pytest.fixture(scope="package")
def clients(tmp_path_factory):
    """The newest release of each."""
    environment, uv = Environment(tmp_path_factory.mktemp("clients")), (sys.executable, "-m", "uv", "--quiet")
    try:
        run(*uv, "venv", "--python", sys.executable, environment.folder, cwd=SCRIPTS)
        run(*uv, "pip", "install", "--python", environment.program("python"), *PACKAGES, cwd=environment.folder)
        yield Clients(environment)
    finally:
        shutil.rmtree(environment.folder)


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    """The address of `lenshub serve` with one small vision model, without a final slash. Its API asks for `KEY`."""
    script = "import sys, hub.cli; sys.exit(hub.cli.main())"
    serve = ("serve", "-m", VISION_MODEL, "--host", "127.0.0.1", "--port", "0", "--api-key", KEY)
    with serving_process("-c", script, *serve, LENSHUB_DATA_DIR=str(tmp_path_factory.mktemp("data"))) as process:
        process.printed("Ready: ")
        yield process.printed(r"Page: (\S+)")
        assert "Traceback" not in process.output, process.output
