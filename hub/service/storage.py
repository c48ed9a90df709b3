"""What all that is stored for a caller shares: whose it is, and what they are told when the disk fails."""

import hashlib
import logging
from collections.abc import Iterator
from contextlib import contextmanager

from hub.core.errors import StorageError
from hub.service.access import OWNER, Caller

logger = logging.getLogger(__name__)


def author_of(caller: Caller) -> str:
    """The owner is the same in any browser. A browser's id is a secret, so only its digest is stored."""
    return hashlib.sha256((OWNER.id if caller.owner and not caller.user else caller.id).encode()).hexdigest()


@contextmanager
def explained(caller: Caller, what: str) -> Iterator[None]:
    """Only the owner is told where the file is."""
    try:
        yield
    except StorageError as error:
        logger.warning("%s", error)
        raise StorageError(f"{what} {error if caller.owner else 'Tell the owner.'}") from error
