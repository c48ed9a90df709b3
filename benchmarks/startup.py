"""`lenshub chat` as a newcomer meets it, against a script on stock transformers. Both read SmolLM2-135M's folder."""

import re
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.files import downloaded
from benchmarks.processes import Outcome, watched
from benchmarks.rows import Row, Selection, best_of, speed_row
from hub.cli.workloads import TASK
from hub.engine.protocol import Runner
from tests.real_models import TEXT_MODEL

FIRST_ANSWER_TOKENS = 32


def start(_: Runner, __: Selection) -> Iterator[Row]:
    folder = downloaded(TEXT_MODEL)
    ours, stock = partial(_ours, folder), partial(_stock, folder)
    mine, theirs = best_of(lambda: 1 / ours(1).seconds, lambda: 1 / stock(1).seconds, rounds=2)
    yield Row("`lenshub chat -n 1`, start to exit", f"{1 / mine:.1f} s", f"{1 / theirs:.1f} (stock)", mine / theirs, 1)

    with tempfile.TemporaryDirectory() as empty:
        outcomes = [ours(FIRST_ANSWER_TOKENS, NUMBA_CACHE_DIR=empty), stock(FIRST_ANSWER_TOKENS)]
    speeds = [float(re.findall(r"([\d.]+) tokens/s", outcome.stderr)[-1]) for outcome in outcomes]
    note = f"{outcomes[0].seconds:.1f} and {outcomes[1].seconds:.1f} s from start to exit"
    yield speed_row("the first answer, while the kernels compile", speeds, "stock", 0.7, note)


def _ours(folder: Path, tokens: int, **environment: str) -> Outcome:
    chat = ["chat", "-m", folder, "-n", tokens, "--temperature", 0, TASK]
    return watched([Path(sys.executable).with_name("lenshub"), *chat], **environment)


def _stock(folder: Path, tokens: int) -> Outcome:
    return watched([sys.executable, Path(__file__).with_name("stock_chat.py"), folder, tokens, TASK])
