"""Child processes that Ctrl-C does not reach. It is their parent's to handle, and often stops only an answer."""

import subprocess
import sys
from typing import Any

import psutil

_NICENESS = 15


def shielded_from_ctrl_c() -> dict[str, Any]:
    """Keywords for `subprocess.Popen`. Windows ignores `start_new_session`; a new process group does its job there."""
    if sys.platform == "win32":
        return {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
    return {"start_new_session": True}


def started_in_background(command: list[str], **options: Any) -> psutil.Popen:
    """A child that takes only the processor time that we leave. Linux compares niceness within a session alone."""
    if sys.platform == "win32":
        flags = subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.BELOW_NORMAL_PRIORITY_CLASS
        return psutil.Popen(command, creationflags=flags, **options)
    child = psutil.Popen(command, process_group=0, **options)
    child.nice(max(child.nice(), _NICENESS))
    return child
