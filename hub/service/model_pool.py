"""The models in memory: one load for all who ask, and the idlest leaves first."""

import copy
import logging
import threading
import time
from collections.abc import Generator, Hashable, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from functools import partial

from hub.backends.protocol import Backend, BackendHost, OpenBackend
from hub.backends.shared_weights import SharedWeights
from hub.core.errors import Busy, LenshubError, ModelError, OutOfMemory
from hub.core.events import Progress
from hub.core.generators import drain
from hub.core.units import format_bytes
from hub.engine.protocol import Runner
from hub.hf.claims import claimed
from hub.service.status import ModelSpec, ModelStatus, Task

HEARTBEAT_SECONDS = 0.2
CLOSE_SECONDS = 2.0

logger = logging.getLogger(__name__)


@dataclass(eq=False)
class PooledModel:
    """A model from the start of its load. `settled` is set once it has a backend or an error."""

    spec: ModelSpec
    progress: Progress = field(default_factory=lambda: Progress("load"))
    backend: Backend | None = None
    error: LenshubError | None = None
    settled: threading.Event = field(default_factory=threading.Event)
    users: int = 0
    last_used: float = field(default_factory=time.monotonic)
    reserved_bytes: int = 0
    shared: SharedWeights | None = None
    dismissed: bool = False
    holdings: ExitStack = field(default_factory=ExitStack)

    @property
    def idle(self) -> bool:
        return self.backend is not None and self.users == 0

    @property
    def memory_bytes(self) -> int:
        return self.backend.info.memory_bytes if self.backend else self.reserved_bytes

    def shares_with(self, other: "PooledModel") -> bool:
        return self.shared is not None and self.shared is other.shared

    @property
    def status(self) -> ModelStatus:
        if self.backend is not None:
            return ModelStatus(self.spec, "ready", info=self.backend.info, in_use=self.users > 0)
        if self.error is not None:
            return ModelStatus(self.spec, "failed", error=str(self.error))
        return ModelStatus(self.spec, "loading", progress=self.progress, in_use=True)


