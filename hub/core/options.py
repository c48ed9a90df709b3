"""How a model is loaded. The same name with other options is another resident model."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

from hub.core.errors import InvalidRequest
from hub.core.urls import is_address

Quant = Literal["none", "8bit", "4bit"]
DType = Literal["auto", "float32", "bfloat16", "float16"]


@dataclass(frozen=True, kw_only=True)
class LoadOptions:
    """The flags of every command that loads a model.

    Attributes:
        device: `auto`, or `cpu`, `cuda`, `cuda:1`, `mps`, `xpu`, `npu`.
        max_memory: Bytes that weights may take, by device: `cpu`, or a GPU's index as text.
        engine: `auto`, `transformers`, `openvino`, `llama.cpp`, a plugin's name, or an OpenAI-compatible server's URL.
        fused: Use the fused CPU kernels where they apply.
        draft: What guesses tokens ahead: `ngram`, `none`, or a smaller model of the same vocabulary.
        threads: A fixed number of CPU threads. With `None`, as many as are fastest at the time.
        cache_bytes: The size of the prefix and media caches together; 0 disables them, `None` suits the machine.
        limit_media: The most parts of a kind (`image`, `video`) that a prompt may hold.
        processor_kwargs: Options for the media processor, under those of a request.
        npu_prompt_tokens: The longest prompt that an NPU's pipeline is compiled for.
        npu_answer_tokens: The room for the answer that it is compiled with.
    """

    quant: Quant = "none"
    device: str = "auto"
    dtype: DType = "auto"
    max_memory: Mapping[str, int] = field(default_factory=dict, hash=False)
    text_only: bool = False
    trust_remote_code: bool = False
    engine: str = "auto"
    fused: bool = True
    draft: str = "ngram"
    threads: int | None = None
    cache_bytes: int | None = None
    reasoning_parser: str = "auto"
    tool_parser: str = "auto"
    limit_media: Mapping[str, int] = field(default_factory=dict, hash=False)
    processor_kwargs: Mapping[str, Any] = field(default_factory=dict, hash=False)
    npu_prompt_tokens: int = 1024
    npu_answer_tokens: int = 256

    def __post_init__(self) -> None:
        for name, values, allowed in (
            ("quant", [self.quant], get_args(Quant)),
            ("dtype", [self.dtype], get_args(DType)),
            ("limit_media", list(self.limit_media), ("image", "video")),
        ):
            if unknown := [value for value in values if value not in allowed]:
                raise InvalidRequest(f"{name} takes {', '.join(allowed)}; not {unknown[0]!r}.")
        if self.threads is not None and self.threads < 1:
            raise InvalidRequest(f"threads must be at least 1, not {self.threads}.")

    @property
    def draft_model(self) -> str | None:
        return None if self.draft in ("ngram", "none") else self.draft

    @property
    def is_remote(self) -> bool:
        """The engine is someone else's server, so names are its own and nothing is downloaded."""
        return is_address(self.engine)

    @property
    def runs_on_torch(self) -> bool:
        return self.engine in ("auto", "transformers") and self.device != "npu"
