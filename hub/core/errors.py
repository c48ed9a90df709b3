"""Failures that a user can act on.

Each message is one or two sentences that name the cause and the next step, so a front end shows it
as it is. Any other exception is a bug.
"""


class LenshubError(Exception):
    """The base of every expected failure."""


class InvalidRequest(LenshubError):
    """A value is out of range, or asks for something that the model cannot do."""


class MediaError(InvalidRequest):
    """An attachment cannot be read."""

    @classmethod
    def damaged(cls, name: str) -> "MediaError":
        return cls(f"{name} is cut off or damaged, and cannot be decoded. Save or download it again.")


class TooLarge(InvalidRequest):
    """An input is past a stated limit on its size."""


class PromptTooLong(InvalidRequest):
    """The prompt does not fit the model's context. `tokens` is its length, if it was counted to the end."""

    def __init__(self, message: str, tokens: int | None = None) -> None:
        super().__init__(message)
        self.tokens = tokens


class ModelError(LenshubError):
    """A model cannot be fetched, loaded or run."""


class ModelNotFound(ModelError):
    """No model goes by that name."""


class OutOfMemory(ModelError):
    """A model or a request needs more memory than there is."""


class StorageError(LenshubError):
    """Saved chats cannot be read or written."""


class Forbidden(LenshubError):
    """The caller may not do this."""


class Busy(LenshubError):
    """There is no room for the request now; it may succeed after `retry_after` seconds."""

    def __init__(self, message: str, retry_after: float = 1.0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class NoGpuTime(Busy):
    """The caller has too little of a borrowed GPU's time for this. That does not pass in a minute, so no job waits."""


class ShuttingDown(Busy):
    """The process is ending."""

    def __init__(self, message: str = "The server is shutting down. Try again when it is back.") -> None:
        super().__init__(message, retry_after=10)


class PluginError(LenshubError):
    """An installed plugin is broken."""
