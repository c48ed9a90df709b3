"""A model that an OpenAI-compatible server runs. Nothing here imports torch."""

from hub.backends.remote.backend import RemoteBackend, open_remote, remote_models

__all__ = ["RemoteBackend", "open_remote", "remote_models"]
