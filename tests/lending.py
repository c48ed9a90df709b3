"""ZeroGPU on loopback: the real `spaces` package, and a stand-in for the service that lends GPUs."""

import base64
import json
import subprocess
import sys
from contextlib import contextmanager
from functools import cache
from tempfile import TemporaryDirectory

from starlette.applications import Starlette
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from tests.loopback import listening

# There is no GPU here for the worker to start, or to move weights to. All else is the package's own.
_WITHOUT_A_GPU = """
import runpy, spaces.zero.torch as gpu
gpu.init = gpu.move = lambda *arguments, **keywords: None
runpy.run_path("app.py", run_name="__main__")
"""
APP_ON_THE_CPU = ("-c", _WITHOUT_A_GPU, "--device", "cpu")
"""Python's arguments."""


def quota_token(name):
    """What a Space's front adds to each request of a visitor."""
    return f"head.{base64.urlsafe_b64encode(json.dumps({'user': name}).encode()).decode().rstrip('=')}.signature"


class Lender:
    """While `idle`, the last worker still has its GPU and is reused. Otherwise each call gets a fresh one."""

    def __init__(self):
        self.calls = []
        self.quota_left = True
        self.idle = True
        self.app = Starlette(routes=[Route("/{call}", self._answer, methods=["POST"])])

    def asked(self, call):
        return [parameters for name, parameters in self.calls if name == call]

    async def _answer(self, request):
        self.calls.append((request.path_params["call"], dict(request.query_params)))
        if request.path_params["call"] != "schedule":
            return Response()
        if not self.quota_left:
            return JSONResponse({"left": 3, "wait": 3600}, 429)
        return JSONResponse({"idle": self.idle, "nvidiaIndex": 0, "nvidiaUUID": "GPU-0", "allowToken": "lent"})


@cache
def _packages():
    """Outside the environment, where gradio would import it in every other test."""
    folder = TemporaryDirectory()
    install = [sys.executable, "-m", "pip", "install", "-q", "--target", folder.name, "--no-deps", "spaces"]
    subprocess.run(install, check=True)
    return folder


def space_variables(model, folder):
    """Those of any Space, but for the address."""
    return {
        "PYTHONPATH": "",
        "SYSTEM": "spaces",
        "SPACE_ID": "ada/demo",
        "LENSHUB_MODEL": str(model),
        "LENSHUB_HOST": "127.0.0.1",
        "LENSHUB_PORT": "0",
        "LENSHUB_API_KEY": "key",
        "LENSHUB_DATA_DIR": str(folder),
    }


@contextmanager
def zerogpu_variables(lender, model, folder):
    with listening(lender.app) as url:
        yield space_variables(model, folder) | {
            "PYTHONPATH": _packages().name,
            "SPACES_ZERO_GPU": "true",
            "SPACES_ZERO_DEVICE_API_URL": url,
            "ZEROGPU_OFFLOAD_DIR": str(folder / "tensors"),
            "ZEROGPU_MMAP_AUTOPRUNE_PATTERN": str(folder / "nothing"),
        }
