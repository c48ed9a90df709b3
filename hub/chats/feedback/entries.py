"""A rating or a vote as JSON: in the store, in the download and in the dataset.

This is a stored format: add only fields that have a default. `file`, `prompt` and `expected` make it a batch's case.
"""

from datetime import UTC, datetime
from typing import Annotated, Literal, Self

from pydantic import AwareDatetime, Field, computed_field

from hub.chats.answers import Setup
from hub.chats.conversation import Conversation, Node
from hub.chats.records import Id, Record
from hub.core.messages import File, Message, Role, ToolCall

FORMAT_VERSION = 1

Rating = Literal["good", "bad"]
Vote = Literal["a", "b", "tie", "neither"]
FilePath = Annotated[str, Field(pattern=r"^files/[0-9a-f]{2}/[0-9a-f]{32}\.(png|jpg|webp|txt)$")]


class TurnRecord(Record):
    """`files` are the names that its attachments came with."""

    role: Role
    text: str
    files: list[str] = Field(default_factory=list)


class JudgedAnswer(Record):
    """`history` is all that the model had read, ending in the question. `complete` is false if it was cut short."""

    text: str
    complete: bool
    setup: Setup
    history: list[TurnRecord]


class Entry(Record):
    """A rating has one answer, and a vote the two of side A and side B.

    Attributes:
        visitor: The same for all of one visitor's entries, and of no use in finding out who that is.
        correction: The right answer, as the visitor typed it.
        imported: The chat came from a file, so the model may never have said this.
        file: Every attachment up to the question, in order.
    """

    version: Literal[1] = 1
    id: Id
    time: AwareDatetime = Field(default_factory=lambda: datetime.now(UTC))
    visitor: Id
    kind: Literal["rating", "vote"]
    verdict: Rating | Vote
    comment: str = ""
    correction: str = ""
    imported: bool = False
    file: list[FilePath] = Field(default_factory=list)
    answers: list[JudgedAnswer] = Field(min_length=1, max_length=2)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def prompt(self) -> str:
        return next((turn.text for turn in reversed(self.answers[0].history) if turn.role == "user"), "")

    @computed_field  # type: ignore[prop-decorator]
    @property
    def expected(self) -> str | None:
        """The correction, or else the answer that was liked: if it is whole, and owes nothing to earlier turns."""
        liked = {"good": self.answers[0], "a": self.answers[0], "b": self.answers[-1]}.get(self.verdict)
        return self.correction or (liked.text if liked and liked.complete and len(liked.history) == 1 else None)

    def revised(self, **changes: str) -> Self:
        return self.model_copy(update={**changes, "time": datetime.now(UTC)})

    def as_line(self) -> bytes:
        """In ASCII, since some readers also end a line at U+2028 and its like."""
        return f"{self.model_dump_json(ensure_ascii=True)}\n".encode()

    @property
    def contenders(self) -> list[str]:
        """Each answer's model, with whatever else tells how it ran."""
        setups = [answer.setup for answer in self.answers]
        detailed = len({setup.detail for setup in setups}) > 1
        return [
            setup.model + f" · {setup.quant}" * (setup.quant != "none") + f" · {setup.detail} detail" * detailed
            for setup in setups
        ]


def judged(chat: Conversation, node: Node, setup: Setup) -> JudgedAnswer:
    history = [_turn(message) for message in chat.messages_before(node.id)]
    complete = node.answer is not None and node.answer.is_whole
    return JudgedAnswer(text=_turn(node.message).text.strip(), complete=complete, setup=setup, history=history)


def _turn(message: Message) -> TurnRecord:
    calls = [f"{part.name}({part.arguments})" for part in message.parts if isinstance(part, ToolCall)]
    names = [part.name for part in message.parts if isinstance(part, File)]
    return TurnRecord(role=message.role, text="\n".join(filter(None, (message.text, *calls))), files=names)
