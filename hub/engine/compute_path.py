"""Which code computes a model: the fused kernels, transformers with our products, or transformers alone."""

from dataclasses import replace
from typing import TYPE_CHECKING

import torch
from transformers import PreTrainedModel

from hub.engine.self_check import resumes_alike
from hub.engine.transformers_runner import TransformersRunner
from hub.models.architectures import in_census, needs_whole_prompts
from hub.models.jit_support import numba_failure
from hub.models.loaded import LoadedModel
from hub.models.twin import twin_of

if TYPE_CHECKING:
    from hub.engine.fast_path import FastPath

PLAIN = "transformers"
KERNEL_DTYPES = (torch.float32, torch.bfloat16)
WHOLE_PROMPTS_NOTICE = (
    "This model answers differently when it carries on from a cached prompt, so it runs without the prefix cache "
    "and reads each prompt whole. Long chats will be slower to start, and to stop."
)


def sped_up(model: PreTrainedModel, *, in_8_bits: bool = False) -> tuple["FastPath | None", str]:
    """`speed_up`, where the kernels can take the model; and otherwise why, if the user should know."""
    if model.dtype not in KERNEL_DTYPES:
        return None, ""
    if failure := numba_failure():
        return None, failure
    from hub.engine.fast_path import speed_up  # It imports numba.

    return speed_up(model, in_8_bits=in_8_bits), ""


def shareable(loaded: LoadedModel, *, fused: bool) -> LoadedModel:
    """A twin for another engine. The weights get the kernels' layout first, or each would make a copy in it."""
    if _wants_kernels(loaded, fused) and loaded.model.dtype in KERNEL_DTYPES and not numba_failure():
        from hub.engine.fast_path import converted

        converted(loaded.model)
    return replace(loaded, model=twin_of(loaded.model))


def _wants_kernels(loaded: LoadedModel, fused: bool) -> bool:
    return fused and set(loaded.placement) == {"cpu"}


class ComputePath:
    """`runner` belongs to the thread that does the torch work; the rest may be read from any.

    Attributes:
        resumes: Tokens that follow on from a cache get the logits that one pass would give them.
    """

    def __init__(self, loaded: LoadedModel, *, fused: bool) -> None:
        self.model = loaded.model
        self._fast, self._failure = sped_up(self.model) if _wants_kernels(loaded, fused) else (None, "")
        self._plain = TransformersRunner(self.model, loaded.device)
        self.resumes = not needs_whole_prompts(self.model.config) and (
            in_census(self.model) or resumes_alike(self._plain, self.model)
        )

    @property
    def compiling(self) -> bool:
        return self._fast is not None and self._fast.compiling

    @property
    def description(self) -> str:
        return self._fast.description if self._fast else PLAIN

    @property
    def notices(self) -> tuple[str, ...]:
        of_kernels = self._fast.notices if self._fast else (self._failure,) * bool(self._failure)
        return of_kernels if self.resumes else (*of_kernels, WHOLE_PROMPTS_NOTICE)

    def runner(self) -> TransformersRunner:
        """The fastest there is now. The kernels may have become ready since the last call."""
        if self._fast:
            self._fast.catch_up()
        runner = (self._fast and self._fast.runner) or self._plain
        runner.checks_drafts &= self.resumes  # A draft follows on from a cache, and so does padding.
        return runner
