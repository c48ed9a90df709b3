"""A GGUF model run by a `llama-server` of our own, so that its weights stay packed."""

from hub.backends.llama_cpp.backend import open_llama_cpp

__all__ = ["open_llama_cpp"]
