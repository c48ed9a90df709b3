"""Creates or updates a Space on the Hub, and follows its build."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

from huggingface_hub import (
    CommitOperation,
    CommitOperationAdd,
    CommitOperationDelete,
    HfApi,
    SpaceHardware,
    constants,
    get_token,
)
from huggingface_hub.errors import HfHubHTTPError, HFValidationError, RepositoryNotFoundError
from huggingface_hub.utils import validate_repo_id

from hub.core.errors import Forbidden, InvalidRequest, LenshubError
from hub.deploy.export import OUR_FOLDERS, SIGNATURE, Space
from hub.hf.failures import LOG_IN, explained

POLL_SECONDS = 3.0
_STALE_POLLS = 10  # For so long after a commit, the Hub may still report how the last build ended.
_BUILD_SECONDS = 3600
_LOG_LINES = 60
_UNDER_WAY = ("BUILDING", "RUNNING_BUILDING", "APP_STARTING", "RUNNING_APP_STARTING")
_NEW_SPACE_FILES = frozenset({".gitattributes", "README.md"})
_SECRET_ENDINGS = ("TOKEN", "KEY", "AUTH", "SECRET", "PASSWORD")


class BuildFailed(LenshubError):
    """The Space did not start. `log` is the end of the log that says why."""

    def __init__(self, message: str, log: str = "") -> None:
        super().__init__(message)
        self.log = log


@dataclass(frozen=True)
class Target:
    """Where a push goes. `files` is `None` if the Space does not exist yet."""

    repo: str
    files: frozenset[str] | None = None
    flavor: str | None = None

    @property
    def url(self) -> str:
        return f"{constants.ENDPOINT}/spaces/{self.repo}"


def find_target(name: str) -> Target:
    """Checks the login and the name, changing nothing. A name without an owner is the user's own."""
    try:
        validate_repo_id(name)
    except HFValidationError as error:
        raise InvalidRequest(f"{name!r} cannot name a Space. Give name or owner/name, without blanks.") from error
    if get_token() is None:
        raise Forbidden(f"You are not logged in to Hugging Face. With a token that may write, {LOG_IN}.")
    api = HfApi()
    with refusals(name):
        user = api.whoami()["name"]
        repo = name if "/" in name else f"{user}/{name}"
        try:
            existing = api.space_info(repo)
        except RepositoryNotFoundError:
            return Target(repo)
    files = frozenset(file.rfilename for file in existing.siblings or ())
    if SIGNATURE not in files and files - _NEW_SPACE_FILES:
        raise InvalidRequest(f"The name {repo} is taken by a Space that lenshub did not make. Choose another name.")
    runtime = existing.runtime
    return Target(repo, files, (runtime.requested_hardware or runtime.hardware) if runtime else None)


def check_variables(variables: Mapping[str, str]) -> None:
    token = get_token()
    for name, value in variables.items():
        if name.upper().endswith(_SECRET_ENDINGS) or (token and token in value):
            raise InvalidRequest(f"Anyone can read a Space's variables. Give {name} with --secret instead.")


def push(
    space: Space, target: Target, *, private: bool, variables: Mapping[str, str], secrets: Mapping[str, str]
) -> None:
    """The secrets go before the code, so that a Space with a login never starts without it."""
    api, repo, flavor = HfApi(), target.repo, SpaceHardware(space.hardware.flavor)
    stale = [file for file in target.files or () if file.partition("/")[0] in OUR_FOLDERS and file not in space.files]
    with refusals(repo, space.hardware.flavor):
        if target.files is None:
            api.create_repo(repo, repo_type="space", space_sdk="gradio", space_hardware=flavor, private=private)
        else:
            if private:
                api.update_repo_settings(repo, repo_type="space", private=True)
            if target.flavor != flavor:
                api.request_space_hardware(repo, flavor)
        for name, value in secrets.items():
            api.add_space_secret(repo, name, value)
        for name, value in variables.items():
            api.add_space_variable(repo, name, value)
        operations: list[CommitOperation] = [
            *(CommitOperationDelete(file) for file in stale),
            *(CommitOperationAdd(file, content) for file, content in space.files.items()),
        ]
        api.create_commit(repo, operations, repo_type="space", commit_message="Update the Space with lenshub")


def follow_build(target: Target) -> Iterator[str]:
    """Yields each stage of the build, and ends when the Space runs."""
    api, deadline = HfApi(), time.monotonic() + _BUILD_SECONDS
    shown, polls = None, 0
    with refusals(target.repo):
        while True:
            stage, polls = str(api.get_space_runtime(target.repo).stage), polls + 1
            if stage not in _UNDER_WAY and (shown or polls > _STALE_POLLS):
                break
            if stage in _UNDER_WAY and stage != shown:
                yield (shown := stage)
            if time.monotonic() > deadline:
                raise BuildFailed(f"The Space is still building after an hour. Follow it at {target.url}.")
            time.sleep(POLL_SECONDS)
        if stage in ("BUILD_ERROR", "RUNTIME_ERROR"):
            lines = deque(api.fetch_space_logs(target.repo, build=stage == "BUILD_ERROR"), maxlen=_LOG_LINES)
            what = "build" if stage == "BUILD_ERROR" else "start"
            log = "\n".join(line.rstrip("\n") for line in lines)
            raise BuildFailed(f"The Space failed to {what}. Its whole log is at {target.url}.", log)
    if stage != "RUNNING":
        raise BuildFailed(f"The Space has its files, but its state is {stage}. Restart it at {target.url}.")


@contextmanager
def refusals(repo: str, flavor: str = "") -> Iterator[None]:
    with explained(repo):
        try:
            yield
        except HfHubHTTPError as error:
            match error.response.status_code:
                case 402:
                    free = "Delete another Space" if flavor == SpaceHardware.ZERO_A10G else "Use --hardware zerogpu"
                    raise Forbidden(
                        f"Your Hugging Face plan does not cover this Space on {flavor}. {free}, or upgrade the plan."
                    ) from error
                case 403:
                    raise Forbidden(
                        f"Your token may not write to {repo}. Choose a name under your own account, "
                        "or log in with a token that may write."
                    ) from error
                case 409:
                    raise InvalidRequest(f"The name {repo} is taken. Choose another name.") from error
                case 400:
                    raise InvalidRequest(f"The Hub rejected {repo}: {error.server_message or error}") from error
            raise
        except ValueError as error:  # How the client reports a card that the Hub finds invalid.
            raise InvalidRequest(f"The Hub rejected {repo}: {' '.join(str(error).split())}") from error
