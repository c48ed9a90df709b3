"""Child processes that Ctrl-C does not reach. It is their parent's to handle, and often stops only an answer."""

import subprocess
import sys
from typing import Any


def shielded_from_ctrl_c() -> dict[str, Any]:
    """Keywords for `subprocess.Popen`. Windows ignores `start_new_session`; a new process group does its job there."""
    if sys.platform == "win32":
        return {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
    return {"start_new_session": True}
