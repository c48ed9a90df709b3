"""OpenVINO models on an Intel NPU, an Intel GPU or the CPU. Only loading one imports OpenVINO."""
