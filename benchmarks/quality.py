"""KL divergence and memory: against stock transformers at the same precision, and in 4 bits against 16."""

import json
import sys
from collections.abc import Collection, Iterator
from pathlib import Path

import torch

from benchmarks.files import checkpoint, downloaded
from benchmarks.processes import watched
from benchmarks.rows import PRECISIONS, Row, Selection
from hub.core.units import format_bytes
from hub.engine.protocol import Runner
from tests import divergence
from tests.real_models import TEXT_MODEL

QUANTIZED_MODEL = "qwen3.5-0.8b"


def kl(runner: Runner, selection: Selection) -> Iterator[Row]:
    yield from runner.call(lambda: list(_divergences(downloaded(TEXT_MODEL), selection.quants)))


def _divergences(folder: Path, quants: Collection[str]) -> Iterator[Row]:
    ids = divergence.prose_ids(folder, 512)
    reference = divergence.stock_logits(divergence.stock_model(folder, dtype=torch.float32), ids)
    for quant in quants:
        ours = divergence.mean_divergence(reference, divergence.fused_logits(folder, quant, ids))
        stock = divergence.mean_divergence(
            reference, divergence.stock_logits(divergence.stock_model(folder, quant), ids)
        )
        allowed = divergence.allowed_divergence(stock)
        work = f"KL from fp32, {PRECISIONS[quant]}"
        yield Row(work, f"{ours:.5f}", f"{stock:.5f} (stock)", stock / ours, stock / allowed, f"{len(ids)} tokens")


def memory(_: Runner, selection: Selection) -> Iterator[Row]:
    folder = downloaded(TEXT_MODEL)
    for quant in selection.quants:
        (_, ours, compiler), (_, stock, _) = (_footprint(side, folder, quant) for side in ("ours", "stock"))
        ratio, note = stock / (ours - compiler), f"{format_bytes(compiler)} of ours is numba's, and not in the ratio"
        work = f"memory, {PRECISIONS[quant]}"
        yield Row(work, format_bytes(ours), f"{format_bytes(stock)} (stock)", ratio, 1 / 1.15, note)


def quantized(runner: Runner, _: Selection) -> Iterator[Row]:
    folder = runner.call(lambda: checkpoint(QUANTIZED_MODEL))
    narrow, wide = (_footprint("ours", folder, quant) for quant in ("4bit", "none"))
    for kind, ours, other in zip(("peak", "resident"), narrow, wide, strict=False):
        work = f"{QUANTIZED_MODEL}, 4-bit: {kind} memory"
        yield Row(work, format_bytes(ours), f"{format_bytes(other)} (16-bit)", other / ours, 1)


def _footprint(side: str, folder: Path, quant: str) -> tuple[int, int, int]:
    """Bytes at the peak, resident at the end, and numba's."""
    outcome = watched([sys.executable, "-m", "benchmarks.footprint", side, folder, quant])
    resident, compiler = json.loads(outcome.stdout)
    return max(outcome.peak_bytes, resident), resident, compiler
