"""The pace at which a page is told of a growing answer."""

import logging
import time
from collections.abc import Callable, Generator
from contextlib import closing

from hub.core.errors import LenshubError
from hub.core.events import Events, Finished, Progress, ReasoningDelta, TextDelta

logger = logging.getLogger(__name__)

# gradio spends milliseconds on an update, and on two cores the kernels wait for all of them.
UPDATES_PER_SECOND = 10
# Each update renders the whole answer again, on a core that the model wants, so long answers update less often.
RENDERED_CHARACTERS_PER_SECOND = 20_000


def follow(events: Events, stopped: Callable[[], bool] = lambda: False) -> Generator[Progress | None, None, None]:
    """Read the stream of `Conversation.answer`, and yield whenever its node should be drawn again.

    That is about `UPDATES_PER_SECOND` times a second, and once after the end.
    The value is what is being waited for, if anything.
    A failure is not raised, since the node holds it. Closing this, or `stopped()` turning true, cancels the work.
    """
    try:
        with closing(events):
            yield from _paced(events, stopped)
    except LenshubError as error:
        logger.debug("An answer was refused: %s", error)
    except Exception:
        logger.exception("An answer failed")
    yield None


def _paced(events: Events, stopped: Callable[[], bool]) -> Generator[Progress | None, None, None]:
    due, length = 0.0, 0
    seen: set[object] = {Finished}
    for event in events:
        if stopped():
            return
        if isinstance(event, TextDelta | ReasoningDelta):
            length += len(event.text)
        # The first event of a kind is shown at once: the next may be seconds away.
        kind = event.stage if isinstance(event, Progress) else type(event)
        if kind not in seen or time.monotonic() >= due:
            seen.add(kind)
            yield event if isinstance(event, Progress) else None
            due = time.monotonic() + max(1 / UPDATES_PER_SECOND, length / RENDERED_CHARACTERS_PER_SECOND)
