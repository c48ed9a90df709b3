"""One conversation, put to two models at once, or in turn if they do not fit in memory together."""

import contextvars
import threading
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing
from dataclasses import dataclass

from hub.chats import Answer, Conversation, Node, Setup
from hub.chats.conversation import new_id
from hub.core.errors import LenshubError
from hub.core.events import Progress
from hub.core.info import ModelInfo
from hub.core.messages import Message
from hub.service import Caller, ModelSpec, Service
from hub.ui.following import REDRAW_SECONDS, follow


@dataclass
class Side:
    """One model's part in a turn. Each model is shown its own earlier answers, so each has its own `chat`.

    Attributes:
        info: The model as it was when it answered; it may have left memory since.
        refusal: Why it could not be loaded.
    """

    chat: Conversation
    spec: ModelSpec
    setup: Setup
    node: Node | None = None
    progress: Progress | None = None
    info: ModelInfo | None = None
    refusal: LenshubError | None = None

    @property
    def spoke(self) -> bool:
        return self.node is not None and bool(self.node.message.parts)


class Round:
    """A question and its answers.

    Attributes:
        crowded: They came in turn for lack of memory.
        together: They were written at the same time, and so slowed each other.
    """

    def __init__(self, service: Service, caller: Caller, question: Message, sides: Sequence[Side]) -> None:
        self.question = question
        self.sides = sides
        self.crowded = self.together = False
        self._question_id = new_id()  # The same in both chats, which is how a saved comparison pairs them.
        self._service = service
        self._caller = caller
        self._stopping = threading.Event()

    def stop(self) -> None:
        self._stopping.set()

    def run(self, *, in_turn: bool) -> Generator[None, None, None]:
        """Yield whenever the sides should be drawn again. Closing this stops both, and does not wait for them."""
        workers = ThreadPoolExecutor(len(self.sides), thread_name_prefix="lenshub-compare")
        try:
            yield from self._load()
            # The model that is in memory goes first, and then makes way for the other.
            sides = sorted(self.sides, key=self._is_loaded, reverse=True)
            self.crowded = any(side.info and not self._is_loaded(side) for side in sides)
            in_turn = in_turn or self.crowded or not self._service.runner.threaded
            self.together = not in_turn and not any(side.refusal for side in sides)
            for group in [[side] for side in sides] if in_turn else [sides]:
                # ZeroGPU finds whose quota to charge in the handler's context.
                answers = [workers.submit(contextvars.copy_context().run, self._answer, side) for side in group]
                while wait(answers, REDRAW_SECONDS).not_done:
                    yield
                for answer in answers:
                    answer.result()
        finally:
            self.stop()
            workers.shutdown(wait=False)

    def _is_loaded(self, side: Side) -> bool:
        return self._service.catalog.info(self._caller, side.spec) is not None

    def _load(self) -> Iterator[None]:
        """Both load before either answers: a load would stall the other's answer and spoil its timing."""
        for side in sorted(self.sides, key=self._is_loaded, reverse=True):
            if self._stopping.is_set():
                return
            try:
                with closing(self._service.load(self._caller, side.spec)) as loading:
                    for side.progress in loading:
                        if self._stopping.is_set():
                            return
                        yield
            except LenshubError as refusal:
                side.refusal = refusal
            side.progress, side.info = Progress("queue"), self._service.catalog.info(self._caller, side.spec)

    def _answer(self, side: Side) -> None:
        if side.refusal or self._stopping.is_set():
            unasked = Answer(side.setup, "failed" if side.refusal else "stopped", str(side.refusal or ""))
            side.node, side.progress = Node("", None, Message("assistant", ()), unasked), None
            return
        untitled = not side.chat.title
        question = side.chat.add(self.question, self._question_id)
        if untitled:
            side.chat.title = f"{'B' if side is self.sides[-1] else 'A'}: {side.chat.title}"
        events = self._service.chat(self._caller, side.chat, side.setup)
        for side.progress in follow(events, self._stopping.is_set):
            side.node = side.chat.path[-1]
        side.info = self._service.catalog.info(self._caller, side.spec) or side.info
        if not side.spoke:
            # Left in, a message that this model refuses would have it refuse every later one.
            side.chat.discard(question.id)
            self._service.chats.save(self._caller, side.chat)
