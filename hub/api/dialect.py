"""All that the transport knows of one way to ask for an answer."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic

from hub.api.attachments import Read
from hub.api.failures import Failure
from hub.api.replies import Reply
from hub.api.shapes import AnyBody
from hub.core.openai_json import Json
from hub.core.request import Request


@dataclass(frozen=True)
class ApiDialect(Generic[AnyBody]):
    """A dialect is a translation each way, and its own manners.

    Attributes:
        to_request: The request that a body asks for. It gives each attachment to its second argument.
        reply: Starts the answer to a body, from the model of this name.
        error: The body of a failure.
        model_card: Describes the model of this name, which has been served since this Unix time.
        model_list: The list of those cards.
        key_header: A header that holds the bare key. `Authorization: Bearer` does in every dialect.
    """

    body: type[AnyBody]
    to_request: Callable[[AnyBody, Read], Request]
    reply: Callable[[AnyBody, str], Reply]
    error: Callable[[Failure], Json]
    model_card: Callable[[str, int], Json]
    model_list: Callable[[list[Json]], Json]
    key_header: str = ""
