"""The `lenshub` command."""

from hub.cli.frame import main

__all__ = ["main"]
