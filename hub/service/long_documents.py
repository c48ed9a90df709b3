"""A question about documents that do not fit the context: from the passages that match it, or else part by part."""

import hashlib
import threading
from bisect import bisect_left
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, groupby

from hub.backends.protocol import Backend
from hub.core.errors import InvalidRequest, PromptTooLong
from hub.core.events import Event, Notice, Passage, Progress, Retrieved, TextDelta
from hub.core.lru import ByteCache
from hub.core.messages import Document, Message, Part, Text, page_name
from hub.core.request import Request, Sampling
from hub.core.units import counted
from hub.media import Page
from hub.prompt.passages import PassageIndex, matching_places
from hub.prompt.trimming import kept_from, prompt_limit, turn_starts
from hub.service.access import Caller
from hub.service.limits import Limits

MOST_PASSAGES, MOST_PICTURES = 8, 2
PART_TOKENS, NOTE_TOKENS = 4096, 160
INDEX_BYTES = 200_000_000
_BYTES_A_TOKEN = 3
"""A careful guess, for an engine that cannot count."""

LEAD_IN = Text("Answer from the excerpts above. Question: ")
"""Without it, small models go on writing the document."""

Fitting = Generator[Event, None, Request]


def outgrows(request: Request, backend: Backend) -> bool:
    """Whether a request that may be trimmed is too long, and its documents are a real part of why."""
    if not (request.trim and (documents := _documents(request)) and backend.info.context_length):
        return False
    limit = prompt_limit(request, backend.info.context_length)
    return sum(_bytes(document) for document in documents) > limit / 2 and not _fits(request, backend, limit)


