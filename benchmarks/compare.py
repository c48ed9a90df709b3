"""Our speed, quality and memory beside llama.cpp's and stock transformers', as a Markdown table: `make bench`."""

import argparse
import sys
import time
from contextlib import closing
from importlib.metadata import version

import torch
from transformers.utils import logging

from benchmarks import photo, quality, streaming, text
from benchmarks.ours import Row
from benchmarks.peer import running_peer
from hub.engine.scheduler import Scheduler
from hub.kernels.compiler import compiler
from hub.models.machine import cpu_cores, host_memory, native_bf16

GROUPS = {
    rows.__name__: rows
    for rows in (text.small, text.plain, text.large, photo.photo, streaming.streaming, quality.kl, quality.memory)
}


def describe_machine() -> str:
    torch.set_num_threads(cpu_cores())
    square = torch.ones(2048, 2048)
    operations = 2 * 2048**3 / min(text.seconds(lambda: square @ square) for _ in range(5))
    return (
        f"{cpu_cores()} threads, {torch.backends.cpu.get_cpu_capability()}, "
        f"{'with' if native_bf16() else 'no'} native bf16. Memory is read at {text.memory_bandwidth() / 1e9:.1f} GB/s, "
        f"and torch multiplies float32 matrices at {operations / 1e9:.0f} billion operations a second."
    )


def format_row(row: Row) -> str:
    verdict = "met" if row.ratio >= row.target else "**missed**"
    return f"| {row.work} | {row.ours} | {row.other} | {row.ratio:.2f} | {row.target:.2f}, {verdict} | {row.note} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=f"any of {', '.join(GROUPS)} (default: all)")
    chosen = parser.parse_args().groups or list(GROUPS)
    if unknown := set(chosen) - set(GROUPS):
        parser.error(f"{min(unknown)} is no group; choose from {', '.join(GROUPS)}")
    logging.disable_progress_bar()
    compiler().done.wait()
    with running_peer() as peer:
        libraries = [f"{name} {version(name)}" for name in ("torch", "transformers", "numba")]
        print(", ".join([*libraries, f"llama-cpp-python {peer('version')}."]))
    with closing(Scheduler(active=8, memory_bytes=host_memory().free)) as runner:
        print(runner.call(describe_machine))
        print("\n| work | ours | against | ratio | target | note |\n| --- | --- | --- | --- | --- | --- |", flush=True)
        for group in chosen:
            started = time.perf_counter()
            for row in GROUPS[group](runner):
                print(format_row(row), flush=True)
            print(f"({group} took {time.perf_counter() - started:.0f} s)", file=sys.stderr)


if __name__ == "__main__":
    main()
