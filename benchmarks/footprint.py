"""Prints this process's resident bytes after a short answer, and how many of them are numba's.

Usage: python -m benchmarks.footprint ours|stock FOLDER QUANT
"""

import json
import sys
from pathlib import Path

import torch

from hub.models.machine import resident_bytes, trim_heap
from tests.divergence import prose_ids, stock_model

PROMPT_TOKENS, ANSWER_TOKENS = 40, 4


def settled_bytes() -> int:
    trim_heap()
    return resident_bytes()


def stock(folder: Path, quant: str) -> tuple[int, int]:
    model = stock_model(folder, quant)
    model.generate(torch.tensor([prose_ids(folder, PROMPT_TOKENS)]), max_new_tokens=ANSWER_TOKENS)
    return settled_bytes(), 0


def ours(folder: Path, quant: str) -> tuple[int, int]:
    before = settled_bytes()
    from hub.kernels.compiler import compiler

    compiler().done.wait()
    numba_bytes = settled_bytes() - before
    from benchmarks.ours import opened
    from hub.cli.workloads import finished, story_request
    from hub.engine.inline import InlineRunner

    with opened(InlineRunner(), folder, quant=quant) as (backend, _):
        finished(backend.generate(story_request(backend.measure, PROMPT_TOKENS, ANSWER_TOKENS)))
        return settled_bytes(), numba_bytes


if __name__ == "__main__":
    side, folder, quant = sys.argv[1:]
    print(json.dumps({"ours": ours, "stock": stock}[side](Path(folder), quant)))
