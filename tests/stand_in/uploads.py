"""Creating model repositories on the stand-in, and committing to them."""

import base64
import json

import yaml

from tests.stand_in.models import REPO
from tests.stand_in.wire import as_json


class ModelUploads:
    """Adds its routes to a stand-in's. Who may write is decided as for Spaces."""

    def __init__(self, hub):
        self._models, self._spaces = hub.models, hub.spaces
        hub.models.routes += [
            ("POST", r"/api/repos/create", self._create),
            ("POST", rf"/api/models/{REPO}/preupload/main", hub.spaces._preupload),
            ("POST", rf"/api/models/{REPO}/commit/main", self._commit),
            ("POST", rf"/api/models/{REPO}/tag/(?P<revision>\w+)", self._tag),
        ]

    def _create(self, call):
        asked = call.json()
        if asked.get("type") == "space":
            return self._spaces._create(call)
        name = f"{asked['organization']}/{asked['name']}"
        self._spaces._authorize(call, name)
        self._models.publish(name, {".gitattributes": b""}, private=asked.get("visibility") == "private")
        return as_json({"url": f"{call.origin}/{name}"})

    def _commit(self, call, name):
        self._spaces._authorize(call, name)
        repo = self._models.repos[name]
        files = dict(repo.commits[repo.refs["main"]])
        for line in map(json.loads, call.body.splitlines()):
            if line["key"] == "file":
                files[line["value"]["path"]] = base64.b64decode(line["value"]["content"])
            elif line["key"] == "deletedFile":
                del files[line["value"]["path"]]
        commit = self._models.publish(name, files)
        repo.facts["tags"] = next(yaml.safe_load_all(files["README.md"]))["tags"]
        return as_json({"commitUrl": f"{call.origin}/{name}/commit/{commit}", "commitOid": commit})

    def _tag(self, call, name, revision):
        self._spaces._authorize(call, name)
        self._models.repos[name].refs[call.json()["tag"]] = revision
        return as_json({})
