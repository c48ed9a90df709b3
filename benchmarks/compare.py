"""Our speed, quality and memory beside llama.cpp's and stock transformers', as a Markdown table: `make bench`."""

import argparse
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from importlib.metadata import version

import torch
from transformers.utils import logging

from benchmarks import (
    adapters,
    batch,
    contention,
    drafting,
    files,
    llama_models,
    photo,
    quality,
    speech,
    startup,
    streaming,
    text,
)
from benchmarks.roofline import memory_bandwidth, peak_operations
from benchmarks.rows import FAILED, HEADER, PRECISIONS, WORKS, Row, Selection, surviving
from benchmarks.shapes import DESIGNS, TEXT
from hub.engine.protocol import Runner
from hub.engine.scheduler import Scheduler
from hub.kernels.compiler import compiler
from hub.kernels.jit.llvm import BYTE_PRODUCTS
from hub.models.machine import cpu_cores, host_memory, native_bf16

GROUPS: dict[str, Callable[[Runner, Selection], Iterator[Row]]] = {
    "text": text.text,
    "towers": photo.towers,
    "drafting": drafting.drafting,
    "adapters": adapters.adapters,
    "threads": contention.threads,
    "start": startup.start,
    "quantized": quality.quantized,
    "small": llama_models.small,
    "plain": llama_models.plain,
    "large": llama_models.large,
    "photo": photo.photo,
    "batch": batch.batch,
    "streaming": lambda runner, _: streaming.streaming(runner),
    "speech": speech.speech,
    "live": speech.live,
    "kl": quality.kl,
    "memory": quality.memory,
}


def describe_machine() -> str:
    torch.set_num_threads(cpu_cores())
    in_int8 = f" and {peak_operations(torch.int8) / 1e9:.0f} in int8" if BYTE_PRODUCTS else ""
    return (
        f"{cpu_cores()} threads, {torch.backends.cpu.get_cpu_capability()}, "
        f"{'with' if native_bf16() else 'no'} native bf16. Memory is read at {memory_bandwidth() / 1e9:.1f} GB/s, "
        f"and torch multiplies matrices at {peak_operations(torch.float32) / 1e9:.0f} billion operations a second "
        f"in float32{in_int8}."
    )


def parse(words: list[str]) -> tuple[list[str], Selection, bool]:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("groups", nargs="*", metavar="GROUP", help=f"any of {', '.join(GROUPS)} (default: all)")
    add("-m", "--model", action="append", choices=[*DESIGNS, photo.SMOLVLM], help="in text and towers; repeatable")
    add("-q", "--quant", action="append", choices=PRECISIONS, help="only this precision; repeatable")
    add("-w", "--work", action="append", choices=WORKS, help="only these rows of text; repeatable")
    add("--ours", action="store_true", help="in text and towers, time our side alone")
    add("--prepare", action="store_true", help="make the files of text and towers (45 GB), and time nothing")
    args = parser.parse_args(words)
    if unknown := set(args.groups) - set(GROUPS):
        parser.error(f"{min(unknown)} is no group; choose from {', '.join(GROUPS)}")
    selection = Selection(args.model or (), args.quant or tuple(PRECISIONS), args.work or WORKS, args.ours)
    return args.groups or list(GROUPS), selection, args.prepare


def prepare(selection: Selection) -> None:
    for name in selection.among(DESIGNS):
        files.checkpoint(name)
        if name in TEXT and not selection.ours_only:
            files.peer_context(name, text.LONG)
            for quant in selection.quants:
                files.random_gguf(name, quant)


def main() -> int:
    groups, selection, only_files = parse(sys.argv[1:])
    logging.disable_progress_bar()
    if only_files:
        prepare(selection)
        return 0
    compiler().done.wait()
    libraries = [f"{name} {version(name)}" for name in ("torch", "transformers", "numba")]
    print(", ".join(libraries if selection.ours_only else [*libraries, f"llama-cpp-python {files.peer_version()}"]))
    failed = False
    with closing(Scheduler(active=8, memory_bytes=host_memory().free)) as runner:
        print(runner.call(describe_machine), HEADER, sep="\n\n", flush=True)
        for group in groups:
            started = time.perf_counter()
            for row in surviving(group, GROUPS[group](runner, selection)):
                print(row, flush=True)
                failed |= row.ours == FAILED
            print(f"({group} took {time.perf_counter() - started:.0f} s)", file=sys.stderr)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