class ModelPool:
    """Thread-safe. The lock is never held while a model loads or closes, so every query answers at once."""

    def __init__(self, runner: Runner, openers: Mapping[Task, OpenBackend], budget_bytes: int) -> None:
        self._runner = runner
        self._openers = openers
        self._budget_bytes = budget_bytes
        self._models: dict[ModelSpec, PooledModel] = {}
        # Reentrant, because the garbage collector may close an abandoned answer on a thread that holds it.
        self._lock = threading.RLock()
        self._closed = False

    def statuses(self) -> list[ModelStatus]:
        with self._lock:
            return [model.status for model in self._models.values()]

    @contextmanager
    def hold(self, spec: ModelSpec) -> Iterator[Generator[Progress, None, Backend]]:
        """Keep a model in memory, loading it if need be. The generator waits for its backend.

        With a threaded runner the load carries on after its callers have left.
        """
        with self._lock:
            if self._closed:
                raise ModelError(f"{spec.name} has been closed.")
            model = self._models.get(spec)
            loading = None
            if model is None or model.error is not None:
                model = self._models[spec] = PooledModel(spec)
                loading = self._load(model)
            model.users += 1
        with self._using(model):
            if loading is not None and self._runner.threaded:
                threading.Thread(target=drain, args=(loading,), name="lenshub-load", daemon=True).start()
                loading = None
            with closing(_await_backend(model, loading)) as waiting:
                yield waiting

    @contextmanager
    def hold_if_ready(self, spec: ModelSpec) -> Iterator[Backend | None]:
        """Keep a model in memory if it is there already."""
        with self._lock:
            model = self._models.get(spec) or PooledModel(spec)
            model.users += 1
        with self._using(model):
            yield model.backend

    def unload(self, spec: ModelSpec) -> bool:
        """Give a model's memory back unless it is in use, or cancel its download. Says whether it is gone."""
        with self._lock:
            model = self._models.get(spec)
            if model is None:
                return True
            status = model.status
            if status.in_use and not (status.progress and status.progress.stage == "download"):
                return False
            del self._models[spec]
        _close(model)
        return True

    def unload_idlest(self) -> bool:
        with self._lock:
            idle = self._idle()
            if not idle:
                return False
            del self._models[idle[0].spec]
        _close(idle[0])
        return True

    def idle_bytes(self) -> int:
        with self._lock:
            models = self._models.values()
            return _bytes_of(models) - _bytes_of(model for model in models if not model.idle)

    def share(self, newcomer: PooledModel, key: Hashable) -> SharedWeights:
        with self._lock:
            held = (other.shared for other in self._models.values() if other.shared and other.shared.key == key)
            newcomer.shared = next(held, None) or SharedWeights(key)
            newcomer.reserved_bytes = newcomer.shared.nbytes  # Unloading the others would no longer free them.
            return newcomer.shared

    def make_room(self, newcomer: PooledModel, needed_bytes: int) -> None:
        """Unload idle models, least recently used first, until the newcomer fits the budget. Alone, it always does.

        Those that run on the same weights count as one model with it.
        """
        with self._lock:
            others = [other for other in self._models.values() if other is not newcomer]
            busy_bytes = _bytes_of(other for other in others if not (other.idle or other.shares_with(newcomer)))
            if busy_bytes and busy_bytes + needed_bytes > self._budget_bytes:
                raise Busy(
                    f"This model needs {format_bytes(needed_bytes)}, and models in use hold {format_bytes(busy_bytes)} "
                    f"of the {format_bytes(self._budget_bytes)} allowed. Try again when their answers have ended.",
                    retry_after=5,
                )
            newcomer.reserved_bytes, leaving = needed_bytes, []
            for other in self._idle():
                staying = [model for model in self._models.values() if not model.idle and model.shares_with(other)]
                frees_memory = _bytes_of([*staying, other]) > _bytes_of(staying)
                if frees_memory and _bytes_of(self._models.values()) > self._budget_bytes:
                    leaving.append(self._models.pop(other.spec))
        for other in leaving:
            _close(other)

    def close(self) -> None:
        """Cancel downloads and close every model, in use or not."""
        with self._lock:
            self._closed = True
            models, self._models = list(self._models.values()), {}
        for model in models:
            _close(model)
        for model in models:
            model.settled.wait(CLOSE_SECONDS)

    def _idle(self) -> list[PooledModel]:
        """Least recently used first."""
        return sorted((other for other in self._models.values() if other.idle), key=lambda other: other.last_used)

    @contextmanager
    def _using(self, model: PooledModel) -> Iterator[None]:
        try:
            yield
        finally:
            with self._lock:
                model.users -= 1
                model.last_used = time.monotonic()

    def _load(self, model: PooledModel) -> Generator[Progress, None, None]:
        """Settle the model, however its load ends."""
        spec = model.spec
        error: LenshubError = ModelError(f"Loading {spec.name} was cancelled.")
        make_room, share = partial(self.make_room, model), partial(self.share, model)
        host = BackendHost(make_room, self.idle_bytes, self.unload_idlest, self._runner, share)
        try:
            with closing(self._openers[spec.task](spec.name, spec.options, host)) as opening:
                while not model.dismissed:
                    model.progress = next(opening)
                    yield model.progress
        except StopIteration as opened:
            if not spec.options.is_remote:
                for name in filter(None, (spec.name, opened.value.info.base_model)):
                    model.holdings.enter_context(claimed(name))
            model.holdings.callback(opened.value.close)
            model.backend = opened.value
        except LenshubError as expected:
            error = expected
        except MemoryError:
            error = OutOfMemory(f"Memory ran out while loading {spec.name}. Try --quant 4bit or a smaller model.")
        except Exception as bug:
            logger.exception("Loading %s failed", spec.name)
            error = ModelError(f"Loading {spec.name} failed unexpectedly: {bug!r}. The log has the details.")
        finally:
            if model.backend is None:
                # A copy has no traceback, whose frames would keep half a model's weights alive.
                model.error, model.reserved_bytes, model.shared = copy.copy(error), 0, None
            elif model.dismissed:
                _close(model)
            model.settled.set()


def _await_backend(model: PooledModel, loading: Iterator[Progress] | None) -> Generator[Progress, None, Backend]:
    if loading is not None:
        yield from loading
    while not model.settled.is_set():
        yield model.progress
        model.settled.wait(HEARTBEAT_SECONDS)
    if model.backend is None:
        raise copy.copy(model.error) or ModelError(f"{model.spec.name} has been unloaded.")
    return model.backend


def _bytes_of(models: Iterable[PooledModel]) -> int:
    """What they take together. Weights that several of them run on count once."""
    held = [(model.memory_bytes, model.shared) for model in models if model.memory_bytes]
    own = sum(max(0, size - shared.nbytes) if shared else size for size, shared in held)
    return own + sum(shared.nbytes for shared in {shared for _, shared in held} if shared)


def _close(model: PooledModel) -> None:
    model.dismissed, model.backend, model.shared = True, None, None
    model.holdings.close()
