"""This machine's memory and cores, as far as a container leaves them to us. Importing it needs no torch."""

import ctypes
import math
import os
import platform
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import psutil

# The files of the limit and the usage, and the statistics' prefix, in each version of Linux's control groups.
_MEMORY_FILES = (("memory.max", "memory.current", ""), ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"))


@dataclass(frozen=True)
class Memory:
    total: int
    free: int


def host_memory(root: Path = Path("/")) -> Memory:
    """The RAM that this process may use. Cached files count as free. `root` holds `proc` and `sys`."""
    system = psutil.virtual_memory()
    limits = [Memory(system.total, system.available), *_memory_limits(root)]
    return Memory(min(limit.total for limit in limits), min(limit.free for limit in limits))


def cpu_cores(root: Path = Path("/")) -> int:
    """The physical cores that this process may keep busy."""
    counts = [psutil.cpu_count(logical=False) or os.cpu_count() or 1, *_cpu_limits(root)]
    if hasattr(os, "sched_getaffinity"):
        counts.append(len(os.sched_getaffinity(0)))
    return min(counts)


def resident_bytes() -> int:
    return psutil.Process().memory_info().rss


def trim_heap() -> None:
    """Hand freed memory back to the system; glibc would keep it for the process."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def native_bf16() -> bool:
    """Whether the CPU multiplies bfloat16 itself. Elsewhere torch emulates that, more slowly than float32."""
    import torch

    if torch.cpu._is_avx512_bf16_supported():
        return True
    # Older releases of torch cannot say this of an ARM core.
    return hasattr(torch.cpu, "get_capabilities") and bool(torch.cpu.get_capabilities().get("bf16"))


def _control_groups(root: Path, controller: str) -> Iterator[Path]:
    """The folders of this process's group and of those above it, any of which may set a limit."""
    listing = root / "proc/self/cgroup"
    for line in listing.read_text().splitlines() if listing.exists() else ():
        _, controllers, group = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            mount = root / "sys/fs/cgroup" / (controller if controllers else "")
            own = Path(group.lstrip("/"))
            yield from (mount / folder for folder in (own, *own.parents))


def _memory_limits(root: Path) -> Iterator[Memory]:
    for group in _control_groups(root, "memory"):
        for limit_file, usage_file, prefix in _MEMORY_FILES:
            limit = "".join(_words(group / limit_file))
            if limit.isdigit():
                words = _words(group / "memory.stat")
                statistics = dict(zip(words[::2], words[1::2], strict=True))
                cached = sum(int(statistics.get(f"{prefix}{age}_file", 0)) for age in ("active", "inactive"))
                used = sum(map(int, _words(group / usage_file))) - cached
                yield Memory(int(limit), max(0, int(limit) - used))


def _cpu_limits(root: Path) -> Iterator[int]:
    for group in _control_groups(root, "cpu"):
        share = _words(group / "cpu.max") or _words(group / "cpu.cfs_quota_us") + _words(group / "cpu.cfs_period_us")
        if share and share[0].isdigit():
            yield math.ceil(int(share[0]) / int(share[1]))


def _words(file: Path) -> list[str]:
    return file.read_text().split() if file.exists() else []
