"""A conversation as a tree of messages: an edit or a retry adds a branch, and the earlier one stays."""

import secrets
import textwrap
import time
from collections import defaultdict
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, field, replace

from hub.chats.answers import Answer, Setup, message_after, whole_prompt
from hub.core.errors import InvalidRequest, LenshubError
from hub.core.events import Events, Prompted, ReasoningDelta
from hub.core.messages import File, Message, Transcript

TITLE_LENGTH = 60
IMPORTED = "-imported"
"""Ends the id of a chat that came from a file."""


def new_id() -> str:
    return secrets.token_hex(8)


@dataclass(frozen=True)
class Node:
    """A snapshot of one message. Those of the model have an `answer`.

    Attributes:
        chosen: When it was written, or last picked from among its versions, in seconds since the epoch.
    """

    id: str
    parent: str | None
    message: Message
    answer: Answer | None = None
    chosen: float = 0.0


@dataclass(eq=False)
class Conversation:
    """The branch on show runs from a root to `current`.

    One thread may stream into it while others read it or move about: each change is a single assignment.

    Attributes:
        nodes: By id, oldest first.
        updated: When a message was last added, in seconds since the epoch.
        stopping: Set it to end the answer under way, whoever is reading that.
        sealed: It is a side of a blind comparison, so its own author must not learn its model yet.
    """

    id: str = field(default_factory=new_id)
    title: str = ""
    nodes: dict[str, Node] = field(default_factory=dict)
    current: str | None = None
    updated: float = field(default_factory=time.time)
    stopping: bool = False
    sealed: bool = False

    @property
    def imported(self) -> bool:
        """Anyone can write such a file, so its answers may be no model's."""
        return self.id.endswith(IMPORTED)

    @property
    def path(self) -> tuple[Node, ...]:
        """The branch on show, oldest first."""
        path, cursor = [], self.current
        while cursor is not None:
            path.append(self.nodes[cursor])
            cursor = path[-1].parent
        return tuple(reversed(path))

    @property
    def messages(self) -> tuple[Message, ...]:
        """The branch on show as a model should read it: without answers that ended before their first word."""
        return tuple(node.message for node in self.path if node.message.parts)

    @property
    def setup(self) -> Setup | None:
        """The model and the settings of the last answer on show."""
        return next((node.answer.setup for node in reversed(self.path) if node.answer), None)

    def node(self, node_id: str) -> Node:
        if node_id not in self.nodes:
            raise InvalidRequest("That message is not in this chat. Reload the page.")
        return self.nodes[node_id]

    def messages_before(self, node_id: str) -> tuple[Message, ...]:
        """What the model had read when it wrote a message, on whichever branch."""
        return replace(self, current=self.node(node_id).parent).messages

    def prompt_of(self, node_id: str) -> Prompted | None:
        """All that the model got when it wrote an answer, if that was recorded."""
        answer = self.node(node_id).answer
        return replace(self, current=node_id)._last_prompt() if answer and answer.prompted else None

    def children(self) -> defaultdict[str | None, list[str]]:
        """The ids that follow each message, oldest first. They are versions of each other."""
        children = defaultdict(list)
        for node in list(self.nodes.values()):
            children[node.parent].append(node.id)
        return children

    def add(self, message: Message, node_id: str | None = None) -> Node:
        """Continue the branch on show with a question or a tool's result."""
        if not self.title or (self.current is None and self.title in map(_title, self._openings())):
            self.title = _title(message)
        return self._grow(message, node_id=node_id)

    def edit(self, node_id: str, message: Message) -> Node:
        """Show a new version of a message, with nothing after it yet."""
        self.rewind(node_id)
        return self.add(message)

    def set_transcripts(self, transcripts: Mapping[str, Transcript]) -> None:
        """By the digests of their sounds, on every branch."""
        for node in list(self.nodes.values()):
            if any(audio.digest in transcripts for audio in node.message.sounds):
                self.nodes[node.id] = replace(node, message=node.message.with_transcripts(transcripts))

    def rewind(self, node_id: str) -> None:
        """Show what came before a message. A retry is this, and then `answer`."""
        self.current = self.node(node_id).parent

    def undo(self) -> Node | None:
        """Take back the last question and what followed it, and return it. Its version before, if any, is shown."""
        question = next((node for node in reversed(self.path) if node.message.role == "user"), None)
        if question is not None:
            versions = self.children()[question.parent]
            self.rewind(question.id)
            if place := versions.index(question.id):
                self.show(versions[place - 1])
        return question

    def redo(self, node_id: str) -> None:
        """Bring back what `undo` took."""
        self.show(node_id)
        self.updated = time.time()

    def hidden(self) -> str | None:
        """The message last shown after the end of the branch on show, if `undo` has taken one away there."""
        return self._last_chosen(self.children()[self.current])

    def discard(self, node_id: str) -> None:
        """Remove a message and all that follows it, as if it had never been sent."""
        doomed, children = [self.node(node_id).id], self.children()
        for parent in doomed:
            doomed += children[parent]
        if self.current in doomed:
            self.rewind(node_id)
        for gone in reversed(doomed):
            del self.nodes[gone]
        self.title = self.title if self.nodes else ""

    def show(self, node_id: str) -> None:
        """Show the branch through a message, and after it the version of each that was last on show."""
        node, children, cursor = self.node(node_id), self.children(), node_id
        self.nodes[node_id] = replace(node, chosen=time.time())
        while later := self._last_chosen(children[cursor]):
            cursor = later
        self.current = cursor

    def answer(self, setup: Setup, events: Events) -> Events:
        """Continue the branch on show with an answer, passing each event on once the tree holds it.

        The answer appears when the stream is first read. However the stream ends, it keeps what had arrived.
        """
        answer, earlier, self.stopping = Answer(setup), self._last_prompt(), False
        node = self._grow(Message("assistant", ()), answer)
        thinking_since = None
        try:
            with closing(events):
                for event in events:
                    if self.stopping:
                        return
                    answer = answer.after(event, earlier)
                    if isinstance(event, ReasoningDelta):
                        thinking_since = thinking_since or time.monotonic()
                        answer = replace(answer, reasoning_seconds=time.monotonic() - thinking_since)
                    node = replace(node, message=message_after(node.message, event), answer=answer)
                    self.nodes[node.id] = node
                    yield event
        except Exception as error:
            reason = str(error) if isinstance(error, LenshubError) else "It failed unexpectedly. The log says why."
            answer = replace(answer, state="failed", error=reason)
            raise
        finally:
            if answer.state == "streaming":
                answer = replace(answer, state="stopped")
            self.nodes[node.id] = replace(node, answer=answer)

    def _last_prompt(self) -> Prompted | None:
        return whole_prompt(node.answer for node in self.path if node.answer)

    def _last_chosen(self, versions: list[str]) -> str | None:
        return max(reversed(versions), key=lambda version: self.nodes[version].chosen, default=None)

    def _openings(self) -> list[Message]:
        return [self.nodes[root].message for root in self.children()[None]]

    def _grow(self, message: Message, answer: Answer | None = None, node_id: str | None = None) -> Node:
        node = Node(node_id or new_id(), self.current, message, answer, time.time())
        self.nodes[node.id] = node
        self.current, self.updated = node.id, time.time()
        return node


def _title(message: Message) -> str:
    names = ", ".join(part.name for part in message.parts if isinstance(part, File))
    opening = " ".join((message.text.strip() or names)[: 4 * TITLE_LENGTH].split())
    return "".join(textwrap.wrap(opening, TITLE_LENGTH)[:1]) + ("…" if len(opening) > TITLE_LENGTH else "")
