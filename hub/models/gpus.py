"""The GPUs that torch can use, and why it cannot use others. Without a GPU's driver, nothing here imports torch.

Only `free` memory is asked of a card itself, which makes a context of some hundred megabytes on it. The rest is asked
of the driver.
"""

import importlib.metadata
import logging
import os
import platform
import re
import shutil
import subprocess
import sys
from pathlib import Path

from hub.models.machine import Memory, host_memory

_DRIVER_SECONDS = 10
_OLD_CARDS_BUILD, _OLDEST_CARD = "cu126", (5, 0)

logger = logging.getLogger(__name__)


def gpu_names(device: str = "auto") -> list[str]:
    """The usable GPUs that a value of `--device` stands for: `cuda:0`, `xpu:0`, `mps` and so on."""
    return [name for name in _seen(device) if _can_run(name)]


def unusable_gpus(device: str = "auto") -> list[str]:
    """What keeps torch from the NVIDIA cards that `device` stands for, each with the command that mends it."""
    if seen := _seen(device):
        return [_unrunnable(name) for name in seen if not _can_run(name)]
    wanted = device.partition(":")[0] in ("auto", "cuda")
    return _unseen() if wanted and not _seen("auto") else []


def device_memory(name: str) -> Memory:
    """The memory of `cpu` or of one GPU. What torch holds in reserve counts as free."""
    if name == "cpu":
        return host_memory()
    import torch

    if name == "mps":
        total = total_memory(name)
        return Memory(total, max(0, min(total - torch.mps.current_allocated_memory(), host_memory().free)))
    backend = getattr(torch, name.partition(":")[0])
    free, total = backend.mem_get_info(name)
    return Memory(total, free + backend.memory_reserved(name) - backend.memory_allocated(name))


def total_memory(name: str) -> int:
    """A GPU's size."""
    import torch

    if name == "mps":
        return torch.mps.recommended_max_memory()
    return getattr(torch, name.partition(":")[0]).get_device_properties(name).total_memory


def _seen(device: str) -> list[str]:
    if device.partition(":")[0] not in ("auto", "cuda", "xpu", "mps") or not _may_have_gpu():
        return []
    import torch

    kind = next((kind for kind in ("cuda", "xpu") if getattr(torch, kind).is_available()), None)
    if kind is None:
        names = ["mps"] if torch.backends.mps.is_available() else []
    else:
        names = [f"{kind}:{index}" for index in range(getattr(torch, kind).device_count())]
    return [name for name in names if device in ("auto", name, kind)]


def _may_have_gpu() -> bool:
    # A Space on ZeroGPU is lent its GPU for each call, and shows no driver in between.
    return (
        bool(shutil.which("nvidia-smi") or os.environ.get("SPACES_ZERO_GPU"))
        or any(Path(node).exists() for node in ("/dev/nvidiactl", "/dev/kfd", "/dev/dxg"))
        or (platform.system(), platform.machine()) == ("Darwin", "arm64")
        or any(build in importlib.metadata.version("torch") for build in ("xpu", "rocm"))
    )


def _can_run(name: str) -> bool:
    """torch calls a card available even if it has no code for it, and then fails at the first kernel.

    `sm` code runs on later cards of its own major version, and `compute` code on any later card.
    """
    if not name.startswith("cuda") or not (built := _built_for()):
        return True
    import torch

    card = torch.cuda.get_device_capability(name)
    return any(target <= card and (form == "compute" or target[0] == card[0]) for form, target in built)


def _built_for() -> list[tuple[str, tuple[int, int]]]:
    """Empty for a ROCm build, whose targets have other names."""
    import torch

    targets = re.findall(r"(sm|compute)_(\d+)", " ".join(torch.cuda.get_arch_list()))
    return [(form, divmod(int(number), 10)) for form, number in targets]


def _unrunnable(name: str) -> str:
    import torch

    card, label = torch.cuda.get_device_capability(name), torch.cuda.get_device_name(name)
    problem = f"The {label} is not used, because torch {torch.__version__} has no code for it."
    if card < _OLDEST_CARD:
        return f"{problem} No current build has."
    too_old = card < min(target for _, target in _built_for())
    return f"{problem} {_reinstall(_OLD_CARDS_BUILD if too_old else 'auto')}"


def _unseen() -> list[str]:
    """Cards that the driver lists. Those that the user has hidden are no problem."""
    program = shutil.which("nvidia-smi")
    if program is None or os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return []
    query = [program, "--query-gpu=name,driver_version", "--format=csv,noheader"]
    try:
        listing = subprocess.run(query, capture_output=True, text=True, timeout=_DRIVER_SECONDS, check=True).stdout
    except (OSError, subprocess.SubprocessError) as error:  # Images for the cloud ship the program with no card.
        logger.info("nvidia-smi lists no card: %s", error)
        return []
    import torch

    problems = []
    for card, driver in dict(re.findall(r"^(.+), (\S+)$", listing, re.MULTILINE)).items():
        if torch.version.cuda is None:
            cause = f"torch {torch.__version__} was built without CUDA."
        else:
            cause = f"torch's CUDA {torch.version.cuda} does not start on driver {driver}. A newer driver would serve."
        problems.append(f"The {card} is not used, because {cause} {_reinstall('auto')}")
    return problems


def _reinstall(build: str) -> str:
    return (
        f'To install a torch that suits it, run: uv pip install --python "{sys.executable}" --torch-backend={build} '
        "--reinstall-package torch --reinstall-package torchvision torch torchvision"
    )
