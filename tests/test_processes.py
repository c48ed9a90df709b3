import subprocess
import sys

import pytest

from hub.core.processes import shielded_from_ctrl_c
from tests.processes import ROOT

INTERRUPTED_PARENT = """
import os, signal, subprocess, sys, time
from hub.core.processes import shielded_from_ctrl_c
child = subprocess.Popen(["cat"], stdin=subprocess.PIPE, **shielded_from_ctrl_c())
signal.signal(signal.SIGINT, lambda *caught: None)
os.killpg(0, signal.SIGINT)
child.stdin.close()
sys.exit(child.wait())
"""


@pytest.mark.skipif(sys.platform == "win32", reason="Ctrl-C would reach the whole console")
def test_a_child_outlives_the_terminals_ctrl_c():
    subprocess.run([sys.executable, "-c", INTERRUPTED_PARENT], cwd=ROOT, start_new_session=True, check=True)


def test_on_windows_a_child_gets_a_process_group_of_its_own(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    monkeypatch.setattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0x200, raising=False)
    assert shielded_from_ctrl_c() == {"creationflags": 0x200}
