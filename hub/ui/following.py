"""An answer as a page follows it: drawn again now and then, until it ends or is stopped."""

import logging
from collections.abc import Callable, Generator
from contextlib import closing

from hub.core.errors import LenshubError
from hub.core.events import Events, Finished, Progress
from hub.core.pacing import Pace

logger = logging.getLogger(__name__)

# gradio spends milliseconds on an update, and on two cores the kernels wait for all of them.
REDRAW_SECONDS = 0.1
RENDERED_CHARACTERS_PER_SECOND = 20_000


def follow(events: Events, stopped: Callable[[], bool] = lambda: False) -> Generator[Progress | None, None, None]:
    """Read the stream of `Service.chat`, and yield whenever its node should be drawn again, and once after the end.

    The value is what is being waited for, if anything.
    A failure is not raised, since the node holds it. Closing this, or `stopped()` turning true, cancels the work.
    """
    pace = Pace(REDRAW_SECONDS, RENDERED_CHARACTERS_PER_SECOND)
    try:
        with closing(events):
            for event in events:
                if stopped():
                    break
                if pace.due(event) and not isinstance(event, Finished):
                    yield event if isinstance(event, Progress) else None
    except LenshubError as error:
        logger.debug("An answer was refused: %s", error)
    except Exception:
        logger.exception("An answer failed")
    yield None
