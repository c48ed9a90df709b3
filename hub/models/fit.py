"""Whether a model fits, told before its weights are downloaded. Only `estimate` and `free_room` import torch."""

import math
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

from hub.core.errors import OutOfMemory
from hub.core.options import LoadOptions, Quant
from hub.core.units import format_bytes
from hub.models.gpus import device_memory
from hub.models.machine import host_memory
from hub.models.needs import Needs

Outcome = Literal["fits", "offload", "no"]

USABLE_SHARE = 0.9
"""Of free memory. The rest is for activations and pictures."""
PRECISION_NAMES: dict[Quant, str] = {"none": "16-bit", "8bit": "8-bit", "4bit": "4-bit"}


@dataclass(frozen=True)
class FreeMemory:
    """Free bytes on the GPUs together, in RAM, and on the disk that weights may spill to.

    The limits, from `--max-memory`, bind the weights alone.
    """

    gpu: int = 0
    cpu: int = 0
    disk: int = 0
    gpu_limit: float = math.inf
    cpu_limit: float = math.inf


@dataclass(frozen=True)
class Verdict:
    """`needed_bytes` is weights, scales and cache; `available_bytes` is what the GPUs, or else the RAM, can give."""

    outcome: Outcome
    needed_bytes: int
    available_bytes: int

    @property
    def label(self) -> str:
        return {"fits": "fits", "offload": "fits with offload", "no": "does not fit"}[self.outcome]


def estimate(path: Path, options: LoadOptions) -> Needs:
    """Size a model from a folder of its config files, or from a GGUF file. Any thread may call it."""
    from hub.models.checkpoint import read_checkpoint
    from hub.models.sizing import measure

    checkpoint = read_checkpoint(path, options)
    return measure(checkpoint, checkpoint.skeleton(), options)


def free_room(options: LoadOptions, reclaimable_bytes: int = 0) -> FreeMemory:
    """This machine's room now, plus what idle models would give back. The disk counts only with `--max-memory`."""
    from hub.models.devices import chosen_gpus, limit_key

    gpus = {name: device_memory(name) for name in chosen_gpus(options)}
    limits = [options.max_memory.get(limit_key(name), memory.total) for name, memory in gpus.items()]
    ram = 0 if "mps" in gpus else host_memory().free  # An Apple GPU's memory is the RAM.
    return FreeMemory(
        gpu=sum(memory.free for memory in gpus.values()) + (reclaimable_bytes if gpus else 0),
        cpu=ram + (0 if gpus else reclaimable_bytes),
        disk=shutil.disk_usage(Path.home()).free if options.max_memory else 0,
        gpu_limit=sum(limits),
        cpu_limit=options.max_memory.get("cpu", math.inf),
    )


def verdicts(needs: Needs, room: FreeMemory) -> dict[Quant, Verdict]:
    return {quant: _verdict(needs, quant, room) for quant in get_args(Quant)}


def require_fit(name: str, needs: Needs, quant: Quant, room: FreeMemory) -> None:
    """Refuse a load that cannot fit, naming the widest precision that would."""
    every = verdicts(needs, room)
    asked = every[quant]
    if asked.outcome != "no":
        return
    fitting = [other for other, verdict in every.items() if verdict.outcome == "fits"]
    spilling = [other for other, verdict in every.items() if verdict.outcome == "offload"]
    if fitting:
        advice = f"It fits in {PRECISION_NAMES[fitting[0]]} (--quant {fitting[0]})."
    elif spilling:
        advice = f"It fits with offload in {PRECISION_NAMES[spilling[0]]} (--quant {spilling[0]})."
    elif needs.unpacked_from:
        advice = f"{needs.unpacking} Choose a smaller model otherwise."
    elif needs.fixed_precision:
        advice = "Choose a smaller model."
    else:
        advice = (
            f"Even in 4-bit it needs {format_bytes(every['4bit'].needed_bytes)}: choose a smaller model, "
            "or run it slowly from disk with --max-memory."
        )
    weights, limit = needs.loaded_bytes[quant], room.gpu_limit if room.gpu else room.cpu_limit
    if room.disk and limit < weights:
        cause = f"The weights of {name} take {format_bytes(weights)}, and {format_bytes(limit)} are allowed."
        raise OutOfMemory(f"{cause} {advice}")
    needed, available = format_bytes(asked.needed_bytes), format_bytes(asked.available_bytes)
    raise OutOfMemory(f"{name} needs {needed}, and {available} are available. {advice}")


def _verdict(needs: Needs, quant: Quant, room: FreeMemory) -> Verdict:
    weights, cache = needs.loaded_bytes[quant], needs.cache_bytes
    free, limit = (room.gpu, room.gpu_limit) if room.gpu else (room.cpu, room.cpu_limit)
    kept = min(limit, free * USABLE_SHARE - cache)
    outcome: Outcome = "fits"
    if weights > kept:
        # What leaves the main device must be unquantized, and a quantized model cannot run from disk.
        spilled = (1 - kept / weights) * needs.loaded_bytes["none"]
        ram = min(room.cpu_limit, room.cpu * USABLE_SHARE) if room.gpu else 0
        disk = room.disk if quant == "none" else 0
        outcome = "offload" if kept >= 0 and spilled <= ram + disk and not needs.fixed_precision else "no"
    return Verdict(outcome, weights + cache, int(kept + cache))
