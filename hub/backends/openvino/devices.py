"""The device that OpenVINO compiles for, and what it is told to compile with."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from platformdirs import user_cache_path

from hub.core.errors import InvalidRequest, ModelError
from hub.core.options import LoadOptions


@dataclass(frozen=True)
class Device:
    """`name` is OpenVINO's: `CPU`, `GPU.1`, `NPU`. An NPU fixes `prompt_tokens` and `answer_tokens` as it compiles."""

    name: str
    properties: Mapping[str, Any]
    prompt_tokens: int | None = None
    answer_tokens: int = 0

    @classmethod
    def named(cls, name: str, options: LoadOptions) -> "Device":
        cache = {"CACHE_DIR": str(user_cache_path("lenshub") / "openvino")}
        if not name.startswith("NPU"):
            return cls(name, cache)
        prompt, answer = options.npu_prompt_tokens, options.npu_answer_tokens
        return cls(name, {**cache, "MAX_PROMPT_LEN": prompt, "MIN_RESPONSE_LEN": answer}, prompt, answer)


def choose_device(options: LoadOptions) -> Device:
    """`auto` is an Intel GPU if there is one, and else the CPU: an NPU's short context is for the user to choose."""
    present = _present_devices()
    if options.device == "auto":
        return Device.named(next((name for name in present if name.startswith("GPU")), "CPU"), options)
    match = re.fullmatch(r"(CPU|NPU|GPU)(?::(\d+))?", options.device.upper().replace("XPU", "GPU"))
    if match is None:
        raise InvalidRequest(
            f"An OpenVINO model runs on --device cpu, xpu (an Intel GPU) or npu; not {options.device}."
        )
    kind, index = match[1], int(match[2] or 0)
    of_kind = [name for name in present if name.startswith(kind)]
    if index >= len(of_kind):
        raise ModelError(
            f"OpenVINO finds no Intel {kind} for --device {options.device}, only {', '.join(present)}. "
            f"Install Intel's {kind} driver, or use --device cpu."
        )
    return Device.named(of_kind[index], options)


def _present_devices() -> list[str]:
    os.environ.setdefault("OPENVINO_TELEMETRY_OPTOUT", "1")  # Else importing OpenVINO reports to Google Analytics.
    try:
        import openvino
        import openvino_genai  # noqa: F401
    except ImportError as error:
        raise ModelError("OpenVINO is not installed. Run `pip install 'lenshub[openvino]'`.") from error
    core = openvino.Core()
    # The GPU plugin lists every OpenCL device, though it runs only on Intel's.
    return [
        name
        for name in core.available_devices
        if not name.startswith("GPU") or "Intel" in core.get_property(name, "FULL_DEVICE_NAME")
    ]