class LongDocuments:
    """Thread-safe. It keeps the indexes of the files last asked about."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._indexes: ByteCache[PassageIndex] = ByteCache(INDEX_BYTES)
        self._lock = threading.Lock()

    def fit(self, caller: Caller, request: Request, backend: Backend, check: Callable[[Request], object]) -> Fitting:
        """The request with excerpts before its question, in the place of all its documents.

        `check` raises if the caller may not send a request, which bounds the pictures that are added.
        """
        yield Progress("document")
        documents, asking = _documents(request), _Asking(request, backend)
        index = self._index(documents)
        if not (places := matching_places(index, _questions(request.messages), MOST_PASSAGES)):
            return (yield from self._part_by_part(caller, asking, index.passages))
        places += [place for place in index.of_short_files if place not in places]

        def excerpts(count: int) -> list[Document]:
            return _labelled(index.passages[place] for place in sorted(places[:count]))

        count = asking.most_that_fit(excerpts, len(places))
        best, parts = [index.passages[place] for place in places[:count]], list[Part](excerpts(count))
        for page in _pages_to_show(best, documents, request) if backend.info.vision else ():
            try:
                with self._limits.decoding(caller):
                    more = [page.read(), *parts]
                check(asking.about(more))
                parts = more if asking.has_room_for(more) else parts
            except InvalidRequest as refusal:
                yield Notice(f"The model got {page.name} as text alone. {refusal}")
        yield Notice(_describe(best, index.passages))
        if request.inspect:
            yield Retrieved(tuple(best))
        return asking.about(parts)

    def _index(self, documents: Sequence[Document]) -> PassageIndex:
        content = repr([(document.name, document.pages, document.text) for document in documents])
        key = hashlib.sha256(content.encode()).hexdigest()
        with self._lock:
            index = self._indexes.get(key) or PassageIndex(documents)
            self._indexes.put(key, index)
        return index

    def _part_by_part(self, caller: Caller, asking: "_Asking", passages: list[Passage]) -> Fitting:
        """The model takes notes on each part, and then on its notes, until they fit together."""
        self._limits.check_read_through(caller, sum(map(_bytes, passages)))
        notes, read = passages, 0
        while not asking.has_room_for(_labelled(notes)):
            parts = yield from asking.parts_of(notes)
            if len(parts) == len(notes) and read:
                raise PromptTooLong("The question leaves no room for the files. Shorten it.")
            notes = []
            for done, part in enumerate(parts):
                note = yield from asking.note_on(part, Progress("document", done, len(parts)))
                notes.append(Passage(part[0].file, 0, note))
            read = read or len(parts)
        if read:
            yield Notice(f"Too long to read at once: this answer is from notes on each of {counted(read, 'part')}.")
        return asking.about(_labelled(notes))


@dataclass(frozen=True)
class _Asking:
    """A request's question, put to other material than its documents."""

    request: Request
    backend: Backend

    def about(self, material: Sequence[Part]) -> Request:
        messages = [_without_documents(message) for message in self.request.messages]
        last = max((place for place, message in enumerate(messages) if message.role == "user"), default=0)
        messages[last] = Message(messages[last].role, (*material, LEAD_IN, *messages[last].parts))
        return replace(self.request, messages=tuple(messages))

    def has_room_for(self, material: Sequence[Part]) -> bool:
        """Earlier turns do not count: they can be dropped."""
        request = self.about(material)
        kept = kept_from(request.messages, turn_starts(request.messages)[-1])
        return _fits(replace(request, messages=kept), self.backend, self._limit)

    def most_that_fit(self, material: Callable[[int], Sequence[Part]], most: int) -> int:
        """At least one, so that a question that is too long by itself gets the backend's refusal."""
        if self.has_room_for(material(most)):
            return most
        return max(1, bisect_left(range(1, most), True, key=lambda count: not self.has_room_for(material(count))))

    def parts_of(self, passages: list[Passage]) -> Generator[Progress, None, list[list[Passage]]]:
        parts, start = [], 0
        while start < len(passages):
            yield Progress("document")
            sizes = accumulate(map(_bytes, passages[start : start + PART_TOKENS]))
            ahead = passages[start : start + max(1, bisect_left(list(sizes), 4 * min(PART_TOKENS, self._limit)))]
            parts.append(ahead[: self.most_that_fit(partial(_first, ahead), len(ahead))])
            start += len(parts[-1])
        return parts

    def note_on(self, part: list[Passage], progress: Progress) -> Generator[Progress, None, str]:
        question = _questions(self.request.messages)[-1].strip() or "What does it say?"
        task = f"That is one part of a longer text. Note briefly what it says that helps with this: {question}"
        sampling = Sampling(temperature=0, max_tokens=min(NOTE_TOKENS, self._limit // 8))
        thinking = False if self.backend.info.thinking_switch else None
        note = ""
        request = Request((Message.of("user", *_labelled(part), task),), sampling, thinking=thinking)
        with closing(self.backend.generate(request)) as events:
            for event in events:
                note += event.text if isinstance(event, TextDelta) else ""
                yield progress
        return note.strip()

    @property
    def _limit(self) -> int:
        """With room for the words that ask for a note."""
        return prompt_limit(self.request, self.backend.info.context_length) - 32


def _fits(request: Request, backend: Backend, limit: int) -> bool:
    try:
        prompted = backend.measure(replace(request, trim=False))
    except PromptTooLong:
        return False
    parts = (part for message in request.messages for part in message.parts)
    return (prompted.tokens if prompted else sum(map(_bytes, parts)) / _BYTES_A_TOKEN) <= limit


def _bytes(part: Part | Passage) -> int:
    return len(getattr(part, "text", "").encode(errors="replace"))


def _documents(request: Request) -> list[Document]:
    parts = (part for message in request.messages for part in message.parts)
    return list(dict.fromkeys(part for part in parts if isinstance(part, Document)))


def _without_documents(message: Message) -> Message:
    parts = tuple(part for part in message.parts if not isinstance(part, Document))
    names = ", ".join(part.name for part in message.parts if isinstance(part, Document))
    return Message.of(message.role, *(parts or [f"[{names}]"])) if names else message


def _questions(messages: Sequence[Message]) -> list[str]:
    return [message.text for message in messages if message.role == "user"] or [""]


def _labelled(passages: Iterable[Passage]) -> list[Document]:
    return [
        Document(page_name(file, page) if page else file, "\n\n".join(passage.text for passage in run))
        for (file, page), run in groupby(passages, lambda passage: (passage.file, passage.page))
    ]


def _first(passages: list[Passage], count: int) -> list[Document]:
    return _labelled(passages[:count])


def _pages_to_show(best: list[Passage], documents: list[Document], request: Request) -> list[Page]:
    renders = {document.name: document.render for document in documents if not document.text_only}
    shown = {part.name for part in request.media}
    pages = {
        name: Page(name, partial(render, passage.page))
        for passage in best
        if (render := renders.get(passage.file)) and (name := page_name(passage.file, passage.page)) not in shown
    }
    return list(pages.values())[:MOST_PICTURES]


def _describe(read: list[Passage], every: list[Passage]) -> str:
    """`Read 2 of 117 pages of report.pdf (12, 47).`"""
    shares = []
    for file in dict.fromkeys(passage.file for passage in every):
        own, whole = ([passage for passage in each if passage.file == file] for each in (read, every))
        if whole[0].page:
            pages, total = sorted({passage.page for passage in own}), len({passage.page for passage in whole})
            numbers = f" ({', '.join(map(str, pages))})" if pages else ""
            shares.append(f"{len(pages)} of {counted(total, 'page')} of {file}{numbers}")
        else:
            shares.append(f"{len(own)} of {counted(len(whole), 'passage')} of {file}")
    return f"Read {', and '.join(shares)}."
