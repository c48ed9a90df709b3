import json
import subprocess
import sys

import pytest

from tests.real_models import TEXT_MODEL, VISION_MODEL

SWITCH = """
import itertools, json, sys
from hub.engine.scheduler import Scheduler
from hub.core.messages import Message
from hub.models.machine import resident_bytes
from hub.core.request import Request, Sampling
from hub.service import OWNER, Service
from hub.core.settings import Settings

service = Service(Settings(), Scheduler(active=1, memory_bytes=2**32))
specs = [service.spec(sys.argv[1], "8bit"), service.spec(sys.argv[2])]
previous, sizes = None, []
for spec in itertools.islice(itertools.cycle(specs), 6):
    list(service.load(OWNER, spec, replacing=previous))
    list(service.generate(OWNER, spec, Request((Message.of("user", "Hi"),), Sampling(max_tokens=2))))
    previous = spec
    sizes.append(resident_bytes())
service.close()
print(json.dumps(sizes))
"""


@pytest.mark.slow
def test_five_switches_give_the_memory_back():
    """In a process of its own, whose size owes nothing to other tests."""
    run = subprocess.run([sys.executable, "-c", SWITCH, TEXT_MODEL, VISION_MODEL], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    sizes = json.loads(run.stdout)
    print("Resident MB after each load:", [size // 10**6 for size in sizes])
    assert sizes[5] <= 1.15 * sizes[1]
