"""Gives a loaded model the fastest path that is right for it."""

import logging
from collections.abc import Callable
from functools import partial
from typing import TypeVar

import torch
from transformers import PreTrainedModel

from hub.core.options import Quant
from hub.engine.compute_path import PLAIN
from hub.engine.fused_runner import FusedRunner
from hub.kernels.compiler import compiler
from hub.kernels.conversion import convert
from hub.kernels.decoder import can_fuse
from hub.kernels.encoder import can_fuse_tower
from hub.kernels.modules import ComputeContext, Linear
from hub.kernels.self_check import fuse_decoder, fuse_encoder, products_agree
from hub.models.machine import cpu_cores, native_bf16, trim_heap

FUSED = "fused kernels"
PRODUCTS = "transformers with fast products"

T = TypeVar("T")
logger = logging.getLogger(__name__)


class FastPath:
    """`catch_up` belongs to the thread that does the torch work; the rest may be read from any.

    There is no `runner` while the kernels compile, nor for a model that only transformers' forward can run.
    """

    def __init__(self, model: PreTrainedModel, context: ComputeContext) -> None:
        self._model = model
        self._context = context
        self._path = FUSED if can_fuse(model) else PRODUCTS
        self.runner: FusedRunner | None = None
        self._checked = False
        self._mismatches: tuple[str, ...] = ()

    @property
    def compiling(self) -> bool:
        return not self._context.compiler.done.is_set()

    @property
    def description(self) -> str:
        """The path that a request starting now would take."""
        return self._path if self._context.compiler.kernels else PLAIN

    @property
    def notices(self) -> tuple[str, ...]:
        failure = self._context.compiler.failure
        return (failure,) if failure else self._mismatches

    def catch_up(self) -> None:
        """Switch the kernels on if they have just become ready. Call it between steps."""
        if self._context.compiler.kernels and not self._checked:
            self._checked = True
            self._switch_on()
            trim_heap()

    @torch.inference_mode()
    def _switch_on(self) -> None:
        model, context = self._model, self._context
        check = partial(products_agree, model, context.dtype)
        context.trusted = bool(self._attempt("The CPU kernels", check, PLAIN))
        if not context.trusted:
            return
        if self._path == FUSED:
            decoder = self._attempt("The fused layers", partial(fuse_decoder, model, context), PRODUCTS)
            self.runner = FusedRunner(model, decoder) if decoder else None
        for tower in [module for module in model.modules() if can_fuse_tower(module, model.config.model_type)]:
            self._attempt("The vision tower's fused layers", partial(fuse_encoder, tower, context), self._path)

    def _attempt(self, part: str, switch_on: Callable[[], T], otherwise: str) -> T | None:
        try:
            if outcome := switch_on():
                return outcome
        except Exception:  # A model may bear a known name and be built another way; its own forward still works.
            logger.exception("%s could not be tried on this model.", part)
        self._path = otherwise
        self._mismatches += (f"{part} did not reproduce this model's own results, so a slower path serves it.",)
        return None


def may_round(model: PreTrainedModel) -> bool:
    """float32 is chosen to be exact."""
    return model.dtype != torch.float32


def _quant(model: PreTrainedModel) -> Quant:
    if getattr(model, "is_loaded_in_4bit", False):
        return "4bit"
    return "8bit" if getattr(model, "is_loaded_in_8bit", False) else "none"


def converted(model: PreTrainedModel, *, in_8_bits: bool = False) -> ComputeContext:
    """Change a model that is wholly in the CPU's memory, before its first forward. Its `dtype` may become float32.

    `in_8_bits` also quantizes its linear layers, unless it is in float32.
    """
    # torch counts the host's cores, of which a container may have few.
    torch.set_num_threads(min(torch.get_num_threads(), cpu_cores()))
    fresh = ComputeContext(compiler(), native_bf16(), model.dtype, rounding=may_round(model), quant=_quant(model))
    context = next((layer.context for layer in model.modules() if isinstance(layer, Linear)), fresh)  # As of a twin.
    convert(model, context, in_8_bits=in_8_bits and context.rounding)
    return context


def speed_up(model: PreTrainedModel, *, in_8_bits: bool = False) -> FastPath:
    path = FastPath(model, converted(model, in_8_bits=in_8_bits))
    path.catch_up()
    return path
