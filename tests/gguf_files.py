"""The real test models as GGUF files, converted once and kept in the user's cache directory."""

import json
import os
import shutil
import tempfile
from pathlib import Path

import platformdirs
import pytest

from hub.core.generators import drain
from hub.hf import fetch, parse_model
from tests.real_models import TEXT_MODEL, VISION_MODEL

MODEL_FILE = "model-F16.gguf"
PROJECTOR_FILE = "mmproj-F16.gguf"


def text_gguf() -> Path:
    """SmolLM2 in F16."""
    return _cached(TEXT_MODEL) / MODEL_FILE


def vision_gguf() -> Path:
    """SmolVLM2 in F16, with `PROJECTOR_FILE` beside it."""
    return _cached(VISION_MODEL) / MODEL_FILE


def convert(folder: Path, out: Path) -> Path:
    """Write the Llama or SmolVLM checkpoint in `folder` to the directory `out`, and return the model's file."""
    from tests import gguf_conversion  # It imports torch, which a cached file does not need.

    out.mkdir(parents=True, exist_ok=True)
    gguf_conversion.write_language_model(folder, out / MODEL_FILE)
    if "vision_config" in json.loads((folder / "config.json").read_bytes()):
        gguf_conversion.write_vision_tower(folder, out / PROJECTOR_FILE)
    return out / MODEL_FILE


def engine_program(name: str, package: str = "llama.cpp") -> Path:
    """Another engine's program. Without it the calling test is skipped, except in CI, which installs it."""
    if found := shutil.which(name):
        return Path(found)
    reason = f"{name} is not on PATH; conda-forge's {package} package has it"
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


def _cached(model: str) -> Path:
    ref = parse_model(model)
    source = drain(fetch(ref))
    cache = platformdirs.user_cache_path("lenshub-tests", ensure_exists=True)
    target = cache / f"{ref.repo.rpartition('/')[2]}-{source.name[:8]}"
    if not target.exists():
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            written = convert(source, Path(scratch) / "gguf").parent
            if not target.exists():  # Another test process may have finished first.
                written.rename(target)
    return target
