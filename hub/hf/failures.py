"""One sentence for each way that the Hub or the disk can let a request down."""

from __future__ import annotations

import errno
from collections.abc import Iterator
from contextlib import contextmanager

import httpx2
from huggingface_hub import constants, errors
from huggingface_hub.utils import parse_ratelimit_headers

from hub.core.errors import Busy, LenshubError, ModelError, ModelNotFound

LOG_IN = "set HF_TOKEN or run `hf auth login`"


class Unreachable(ModelError):
    """The Hub did not answer, or did not send what it says it has."""


class Unchecked(ModelError):
    """A model is whole on this disk, and the Hub could not say whether it is the latest."""


class Gated(ModelError):
    """The repository's files are for those who accepted its terms."""


@contextmanager
def explained(subject: str, *, known: bool = False) -> Iterator[None]:
    """Turns what the Hub's client raises about `subject`, usually a model's name, into our errors.

    Once the Hub has `known` the name, a bare 404 is no misspelling.
    """
    try:
        yield
    except (OSError, httpx2.HTTPError, errors.XetDownloadError) as error:
        raise _explain(error, subject, known) from error


def _explain(error: BaseException, subject: str, known: bool) -> LenshubError:
    if isinstance(error, errors.LocalEntryNotFoundError) and error.__cause__:
        return _explain(error.__cause__, subject, known)
    if isinstance(error, errors.HfHubHTTPError):
        return _explain_answer(error, subject, known)
    if isinstance(error, errors.OfflineModeIsEnabled):
        return Unreachable(f"HF_HUB_OFFLINE is set, and {subject} needs the Hub. Unset it and try again.")
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return ModelError(
            f"The disk filled up while {subject} was downloading. Free some space, or set HF_HOME to a larger disk."
        )
    if isinstance(error, OSError) and error.filename:
        return ModelError(f"The Hub cache cannot be written ({error.strerror}). Set HF_HOME to a folder that can.")
    if isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError | errors.FileMetadataError):
        return Unreachable(f"The Hub cannot be reached for {subject}. Check your connection or proxy and try again.")
    return Unreachable(f"The connection to the Hub was lost ({subject}). Try again: finished files are kept.")


def _explain_answer(error: errors.HfHubHTTPError, subject: str, known: bool) -> LenshubError:
    status = error.response.status_code
    if isinstance(error, errors.GatedRepoError):
        page = f"{constants.ENDPOINT}/{subject.partition(':')[0].partition('@')[0]}"
        return Gated(f"{subject} is gated. Accept its terms at {page}, then {LOG_IN} as that account.")
    if isinstance(error, errors.RevisionNotFoundError):
        return ModelNotFound(f"{subject} names a revision that does not exist. Check it, or leave it out.")
    if isinstance(error, errors.RepositoryNotFoundError) or (status == 404 and not known):
        return ModelNotFound(f"{subject} was not found on the Hub. Check the spelling; if it is private, {LOG_IN}.")
    if status == 404:
        return Unreachable(
            f"The Hub knows {subject}, but did not send all its files. A mirror may be behind: "
            "try again later, or name an earlier commit as owner/name@commit."
        )
    if status == 429:
        limit = parse_ratelimit_headers(error.response.headers)
        wait = limit.reset_in_seconds if limit else 60
        return Busy(f"The Hub is limiting your requests. Try again in {wait} seconds; a login raises the limit.", wait)
    if status == 401:
        return ModelError(f"The Hub did not accept your token. Make a new one, then {LOG_IN}.")
    if status >= 500:
        return Unreachable(f"The Hub failed with error {status} for {subject}. Try again in a few minutes.")
    return ModelError(f"The Hub refused {subject} with error {status}. Check that your token and network may reach it.")
