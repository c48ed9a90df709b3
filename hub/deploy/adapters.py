"""Uploads the local adapters of a Space to private repositories, where the Space can reach them."""

import json
import re
from collections.abc import Callable, Sequence

from huggingface_hub import CommitOperation, CommitOperationAdd, CommitOperationDelete, HfApi, ModelCardData, constants
from huggingface_hub.errors import RepositoryNotFoundError

from hub.core.errors import InvalidRequest
from hub.core.options import Quant
from hub.deploy.lineup import line_up
from hub.deploy.presets import Hardware
from hub.deploy.push import refusals
from hub.hf import ModelRef, parse_model
from hub.hf.adapters import BASE_FIELD, Adapter, find_adapter
from hub.hf.selection import ADAPTER_CONFIG, MODEL_CARD, Snapshot, weight_files
from hub.models.adapters.files import is_part_of_adapter

TAG = "lenshub-space"
"""On the card of each repository that we made, and so may replace."""
_NAME_LENGTH = 96


def upload_adapters(
    names: Sequence[str], space: str, hardware: Hardware, quant: Quant, tell: Callable[[str], None]
) -> tuple[str, ...]:
    """The names, with each local adapter's replaced by its name on the Hub. All checks come before any upload."""
    line_up(names, hardware, quant, local_adapters=True)
    refs = dict.fromkeys(map(parse_model, names))
    adapters = [adapter for ref in refs if ref.is_local and (adapter := find_adapter(ref))]
    repos = _repositories(adapters, space)
    held = [_files_in(repo) for repo in repos]
    if not adapters:
        tell("No model is a local adapter, so there is none to upload.")
    uploaded = {}
    for adapter, repo, files in zip(adapters, repos, held, strict=True):
        tell(f"Uploading {adapter.ref} to the private repository {repo}")
        uploaded[adapter.ref] = str(_upload(adapter, repo, files))
    return tuple(uploaded.get(parse_model(name), name) for name in names)


def _repositories(adapters: list[Adapter], space: str) -> list[str]:
    """Named after the Space and the folder. Two runs may each have a `checkpoint-500`."""
    owner, _, name = space.partition("/")
    repos: list[str] = []
    for number, adapter in enumerate(adapters, 1):
        words = re.findall(r"[A-Za-z0-9]+", adapter.folder.resolve().name) or ["adapter"]
        repo = f"{owner}/" + "-".join([name, *words])[: _NAME_LENGTH - 4].rstrip("-.")
        repos.append(f"{repo}-{number}" if repo in repos else repo)
    return repos


def _files_in(repo: str) -> set[str] | None:
    """`None` if it does not exist. One that would publish the adapter, or lose other work, is refused."""
    with refusals(repo):
        try:
            existing = HfApi().model_info(repo)
        except RepositoryNotFoundError:
            return None
    files = {file.rfilename for file in existing.siblings or ()} - {".gitattributes"}
    if not existing.private or (files and TAG not in (existing.tags or ())):
        kind = "a repository that lenshub did not make" if existing.private else "a public repository"
        raise InvalidRequest(f"The name {repo} is taken by {kind}. Rename the adapter's folder, or the Space.")
    return files


def _upload(adapter: Adapter, repo: str, held: set[str] | None) -> ModelRef:
    """A tag names each upload, so that a new one changes the Space's files, and no cache can serve the old."""
    own, base = Snapshot.of_folder(adapter.ref, adapter.folder), adapter.base
    revision = None if base.revision == constants.DEFAULT_REVISION else base.revision
    card = ModelCardData(base_model=base.repo, library_name="peft", tags=["lora", TAG])
    files: dict[str, bytes | str] = {
        **{file: str(own.folder / file) for file in (*filter(is_part_of_adapter, own.sizes), *weight_files(own))},
        ADAPTER_CONFIG: json.dumps(adapter.config | {BASE_FIELD: base.repo, "revision": revision}, indent=2).encode(),
        MODEL_CARD: f"---\n{card.to_yaml()}\n---\n\nA LoRA adapter, uploaded by `lenshub space push`.\n".encode(),
    }
    operations: list[CommitOperation] = [
        *(CommitOperationDelete(file) for file in held or () if file not in files),
        *(CommitOperationAdd(file, content) for file, content in files.items()),
    ]
    api = HfApi()
    with refusals(repo):
        if held is None:
            api.create_repo(repo, private=True)
        commit = api.create_commit(repo, operations, commit_message="Upload the adapter with lenshub").oid
        api.create_tag(repo, tag=(tag := f"v-{commit[:7]}"), revision=commit, exist_ok=True)
    return ModelRef(repo, tag)
