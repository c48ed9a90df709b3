"""A serving process, and what it prints."""

import os
import re
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.loopback import wait_until

ROOT = Path(__file__).parents[1]


class ServingProcess:
    def __init__(self, popen):
        self.popen = popen
        self.output = ""
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def printed(self, pattern):
        """Wait for a line that matches, and return its last group."""
        wait_until(lambda: re.search(pattern, self.output) or not self._reader.is_alive(), seconds=300)
        match = re.search(pattern, self.output)
        assert match, self.output
        return match[match.lastindex or 0]

    def terminate(self):
        """Send SIGTERM, and return the exit status."""
        self.popen.terminate()
        status = self.popen.wait(120)
        self._reader.join(60)
        return status

    def _read(self):
        for line in self.popen.stdout:
            self.output += line


@contextmanager
def serving_process(*arguments, program=sys.executable, cwd=ROOT, **environment):
    """A program with these arguments: by default Python, in the project's root."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("LENSHUB_")}
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen([program, *arguments], cwd=cwd, env=inherited | environment, **streams) as popen:
        try:
            yield ServingProcess(popen)
        finally:
            popen.terminate()  # It then deletes its uploads.
            with suppress(subprocess.TimeoutExpired):
                popen.wait(60)
            popen.kill()
