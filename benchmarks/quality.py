"""KL divergence and resident memory against stock transformers at the same precision."""

import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import torch

from benchmarks.files import downloaded
from benchmarks.ours import PRECISIONS, Row
from hub.core.units import format_bytes
from hub.engine.protocol import Runner
from tests import divergence
from tests.real_models import TEXT_MODEL


def kl(runner: Runner) -> Iterator[Row]:
    yield from runner.call(lambda: list(_divergences(downloaded(TEXT_MODEL))))


def _divergences(folder: Path) -> Iterator[Row]:
    ids = divergence.prose_ids(folder, 512)
    reference = divergence.stock_logits(divergence.stock_model(folder, dtype=torch.float32), ids)
    for quant, precision in PRECISIONS.items():
        ours = divergence.mean_divergence(reference, divergence.fused_logits(folder, quant, ids))
        stock = divergence.mean_divergence(
            reference, divergence.stock_logits(divergence.stock_model(folder, quant), ids)
        )
        allowed = divergence.allowed_divergence(stock)
        work = f"KL from fp32, {precision}"
        yield Row(work, f"{ours:.5f}", f"{stock:.5f} (stock)", stock / ours, stock / allowed, f"{len(ids)} tokens")


def memory(_: Runner) -> Iterator[Row]:
    for quant, precision in PRECISIONS.items():
        (ours, compiler), (stock, _) = (_footprint(side, quant) for side in ("ours", "stock"))
        ratio, note = stock / (ours - compiler), f"{format_bytes(compiler)} of ours is numba's, and not in the ratio"
        yield Row(f"memory, {precision}", format_bytes(ours), f"{format_bytes(stock)} (stock)", ratio, 1 / 1.15, note)


def _footprint(side: str, quant: str) -> list[int]:
    command = [sys.executable, "-m", "benchmarks.footprint", side, downloaded(TEXT_MODEL), quant]
    return json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
