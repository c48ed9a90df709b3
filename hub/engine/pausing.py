"""Long work in a library's own code, paused so that other requests get their turns."""

import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from typing import Any, Generic, TypeVar

import torch
from greenlet import greenlet
from torch import nn
from torch.overrides import TorchFunctionMode

T = TypeVar("T")


class PausableCall(Generic[T]):
    """A call into a model that stops between two layers. The forward runs unchanged, on a stack of its own.

    Only the thread that began it may go on with it. Dropping it ends the call, and frees what that holds.
    """

    def __init__(self, work: Callable[[], T], layers: Iterable[nn.Module]) -> None:
        self._stack = greenlet(work)
        self._layers = tuple(layers)

    @property
    def over(self) -> bool:
        """It has returned or raised."""
        return self._stack.dead

    def advance(self, seconds: float) -> T | None:
        """Work until the first end of a layer after `seconds`. Returns the call's result once there is one."""
        caller, deadline = self._stack.parent, time.perf_counter() + seconds

        def pause(*_: object) -> None:
            if time.perf_counter() >= deadline:
                caller.switch(None)

        with ExitStack() as hooks:
            for layer in self._layers:
                hooks.enter_context(layer.register_forward_hook(pause))
            return self._stack.switch()


class BetweenOperations(TorchFunctionMode):
    """While it is entered, `give_way` is called before each torch operation, and may run other models."""

    def __init__(self, give_way: Callable[[], None]) -> None:
        super().__init__()
        self._give_way = give_way

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        # transformers changes the default type while it builds a model, and other models count on it.
        if torch.get_default_dtype() == torch.float32:
            self._give_way()
        return func(*args, **kwargs or {})


def layers_within(module: nn.Module) -> list[nn.Module]:
    """The members of its lists of modules."""
    return [layer for inner in module.modules() if isinstance(inner, nn.ModuleList) for layer in inner]
