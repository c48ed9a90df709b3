"""Ratings and votes: who may give, read and remove them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import get_args

from hub.chats import Conversation, Node, Setup
from hub.chats.feedback.backup import Backup
from hub.chats.feedback.download import write_zip
from hub.chats.feedback.entries import Entry, Rating, Vote, judged
from hub.chats.feedback.files import as_files
from hub.chats.feedback.store import EntrySummary, FeedbackStore
from hub.chats.quota import Quota
from hub.core.errors import Forbidden, InvalidRequest, StorageError, TooLarge
from hub.core.info import ModelInfo
from hub.core.messages import File
from hub.core.settings import Settings
from hub.service.access import Access, Caller, require_login, require_owner
from hub.service.demo import Demo
from hub.service.limits import Limits
from hub.service.locks import settled
from hub.service.status import ModelStatus
from hub.service.storage import author_of, explained

QUOTA = Quota(
    things="ratings and votes",
    item_bytes=50_000_000,
    own_count=500,
    own_bytes=200_000_000,
    total_count=50_000,
    total_bytes=5_000_000_000,
)
COMMENT_CHARACTERS = 10_000
_UNREADABLE = "The feedback cannot be read."


class Feedback:
    """Thread-safe. A caller has one entry for a subject, which is an answer's id or a comparison's.

    Attributes:
        backup: What copies it all to a dataset on the Hub, if anything does.
    """

    def __init__(
        self, settings: Settings, access: Access, limits: Limits, demo: Demo, models: Callable[[], list[ModelStatus]]
    ) -> None:
        self.enabled = settings.feedback
        self._settings = settings
        self._access = access
        self._limits = limits
        self._demo = demo
        self._models = models
        self._store = FeedbackStore(settings.data_dir / "feedback.sqlite")
        dataset = settings.feedback_dataset or (settings.space_id and f"{settings.space_id}-feedback")
        self.backup = Backup(dataset, self._store, settings.data_dir) if dataset and self.enabled else None

    def start(self) -> None:
        if self.backup:
            self.backup.start()

    def close(self) -> None:
        if self.backup:
            self.backup.close()

    def rate(self, caller: Caller, chat: Conversation, node_id: str, rating: str) -> None:
        """Keep an answer with all that led to it. Rating it again keeps the comment."""
        _check_verdict(rating, get_args(Rating))
        if earlier := self.given(caller, node_id):
            self._put(caller, earlier.revised(verdict=rating), {})
        else:
            self._add(caller, node_id, [(chat, chat.node(node_id))], kind="rating", verdict=rating)

    def vote(self, caller: Caller, subject: str, chats: Sequence[Conversation], vote: str, comment: str = "") -> None:
        """On the last answers of side A and side B."""
        _check_verdict(vote, get_args(Vote))
        if not all(chat.sealed and chat.path for chat in chats):
            raise InvalidRequest("A vote counts only while the models' names are hidden. Ask another question.")
        answers = [(chat, chat.path[-1]) for chat in chats]
        self._add(caller, subject, answers, kind="vote", verdict=vote, comment=_checked_text(comment))

    def comment(self, caller: Caller, subject: str, comment: str, correction: str = "") -> None:
        if (entry := self.given(caller, subject)) is None:
            raise InvalidRequest("A comment goes with a rating. Rate the answer first.")
        self._put(caller, entry.revised(comment=_checked_text(comment), correction=_checked_text(correction)), {})

    def given(self, caller: Caller, subject: str) -> Entry | None:
        self._require_enabled()
        with explained(caller, _UNREADABLE):
            return self._store.get(self._entry_id(caller, subject))

    def verdicts(self, caller: Caller, subjects: Iterable[str]) -> dict[str, EntrySummary]:
        """The caller's, on those of the subjects that they have judged."""
        try:
            own = {summary.id: summary for summary in self.own(caller)} if self.enabled else {}
        except StorageError:  # That must not hide a chat. It is logged, and the next rating is refused with it.
            return {}
        return {subject: found for subject in subjects if own and (found := own.get(self._entry_id(caller, subject)))}

    def own(self, caller: Caller) -> list[EntrySummary]:
        """The latest first."""
        self._require_enabled()
        with explained(caller, _UNREADABLE):
            return self._store.summaries(self._visitor(caller))

    def everyones(self, caller: Caller) -> list[EntrySummary]:
        self._require_reader(caller)
        return self._store.summaries()

    def entries(self, caller: Caller, ids: Iterable[str]) -> list[Entry]:
        """Those that are there, and the caller's to read."""
        self._require_enabled()
        with explained(caller, _UNREADABLE):
            found = self._store.entries(ids)
            return [entry for entry in found if caller.owner or entry.visitor == self._visitor(caller)]

    def remove(self, caller: Caller, entry_id: str) -> None:
        """A visitor takes back their own, and the owner deletes any."""
        for entry in self.entries(caller, [entry_id]):
            with explained(caller, "It could not be taken back."):
                self._store.remove(entry.id)

    def file(self, caller: Caller, path: str) -> bytes | None:
        self._require_reader(caller)
        return self._store.file(path)

    def fetch_files(self, caller: Caller, paths: Iterable[str] | None = None) -> set[str]:
        """From the dataset, those of `paths`, or of all, that earlier runs left. Returns the ones that it lacks."""
        self._require_reader(caller)
        missing = self._store.missing_files()
        wanted = missing if paths is None else missing.intersection(paths)
        if self.backup and wanted:
            self.backup.fetch(wanted)
        return wanted & self._store.missing_files()

    def write_zip(self, caller: Caller, target: Path) -> set[str]:
        """Every entry as a row of JSONL, with their files. Returns the files that are nowhere to be had."""
        lost = self.fetch_files(caller)
        try:
            target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            write_zip(self._store, target)
        except OSError as error:
            raise StorageError(f"{target} cannot be written ({error.strerror}). Check its disk.") from error
        return lost

    def _add(self, caller: Caller, subject: str, answers: Sequence[tuple[Conversation, Node]], **fields: str) -> None:
        self._require_enabled()
        require_login(caller, self._settings)  # An example or an imported chat needs no model, which would have asked.
        judgements = [judged(chat, node, self._setup_of(caller, node)) for chat, node in answers]
        chat, node = answers[0]
        parts = [part for message in chat.messages_before(node.id) for part in message.parts if isinstance(part, File)]
        with self._limits.decoding(caller):
            files = [file for part in parts for file in as_files(part)]
        with explained(caller, "Your feedback could not be kept."):
            ids = {"id": self._entry_id(caller, subject), "visitor": self._visitor(caller)}
        about = {"imported": chat.imported, "file": [path for path, _ in files], "answers": judgements}
        self._put(caller, Entry.model_validate(ids | fields | about), dict(files))

    def _put(self, caller: Caller, entry: Entry, files: dict[str, bytes]) -> None:
        with explained(caller, "Your feedback could not be kept."):
            self._store.put(entry, files, None if caller.owner else QUOTA)

    def _setup_of(self, caller: Caller, node: Node) -> Setup:
        """With the demo's defaults and locks. A model goes by the name that visitors know, whoever asked it."""
        if node.answer is None or node.answer.state == "streaming" or not node.message.parts:
            raise InvalidRequest("There is no answer to judge yet. Wait for it to end, or ask again.")
        asked, alias_of = node.answer.setup, self._access.alias_of
        model = alias_of(asked.model)
        loaded = (status.info for status in self._models() if status.info and alias_of(status.spec.name) == model)
        info = next(loaded, ModelInfo(name=model, context_length=0))
        ran = settled(asked.request((node.message,)), self._demo.shown_to(caller), info)
        system = "".join(message.text for message in ran.messages if message.role == "system")
        shared = {name: value for name, value in vars(ran).items() if name in vars(asked)}
        return replace(asked, model=model, system=system, **shared)

    def _visitor(self, caller: Caller) -> str:
        return self._store.pseudonym(author_of(caller))

    def _entry_id(self, caller: Caller, subject: str) -> str:
        return self._store.pseudonym(f"{author_of(caller)}/{subject}")

    def _require_enabled(self) -> None:
        if not self.enabled:
            raise Forbidden("This app takes no feedback. Its owner can turn that on.")

    def _require_reader(self, caller: Caller) -> None:
        require_owner(caller, "read the feedback")
        self._require_enabled()


def _check_verdict(verdict: str, allowed: Sequence[str]) -> None:
    if verdict not in allowed:
        raise InvalidRequest(f"Choose one of {', '.join(allowed)}.")


def _checked_text(text: str) -> str:
    if len(text) > COMMENT_CHARACTERS:
        raise TooLarge(f"That is {len(text):,} characters, past the limit of {COMMENT_CHARACTERS:,}. Shorten it.")
    return text.strip()
