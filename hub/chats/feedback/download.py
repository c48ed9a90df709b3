"""All the feedback as one zip: a JSONL table, and the files that its rows name."""

import tempfile
from pathlib import Path
from shutil import copyfileobj
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

from hub.chats.feedback.store import FeedbackStore

TABLE = "feedback.jsonl"


def write_zip(store: FeedbackStore, target: Path) -> None:
    """The oldest entry first. Memory holds one entry at a time."""
    written: set[str] = set()
    with ZipFile(target, "w", ZIP_DEFLATED) as archive, tempfile.TemporaryFile() as rows:
        for entry in store.entries(summary.id for summary in reversed(store.summaries())):
            for path in entry.file:
                if path not in written and (content := store.file(path)) is not None:
                    archive.writestr(path, content, ZIP_DEFLATED if path.endswith(".txt") else ZIP_STORED)
                    written.add(path)
            rows.write(entry.as_line())
        rows.seek(0)
        with archive.open(TABLE, "w", force_zip64=True) as table:
            copyfileobj(rows, table)
