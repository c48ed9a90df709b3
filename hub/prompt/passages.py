"""Documents cut into passages, and SQLite's full-text index over those. Importing it needs no torch."""

import re
import sqlite3
import threading
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence

from hub.core.events import Passage
from hub.core.messages import Document

PASSAGE_BYTES = 1000
"""Bytes, unlike characters, come to about as many tokens in every script."""
MOST_TERMS = 64

_BREAKS = tuple(map(re.compile, (r"\n\n", r"[.!?]\s|[。！？]", r"\n", r"\s")))
_TABLE_HEAD = re.compile(r"^\|.*\n\|[ :|-]+\n", re.MULTILINE)
_UNSPACED = re.compile(r"[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]+")
_WORD = re.compile(r"[^\s!-/:-@\[-`{-~\u2000-\u206f\u3000-\u303f¿¡«»]+")
_PAGE = re.compile(r"\b(?:page|p\.|seite|página|pagina)\s*(\d{1,5})|(\d{1,5})\s*(?:页|頁|ページ)", re.IGNORECASE)
_SUMMARY = re.compile(
    r"\b(?:summar\w*|sum up|tl;?dr|overview|gist|(?:main|key) (?:points?|ideas?|topics?|findings)|fass\w*|zusammen\w*"
    r"|r[eé]sum\w*|riass\w*)|总结|總結|概括|摘要|要約|まとめ",
    re.IGNORECASE,
)
# These words are about the asking. They are rare enough in a document to be taken for its subject.
_ASKING = re.compile(
    r"\b(?:a|about|all|an|and|any|are|attach\w*|be|book|brief\w*|bullets?|can|could|describe|did|do|documents?|does"
    r"|dokument|explain|files?|for|from|give|has|have|how|i|in|is|it|its|many|me|more|much|my|of|on|or|pages?|paper|pdf"
    r"|please|report|s|say|says|sentences?|short|so|tell|text|thanks?|that|the|there|these|this|to|up|us|was|were|what"
    r"|when|where|which|who|whole|why|with|would|write|you)\b|这个|这份|文件|文档|一下|この|文書|ください|して",
    re.IGNORECASE,
)


def split(document: Document) -> Iterator[Passage]:
    """Each ends with a paragraph, a sentence or a line, if it can. One that continues a table repeats its head."""
    for page, text in document.page_texts.items():
        start, head = 0, ""
        while start < len(text):
            piece = text[start : start + PASSAGE_BYTES].encode(errors="replace")[:PASSAGE_BYTES].decode(errors="ignore")
            if start + len(piece) < len(text):
                piece = piece[: _last_break(piece)]
            start += len(piece)
            whole = head + piece if piece.startswith("|") and not _TABLE_HEAD.match(piece) else piece
            head = "".join(_TABLE_HEAD.findall(whole)[-1:])
            if whole.strip():
                yield Passage(document.name, page, whole.strip())


def _last_break(piece: str) -> int:
    for pattern in _BREAKS[2:] if "\n|" in piece else _BREAKS:
        if ends := [found.end() for found in pattern.finditer(piece, len(piece) // 2)]:
            return ends[-1]
    return len(piece)


def asks_for_summary(question: str) -> bool:
    return _SUMMARY.search(question) is not None


class PassageIndex:
    """Thread-safe. `of_short_files` are the places of the few passages that make up a note beside a long document."""

    def __init__(self, documents: Sequence[Document]) -> None:
        self.passages = [passage for document in documents for passage in split(document)]
        counts = Counter(passage.file for passage in self.passages)
        self.of_short_files = [place for place, passage in enumerate(self.passages) if counts[passage.file] <= 2]
        self.nbytes = 4 * sum(len(document.text) for document in documents)
        self._lock = threading.Lock()
        self._database = sqlite3.connect(":memory:", check_same_thread=False)
        self._database.execute("CREATE VIRTUAL TABLE passages USING fts5(terms, content='', tokenize='porter')")
        rows = enumerate(_spaced(passage.text) for passage in self.passages)
        self._database.executemany("INSERT INTO passages (rowid, terms) VALUES (?, ?)", rows)

    def __del__(self) -> None:
        self._database.close()

    def search(self, question: str, most: int) -> list[int]:
        """The places of the passages on pages that the question names, and then of those that match it best."""
        named = {int(before or after) for before, after in _PAGE.findall(question)} - {0}
        on_pages = [place for place, passage in enumerate(self.passages) if passage.page in named]
        subject = _ASKING.sub(" ", _SUMMARY.sub(" ", _PAGE.sub(" ", question) if on_pages else question))
        return list(dict.fromkeys([*on_pages, *self._matching(subject, most)]))[:most]

    def _matching(self, subject: str, most: int) -> list[int]:
        """Those that score under a third of the best would only distract."""
        terms = list(dict.fromkeys(_WORD.findall(_spaced(subject))))[-MOST_TERMS:]
        query = " OR ".join(f'"{term}"' for term in terms if term.isprintable()) or '""'
        with self._lock:
            best = "SELECT rowid, -rank FROM passages(?) ORDER BY rank LIMIT ?"
            found = self._database.execute(best, (query, most)).fetchall()
        return [place for place, score in found if score >= found[0][1] / 3]


def matching_places(index: PassageIndex, questions: Sequence[str], most: int) -> list[int]:
    """For the last question. One without a subject of its own, such as "Why?", keeps that of the question before it."""
    for question in reversed(questions[-4:]):
        if (places := index.search(question, most)) or asks_for_summary(question):
            return places
    return []


def _spaced(text: str) -> str:
    """Scripts that put no space between words are indexed by overlapping pairs of characters."""

    def pairs(run: re.Match[str]) -> str:
        return "".join(f" {run[0][start : start + 2]} " for start in range(max(1, len(run[0]) - 1)))

    return _UNSPACED.sub(pairs, unicodedata.normalize("NFKC", text.encode(errors="replace").decode()))
