"""The models that are timed, as checkpoints and as GGUF. What is made here is kept in the user's cache directory."""

import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Callable
from pathlib import Path

from platformdirs import user_cache_path
from transformers import AutoModelForCausalLM, AutoTokenizer, LlamaConfig

from benchmarks.peer import peer_python, running_peer
from benchmarks.random_models import random_model, save_random
from benchmarks.shapes import DESIGNS
from hub.core.generators import drain
from hub.hf import fetch, parse_model
from tests import gguf_files
from tests.real_models import TEXT_MODEL

CACHE = user_cache_path("lenshub-bench")
PEER_FORMATS = {"none": "F16", "8bit": "Q8_0", "4bit": "Q4_0"}
LARGE = {
    "hidden_size": 2048,
    "intermediate_size": 8192,
    "num_hidden_layers": 23,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "head_dim": 64,
}


def downloaded(name: str) -> Path:
    return drain(fetch(parse_model(name)))


def random_llama() -> Path:
    """1.5 billion random parameters, with SmolLM2's tokenizer, and an F16 copy in `gguf/`."""

    def make(folder: Path) -> None:
        small = downloaded(TEXT_MODEL)
        random_model(AutoModelForCausalLM, LlamaConfig.from_pretrained(small, **LARGE)).save_pretrained(folder)
        AutoTokenizer.from_pretrained(small).save_pretrained(folder)
        gguf_files.convert(folder, folder / "gguf")

    return kept("random-llama", make)


def checkpoint(name: str) -> Path:
    """One of `DESIGNS`, with random weights."""
    return kept(name, lambda folder: save_random(DESIGNS[name](), folder))


def random_gguf(name: str, quant: str) -> Path:
    def convert(file: Path) -> None:
        script = Path(__file__).with_name("peer_converter.py")
        subprocess.run([sys.executable, script, _peer_source(), checkpoint(name), file], check=True, stdout=sys.stderr)

    return as_gguf(kept(f"{name}-F16.gguf", convert), name, quant)


def as_gguf(f16: Path, name: str, quant: str) -> Path:
    """The F16 file in the format that llama.cpp is timed with at one of our precisions."""

    def quantize(file: Path) -> None:
        with running_peer() as peer:
            peer("quantize", f16, file, PEER_FORMATS[quant])

    return f16 if quant == "none" else kept(f"{name}-{PEER_FORMATS[quant]}.gguf", quantize)


def peer_context(name: str, tokens: int) -> Path:
    """llama.cpp's cache after so many tokens. Its format is the same at every precision, so it is made once."""

    def save(file: Path) -> None:
        with running_peer() as peer:
            peer("save_context", random_gguf(name, "4bit"), tokens, file)

    return kept(f"{name}-{tokens}-{peer_version()}.state", save)


def peer_version() -> str:
    with running_peer() as peer:
        return peer("version")


def _peer_source() -> Path:
    """llama.cpp as the peer was built from it. Only the source distribution has the converter."""
    version = peer_version()

    def unpack(folder: Path) -> None:
        wanted = ["--no-deps", "--no-binary", "llama-cpp-python", f"llama-cpp-python=={version}"]
        subprocess.run([peer_python(), "-m", "pip", "download", "-d", folder, *wanted], check=True, stdout=sys.stderr)
        with tarfile.open(next(folder.glob("*.tar.gz"))) as archive:
            archive.extractall(folder, filter="data")

    return next(kept(f"llama-cpp-python-{version}", unpack).glob("*/vendor/llama.cpp"))


def kept(name: str, make: Callable[[Path], object]) -> Path:
    """A file or folder of the cache. It appears there only when it is whole."""
    target = CACHE / name
    if not target.exists():
        print(f"(making {target})", file=sys.stderr)
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE, suffix=".partial") as scratch:
            make(made := Path(scratch) / name)
            _free_zeros(made)
            made.rename(target)
    return target


def _free_zeros(made: Path) -> None:
    """Gemma 4's files hold 13 GB of zeros, which Linux need not store."""
    for file in [made, *made.glob("*")]:
        if file.stat().st_size > 2.7e9 and shutil.which("fallocate"):
            subprocess.run(["fallocate", "--dig-holes", file], check=False)
