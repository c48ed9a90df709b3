"""The Chat tab's actions over HTTP, as its script sends them."""

import json
import uuid

from hub.ui.chat.actions import ANSWERS, BRIEF


class ChatClient:
    """One open page. `http` is an `httpx.Client` with the app's address, and whatever cookies the caller has."""

    def __init__(self, http):
        self.http = http
        self.session = {"session_hash": uuid.uuid4().hex}
        config = http.get("/config").json()
        self._listeners = {listener["api_name"]: listener["id"] for listener in config["dependencies"]}
        (answering,) = (listener for listener in config["dependencies"] if listener["api_name"] == "chat_answer")
        (self._composer,) = answering["outputs"]

    def call(self, draft):
        """The server function's response."""
        body = {"component_id": self._composer, "fn_name": "act", "data": draft, **self.session}
        return self.http.post("/gradio_api/component_server/", json=body)

    def do(self, action, **draft):
        """All that comes back, as text."""
        draft["action"] = action
        if action in BRIEF:
            return self.call(draft).raise_for_status().text
        listener = self._listeners["chat_answer" if action in ANSWERS else "chat_load"]
        event = {"fn_index": listener, "data": [], "event_data": draft, **self.session}
        self.http.post("/gradio_api/queue/join", json=event).raise_for_status()
        with self.http.stream("GET", "/gradio_api/queue/data", params=self.session) as response:
            messages = [json.loads(line.removeprefix("data:")) for line in response.iter_lines() if line]
        return json.dumps([message["output"] for message in messages if "output" in message], ensure_ascii=False)
