"""What a model would take in memory, known before its weights are. Importing it needs no torch."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from hub.core.options import Quant

CACHE_TOKENS = 4096
"""The length of chat that a verdict leaves room for."""


@dataclass(frozen=True, kw_only=True)
class Needs:
    """A model's sizes in bytes, by the precision asked for.

    Attributes:
        video: It takes clips as such, and not as timed pictures.
        weights_bytes: What `get_memory_footprint()` gives with the unquantized weights in 16 bits.
        loaded_bytes: The weights in the dtype that this machine would use, with the scales of the quantized ones.
        cache_bytes: The keys and values of a chat of `CACHE_TOKENS`, or of the whole context if that is shorter.
        fixed_precision: It is a GGUF file or already quantized, so every precision loads the same weights.
        unpacked_from: The format, such as GGUF or FP8, whose weights become floats as they load. The sizes are theirs.
    """

    family: str
    vision: bool
    video: bool
    context_length: int
    parameters: int
    weights_bytes: Mapping[Quant, int]
    loaded_bytes: Mapping[Quant, int]
    cache_bytes: int
    fixed_precision: bool = False
    unpacked_from: str = ""

    def plus(self, nbytes: int) -> "Needs":
        """With that much more in memory at every precision."""
        return replace(self, loaded_bytes={quant: max(0, size + nbytes) for quant, size in self.loaded_bytes.items()})

    @property
    def in_float32(self) -> bool:
        return self.loaded_bytes["none"] > 1.5 * self.weights_bytes["none"]

    @property
    def unpacking(self) -> str:
        """Why it takes more memory than its files do, and what takes less."""
        packed = "them" if self.unpacked_from == "GGUF" else "those of a GGUF copy"
        return f"{self.unpacked_from} weights are dequantized here; --engine llama.cpp keeps {packed} packed."
