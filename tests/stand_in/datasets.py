"""The stand-in's datasets, which only their own account can reach: creating, reading and committing."""

import base64
import hashlib
import json
from dataclasses import dataclass, field
from urllib.parse import parse_qs

from tests.stand_in.wire import Refusal, Reply, as_json, paged

REPO = r"(?P<name>[^/]+/[^/]+)"


@dataclass
class Dataset:
    """`history` has the files of each commit. `before_commit` is called once, as the next commit arrives."""

    private: bool = True
    history: list[dict[str, bytes]] = field(default_factory=lambda: [{".gitattributes": b""}])
    before_commit: object = None

    @property
    def files(self):
        return self.history[-1]

    @property
    def sha(self):
        return f"{len(self.history) - 1:040x}"

    def at(self, revision):
        return self.files if revision == "main" else self.history[int(revision, 16)]


class Datasets:
    """`accounts` is by token."""

    def __init__(self, accounts):
        self.accounts = accounts
        self.repos = {}

    def routes_for(self, call):
        """One address creates repositories of every type."""
        if call.path == "/api/repos/create" and call.json().get("type") == "dataset":
            return [("POST", call.path, self._create)]
        dataset = rf"/api/datasets/{REPO}"
        return [
            ("GET", rf"{dataset}(?:/revision/\w+)?", self._info),
            ("GET", rf"{dataset}/tree/(?P<revision>\w+)", self._tree),
            ("POST", rf"{dataset}/paths-info/(?P<revision>\w+)", self._paths),
            ("POST", rf"{dataset}/preupload/main", self._preupload),
            ("POST", rf"{dataset}/commit/main", self._commit),
            ("GET|HEAD", rf"/datasets/{REPO}/resolve/(?P<revision>\w+)/(?P<file>.+)", self._file),
        ]

    def _create(self, call):
        asked = call.json()
        name = f"{asked['organization']}/{asked['name']}"
        self._authorize(call, name)
        status = 409 if name in self.repos else 200
        self.repos.setdefault(name, Dataset(private=asked.get("visibility") == "private"))
        return as_json({"url": f"{call.origin}/datasets/{name}"}, status)

    def _info(self, call, name):
        dataset = self._find(call, name)
        return as_json({"id": name, "sha": dataset.sha, "private": dataset.private})

    def _tree(self, call, name, revision):
        files = self._find(call, name).at(revision)
        folders = {path.partition("/")[0] for path in files if "/" in path}
        listed = [{"type": "directory", "path": folder, "oid": "0"} for folder in sorted(folders)]
        return paged(call, listed + [_described(path, files[path]) for path in files if "/" not in path])

    def _paths(self, call, name, revision):
        files = self._find(call, name).at(revision)
        asked = parse_qs(call.body.decode())["paths"]
        return as_json([_described(path, files[path]) for path in asked if path in files])

    def _preupload(self, call, name):
        self._find(call, name)
        mode = {"uploadMode": "regular", "shouldIgnore": False}
        return as_json({"files": [{"path": file["path"], **mode} for file in call.json()["files"]]})

    def _commit(self, call, name):
        dataset = self._find(call, name)
        hook, dataset.before_commit = dataset.before_commit, None
        if hook:
            hook()
        files = dict(dataset.files)
        for line in map(json.loads, call.body.splitlines()):
            value = line["value"]
            if line["key"] == "header" and value.get("parentCommit", dataset.sha) != dataset.sha:
                raise Refusal(412, message="A commit has happened since. Please refresh and try again.")
            if line["key"] == "file":
                files[value["path"]] = base64.b64decode(value["content"])
            if line["key"] == "deletedFile" and files.pop(value["path"], None) is None:
                raise Refusal(404, "EntryNotFound")
        dataset.history.append(files)
        return as_json({"commitUrl": f"{call.origin}/datasets/{name}/commit/{dataset.sha}", "commitOid": dataset.sha})

    def _file(self, call, name, revision, file):
        dataset = self._find(call, name)
        if (content := dataset.at(revision).get(file)) is None:
            raise Refusal(404, "EntryNotFound")
        commit = dataset.sha if revision == "main" else revision
        return Reply(content, headers={"X-Repo-Commit": commit, "ETag": f'"{_described(file, content)["oid"]}"'})

    def _find(self, call, name):
        self._authorize(call, name)
        if name not in self.repos:
            raise Refusal(404, "RepoNotFound")
        return self.repos[name]

    def _authorize(self, call, name):
        if call.token not in self.accounts:
            raise Refusal(401, message="Invalid credentials in Authorization header")
        if name.partition("/")[0] != self.accounts[call.token].name:
            raise Refusal(403, message="You don't have the rights to write under this namespace")


def _described(path, content):
    return {"type": "file", "path": path, "size": len(content), "oid": hashlib.sha1(content).hexdigest()}
