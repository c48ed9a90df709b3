"""A script that runs a command for as long as its own standard input is open, and exits as the command does.

The system closes that pipe however lenshub ends, SIGKILL included. Linux's parent-death signal would serve on one
platform only, and fires when the starting thread ends.
"""

import os
import subprocess
import sys
import threading


def main(command: list[str]) -> int:
    child = subprocess.Popen(command, stdin=subprocess.DEVNULL)

    def kill_when_orphaned() -> None:
        os.read(sys.stdin.fileno(), 1)
        child.kill()

    threading.Thread(target=kill_when_orphaned, daemon=True).start()
    status = child.wait()
    return status if status >= 0 else 128 - status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
