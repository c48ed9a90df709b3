"""How this machine's memory is shared out, where the settings leave it open."""

from hub.core.settings import Settings
from hub.models.machine import host_memory


def pool_budget(settings: Settings) -> int:
    return settings.resident_bytes if settings.resident_bytes is not None else host_memory().total * 3 // 5


def request_budget(settings: Settings) -> int:
    return settings.queue.memory_bytes if settings.queue.memory_bytes is not None else host_memory().total // 4
