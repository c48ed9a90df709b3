"""The stand-in's model repositories: search, listings and files."""

import hashlib
import threading
from dataclasses import dataclass, field

from tests.stand_in.wire import Refusal, Reply, as_json, paged

PATIENCE_SECONDS = 120
REPO = r"(?P<name>[^/]+/[^/]+)"


@dataclass
class Repo:
    """`readers` are the tokens that may fetch its files, if it is gated."""

    facts: dict
    readers: set[str] | None = None
    refs: dict[str, str] = field(default_factory=dict)
    commits: dict[str, dict[str, bytes]] = field(default_factory=dict)


class Stall:
    """Sends half of a file and waits. Then it sends the rest, or drops the connection."""

    def __init__(self):
        self.reached = threading.Event()
        self.released = threading.Event()
        self.dropping = False

    def release(self):
        self.released.set()

    def drop(self):
        self.dropping = True
        self.release()

    def send(self, content):
        yield content[: len(content) // 2]
        self.reached.set()
        self.released.wait(PATIENCE_SECONDS)
        if not self.dropping:
            yield content[len(content) // 2 :]


class Models:
    def __init__(self):
        self.repos = {}
        self.stalls = {}
        self.sent = []
        self.routes = [
            ("GET", r"/api/models", self._search),
            ("GET", rf"/api/models/{REPO}(?:/revision/(?P<revision>[^/]+))?", self._info),
            ("GET", rf"/api/models/{REPO}/tree/(?P<revision>[^/]+)", self._tree),
            ("GET|HEAD", rf"/{REPO}/resolve/(?P<revision>[^/]+)/(?P<file>.+)", self._file),
        ]

    def publish(self, name, files, *, branch="main", readers=None, parameters=None, **facts):
        """Commits `files`, a mapping or a folder, and returns the commit. `facts` go into the Hub's listing."""
        if not isinstance(files, dict):
            files = {path.name: path.read_bytes() for path in files.iterdir() if path.is_file()}
        listed = {"id": name, "pipeline_tag": "text-generation", "tags": [], "downloads": 0, "likes": 0}
        listed |= {"gated": "manual" if readers else False, **facts}
        if parameters:
            listed["safetensors"] = {"parameters": {"BF16": parameters}, "total": parameters}
        repo = self.repos.setdefault(name, Repo(listed, readers))
        commit = _digest("".join(file + _digest(content) for file, content in sorted(files.items())).encode())
        repo.commits[commit], repo.refs[branch] = files, commit
        return commit

    def stall(self, file):
        """Holds up the next download of a file by this name."""
        self.stalls[file] = Stall()
        return self.stalls[file]

    def _search(self, call):
        most = int(call.param("num_parameters", "max:0").removeprefix("max:"))
        found = [
            facts
            for facts in (repo.facts for repo in self.repos.values())
            if call.param("search").lower() in facts["id"].lower()
            and call.param("pipeline_tag", facts["pipeline_tag"]) == facts["pipeline_tag"]
            and set(call.query.get("filter", [])) <= set(facts["tags"])
            and (not most or 0 < facts.get("safetensors", {}).get("total", 0) <= most)
        ]
        return paged(call, sorted(found, key=lambda facts: facts.get(call.param("sort"), 0), reverse=True))

    def _info(self, call, name, revision):
        repo, commit = self._find(name, revision or "main")
        return as_json(
            {**repo.facts, "sha": commit, "siblings": [{"rfilename": file} for file in repo.commits[commit]]}
        )

    def _tree(self, call, name, revision):
        repo, commit = self._find(name, revision)
        return tree(call, repo.commits[commit])

    def _file(self, call, name, revision, file):
        repo, commit = self._find(name, revision)
        if repo.readers is not None and call.token not in repo.readers:
            raise Refusal(403 if call.token else 401, "GatedRepo")
        if file not in repo.commits[commit]:
            raise Refusal(404, "EntryNotFound")
        whole = repo.commits[commit][file]
        content = whole[call.start :]
        headers = {"X-Repo-Commit": commit, "ETag": f'"{_digest(whole)}"', "Content-Length": str(len(content))}
        if call.method == "HEAD":
            return Reply(headers=headers)
        self.sent.append(file)
        if call.start:
            headers["Content-Range"] = f"bytes {call.start}-{len(whole) - 1}/{len(whole)}"
        stall = self.stalls.get(file)
        body = stall.send(content) if stall and not stall.reached.is_set() else content
        return Reply(body, 206 if call.start else 200, headers)

    def _find(self, name, revision):
        if name not in self.repos:
            raise Refusal(401, "RepoNotFound")  # The Hub does not tell strangers what exists.
        repo = self.repos[name]
        commit = repo.refs.get(revision, revision)
        if commit not in repo.commits:
            raise Refusal(404, "RevisionNotFound")
        return repo, commit


def tree(call, files):
    entries = [{"type": "file", "path": file, "size": len(data), "oid": _digest(data)} for file, data in files.items()]
    return paged(call, entries)


def _digest(content):
    return hashlib.sha1(content).hexdigest()
