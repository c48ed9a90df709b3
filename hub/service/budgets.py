"""How this machine's memory is shared out, where the settings leave it open."""

from hub.core.options import LoadOptions
from hub.core.settings import Settings
from hub.models.gpus import gpu_names, total_memory
from hub.models.machine import host_memory


def pool_budget(settings: Settings) -> int:
    """For the weights of the loaded models."""
    given = settings.resident_bytes
    return _computing_memory(settings.options) * 3 // 5 if given is None else given


def request_budget(settings: Settings) -> int:
    """For the keys, values and processed media of the active requests."""
    given = settings.queue.memory_bytes
    return _computing_memory(settings.options) // 4 if given is None else given


def queue_budget(settings: Settings) -> int:
    """For the text and pixels of all admitted requests, which wait in RAM wherever the model is."""
    given = settings.queue.memory_bytes
    return host_memory().total // 4 if given is None else given


def _computing_memory(options: LoadOptions) -> int:
    """That of the GPUs that torch will use, or else the RAM. Other engines place their weights themselves."""
    gpus = gpu_names(options.device) if options.engine in ("auto", "transformers") else []
    return sum(map(total_memory, gpus)) or host_memory().total
