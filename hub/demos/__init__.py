"""Demo files: one TOML file that says how an app looks, what it offers, and how it answers."""

from hub.demos.files import PRESETS, read_demo
from hub.demos.keys import KEYS, read_keys

__all__ = ["KEYS", "PRESETS", "read_demo", "read_keys"]
