"""When the dataset is brought up to date, and what the owner is told of how that goes."""

import logging
import threading
from collections.abc import Callable, Iterable
from http import HTTPStatus
from pathlib import Path

from httpx2 import HTTPError
from huggingface_hub import CommitScheduler, HfApi, get_token
from huggingface_hub.errors import HfHubHTTPError, XetDownloadError

from hub.chats.feedback.dataset import FeedbackDataset
from hub.chats.feedback.store import FeedbackStore
from hub.core.errors import StorageError

EVERY_MINUTES = 5
"""What the Hub asks of apps, so that a repository's history stays short."""
_COMMITS_A_TURN = 10
_FAILURES = (StorageError, HTTPError, OSError, ValueError, RuntimeError, XetDownloadError)
"""A bad name is a `ValueError`, and a failed upload a `RuntimeError`."""
_TOKEN_ADVICE = "Set HF_TOKEN, on a Space as a secret, to a token that may write to it."

logger = logging.getLogger(__name__)


class _DatasetScheduler(CommitScheduler):
    """By default it would only ever add files, and what a visitor takes back must leave the dataset."""

    def __init__(self, api: HfApi, name: str, folder: Path, push: Callable[[], None]) -> None:
        self._push = push
        super().__init__(
            repo_id=name, repo_type="dataset", private=True, folder_path=folder, every=EVERY_MINUTES, hf_api=api
        )

    def push_to_hub(self) -> None:
        self._push()


class Backup:
    """Thread-safe. The app never waits for the Hub or fails with it: what is not sent stays in the store until it is.

    Attributes:
        problem: Why the last attempt failed, if it did.
    """

    def __init__(self, name: str, store: FeedbackStore, folder: Path) -> None:
        self.name = name
        self.problem = ""
        self._api = HfApi()
        self._dataset = FeedbackDataset(self._api, name, store)
        self._folder = folder
        self._scheduler: CommitScheduler | None = None
        self._lock, self._pushing = threading.Lock(), threading.Lock()
        self._started, self._closed = threading.Event(), threading.Event()

    @property
    def unreadable(self) -> int:
        return self._dataset.unreadable

    def start(self) -> None:
        def connect() -> None:
            while not (self._connected() or self._closed.wait(60 * EVERY_MINUTES)):
                pass

        self._started.set()
        threading.Thread(target=connect, name="lenshub-feedback", daemon=True).start()

    def flush(self) -> None:
        """Bring the two up to date now, and wait for that."""
        if self._connected():
            self._push()

    def close(self) -> None:
        if self._started.is_set():
            self.flush()
        with self._lock:
            self._closed.set()
            if self._scheduler:
                self._scheduler.stop()

    def fetch(self, paths: Iterable[str]) -> None:
        try:
            self._dataset.fetch(paths)
        except _FAILURES as error:
            raise StorageError(f"Pictures could not be fetched from {self.name}. {_reason(error)}") from error

    def _connected(self) -> bool:
        """Making a scheduler creates the dataset, which takes a token and the Hub."""
        with self._lock:
            if self._closed.is_set():
                return False
            if self._scheduler is None:
                try:
                    if get_token() is None:
                        raise StorageError(_TOKEN_ADVICE)
                    self._scheduler = _DatasetScheduler(self._api, self.name, self._folder, self._push)
                except _FAILURES as error:
                    self._report(error)
            return self._scheduler is not None

    def _push(self) -> None:
        with self._pushing:
            for _ in range(_COMMITS_A_TURN):
                try:
                    if not self._dataset.sync():
                        self.problem = ""
                        return
                except _FAILURES as error:
                    if _status(error) != HTTPStatus.PRECONDITION_FAILED:  # That is another run's commit, coming first.
                        self._report(error)
                        return

    def _report(self, error: Exception) -> None:
        problem = f"Feedback is not reaching the dataset {self.name}, and waits on this disk. {_reason(error)}"
        if problem != self.problem:
            logger.warning("%s", problem)
        self.problem = problem


def _status(error: Exception) -> int | None:
    return error.response.status_code if isinstance(error, HfHubHTTPError) else None


def _reason(error: Exception) -> str:
    if _status(error) in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
        return f"The Hub refused the token. {_TOKEN_ADVICE}"
    if isinstance(error, HfHubHTTPError):
        return f"The Hub answered {_status(error)}: {error.server_message or error.response.reason_phrase}"
    return f"The Hub cannot be reached: {error}" if isinstance(error, HTTPError) else str(error)
