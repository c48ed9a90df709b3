"""The stand-in's accounts and Spaces: creating, committing, settings and builds."""

import base64
import json
from dataclasses import dataclass, field

from tests.stand_in.models import REPO, tree
from tests.stand_in.wire import Refusal, Reply, as_json

FREE_HARDWARE = "zero-a10g"


@dataclass(frozen=True)
class Account:
    name: str
    paying: bool = True


@dataclass
class Space:
    """`stages` are what its runtime reports in turn; the last one stays."""

    hardware: str = "cpu-basic"
    private: bool = False
    files: dict[str, bytes] = field(default_factory=lambda: {".gitattributes": b"", "README.md": b"---\n---\n"})
    variables: dict[str, str] = field(default_factory=dict)
    secrets: dict[str, str] = field(default_factory=dict)
    stages: list[str] = field(default_factory=lambda: ["NO_APP_FILE"])
    commits: int = 0

    @property
    def sha(self):
        return f"{self.commits:040x}"


class Spaces:
    """`accounts` is by token. Each commit sets off a build that goes through `build`, and leaves `logs`."""

    def __init__(self):
        self.accounts = {}
        self.spaces = {}
        self.build = ["BUILDING", "APP_STARTING", "RUNNING"]
        self.card_error = ""
        self.logs = {"build": [], "run": []}
        space = rf"/api/spaces/{REPO}"
        self.routes = [
            ("GET", r"/api/whoami-v2", lambda call: as_json({"name": self._account(call).name, "orgs": []})),
            ("POST", r"/api/validate-yaml", self._validate),
            ("POST", r"/api/repos/create", self._create),
            ("GET", rf"{space}(?:/revision/main)?", self._info),
            ("GET", rf"{space}/tree/main", lambda call, name: tree(call, self._find(name).files)),
            ("POST", rf"{space}/preupload/main", self._preupload),
            ("POST", rf"{space}/commit/main", self._commit),
            ("POST", rf"{space}/(?P<kind>variables|secrets)", self._set),
            ("POST", rf"{space}/hardware", self._hardware),
            ("PUT", rf"{space}/settings", self._settings),
            ("GET", rf"{space}/runtime", self._runtime),
            ("GET", rf"{space}/logs/(?P<kind>build|run)", self._logs),
        ]

    def _validate(self, call):
        return as_json({"errors": [{"message": self.card_error}]}, 400) if self.card_error else as_json({})

    def _create(self, call):
        asked = call.json()
        name = f"{asked['organization']}/{asked['name']}"
        self._authorize(call, name)
        if name in self.spaces:
            return as_json({"error": "You already created this space repo", "url": f"{call.origin}/spaces/{name}"}, 409)
        self._charge(call, asked["hardware"])
        self.spaces[name] = Space(asked["hardware"], asked.get("visibility") == "private")
        return as_json({"url": f"{call.origin}/spaces/{name}"})

    def _info(self, call, name):
        space = self._find(name)
        runtime = {"stage": space.stages[0], "hardware": {"current": space.hardware, "requested": space.hardware}}
        siblings = [{"rfilename": file} for file in space.files]
        return as_json({"id": name, "sha": space.sha, "siblings": siblings, "runtime": runtime})

    def _preupload(self, call, name):
        self._authorize(call, name)
        files = [
            {"path": file["path"], "uploadMode": "regular", "shouldIgnore": False} for file in call.json()["files"]
        ]
        return as_json({"files": files})

    def _commit(self, call, name):
        self._authorize(call, name)
        space = self._find(name)
        for line in map(json.loads, call.body.splitlines()):
            if line["key"] == "file":
                space.files[line["value"]["path"]] = base64.b64decode(line["value"]["content"])
            elif line["key"] == "deletedFile":
                del space.files[line["value"]["path"]]
        space.commits += 1
        space.stages = [space.stages[-1], *self.build]  # For a moment the Hub still reports the commit before.
        return as_json({"commitUrl": f"{call.origin}/spaces/{name}/commit/{space.sha}", "commitOid": space.sha})

    def _set(self, call, name, kind):
        self._authorize(call, name)
        getattr(self._find(name), kind)[call.json()["key"]] = call.json()["value"]
        return as_json({})

    def _hardware(self, call, name):
        self._authorize(call, name)
        self._charge(call, call.json()["flavor"])
        self._find(name).hardware = call.json()["flavor"]
        return as_json({"stage": "BUILDING"})

    def _settings(self, call, name):
        self._authorize(call, name)
        self._find(name).private = call.json()["visibility"] == "private"
        return as_json({})

    def _runtime(self, call, name):
        stages = self._find(name).stages
        return as_json({"stage": stages.pop(0) if len(stages) > 1 else stages[0]})

    def _logs(self, call, name, kind):
        return Reply("".join(f"data: {json.dumps({'data': line})}\n\n" for line in self.logs[kind]).encode())

    def _find(self, name):
        if name not in self.spaces:
            raise Refusal(404, "RepoNotFound")
        return self.spaces[name]

    def _account(self, call):
        if call.token not in self.accounts:
            raise Refusal(401, message="Invalid credentials in Authorization header")
        return self.accounts[call.token]

    def _authorize(self, call, name):
        if name.partition("/")[0] != self._account(call).name:
            raise Refusal(403, message="You don't have the rights to write under this namespace")

    def _charge(self, call, hardware):
        if hardware != FREE_HARDWARE and not self._account(call).paying:
            raise Refusal(402, message="Payment Required")
