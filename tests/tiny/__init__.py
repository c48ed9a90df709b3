"""Tiny checkpoints of the real model classes and processors, with random weights and a tokenizer of bytes."""

import atexit
import shutil
import tempfile
from functools import cache
from pathlib import Path

VISION_FAMILIES = (
    "paddleocr_vl",
    "ernie4_5_vl_moe",
    "qwen2_5_vl",
    "qwen3_vl",
    "qwen3_5",
    "minicpmv4_6",
    "smolvlm",
    "gemma3",
    "llava",
)
TEXT_FAMILIES = ("ernie4_5", "ernie4_5_moe", "llama2", "llama3", "qwen2", "qwen3", "minicpm", "mistral")


@cache
def checkpoint(family: str, template: str | None = None) -> Path:
    """The family's folder, built once a process and shared: copy it before changing it.

    `template` replaces the chat template; an empty one makes a base model.
    """
    root = Path(tempfile.mkdtemp(prefix="tiny-"))
    atexit.register(shutil.rmtree, root, ignore_errors=True)
    folder = root / family
    if template is None:
        from tests.tiny.building import build  # imports torch, which collecting tests should not

        build(family, folder)
        return folder
    shutil.copytree(checkpoint(family), folder)
    if template:
        (folder / "chat_template.jinja").write_text(template, encoding="utf-8")
    else:
        (folder / "chat_template.jinja").unlink()
    return folder
