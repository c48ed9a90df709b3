"""Models in OpenVINO's format, converted once and kept in the user's cache folder."""

import os
import subprocess
import sysconfig
import tempfile
import venv
from collections.abc import Callable
from pathlib import Path

import platformdirs

from hub.core.generators import drain
from hub.hf import fetch, parse_model
from tests.real_models import TEXT_MODEL

CONVERTER = "optimum-intel==2.2.0"
NO_TELEMETRY = {"CI": "true", "OPENVINO_TELEMETRY_OPTOUT": "1"}


def text_model() -> Path:
    """The real SmolLM2, with 8-bit weights."""
    return _converted("text", lambda: drain(fetch(parse_model(TEXT_MODEL))), "text-generation-with-past", "int8")


def vision_model() -> Path:
    """A tiny random LLaVA. openvino-genai has no pipeline for SmolVLM2."""
    from tests.tiny import checkpoint

    return _converted("vision", lambda: checkpoint("llava"), "image-text-to-text", "fp32")


def _converted(name: str, original: Callable[[], Path], task: str, weights: str) -> Path:
    cache = platformdirs.user_cache_path("lenshub-tests") / "openvino"
    if not (cache / name).is_dir():
        cache.mkdir(parents=True, exist_ok=True)
        export = [_converter(cache / "converter"), "-m", "optimum.commands.optimum_cli", "export", "openvino"]
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            _run(*export, "-m", original(), "--task", task, "--weight-format", weights, Path(scratch, name))
            Path(scratch, name).rename(cache / name)
    return cache / name


def _converter(folder: Path) -> str:
    """The Python of a second environment, as optimum-intel needs an older transformers. It borrows our torch."""
    builder = venv.EnvBuilder(symlinks=os.name != "nt")
    builder.create(folder)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": str(folder)}))
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    python = builder.ensure_directories(folder).env_exe
    _run(python, "-m", "pip", "install", "--no-compile", CONVERTER)
    return python


def _run(*command: str | Path) -> None:
    subprocess.run(command, check=True, env={**os.environ, **NO_TELEMETRY})
