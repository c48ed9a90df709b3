"""OpenVINO models on an Intel NPU, an Intel GPU or the CPU. Only loading one imports OpenVINO."""

from hub.backends.openvino.opening import needs_openvino, open_openvino

__all__ = ["needs_openvino", "open_openvino"]
