"""The one call that runs a model."""

from abc import ABC, abstractmethod
from collections.abc import Iterable

from torch import Tensor

from hub.engine.batch import Batch, Chunk


class ModelRunner(ABC):
    """Runs one model.

    Attributes:
        checks_drafts: Tokens get the same logits in one chunk as one by one, and can be taken back.
        row_cost: What one more row adds to a step, as a share of the step.
    """

    checks_drafts: bool
    row_cost: float

    def forward(self, batch: Batch) -> list[Tensor | Exception]:
        """Append each chunk to its cache. Returns its logits, `[chunk.logits, vocabulary]`, on the model's device.

        A chunk gets the logits that it would get alone. One that fails gets its exception instead, and its cache is
        spoilt; the others are not affected.
        """
        outcomes: dict[Chunk, Tensor | Exception] = {}
        for group in self.groups(batch):
            outcomes.update(zip(group, self._isolated(group), strict=True))
        return [outcomes[chunk] for chunk in batch]

    @abstractmethod
    def groups(self, batch: Batch) -> Iterable[Batch]:
        """The chunks, parted into those that can share a pass over the weights."""

    @abstractmethod
    def compute(self, group: Batch) -> list[Tensor]:
        """One pass. If that of several chunks raises, it leaves their caches as they were."""

    def _isolated(self, group: Batch) -> list[Tensor | Exception]:
        try:
            return list(self.compute(group))
        except Exception as error:  # noqa: BLE001 - it is returned, or met again by the chunk that caused it
            if len(group) == 1:
                return [error]
        # Outside the handler, whose traceback would keep the failed pass's memory.
        return [self._isolated([chunk])[0] for chunk in group]
