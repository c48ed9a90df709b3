"""The page's runs. Each is a folder with its settings, a copy of its files, and its rows."""

import logging
import re
import secrets
import shutil
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import TypeAdapter, ValidationError

from hub.batch.bundles import bundled_cases, unpack
from hub.batch.cases import counted_cases
from hub.batch.experiment import Experiment
from hub.batch.keys import row_keys
from hub.batch.remarks import remarks_on
from hub.batch.results import Results
from hub.batch.runner import BatchRunner, RunProgress
from hub.batch.tables import TABLE_SUFFIXES
from hub.core.errors import InvalidRequest, StorageError
from hub.core.units import counted
from hub.jobs.job import Job
from hub.service import OWNER, Caller, Service
from hub.service.access import require_owner

MOST_OPEN = 4
_ID = re.compile(r"[0-9a-f]{16}")
_STOP_SECONDS = 15.0

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class RunRecord:
    """A run's run.json. `created` is in seconds since the epoch."""

    id: str
    title: str
    created: float
    cases: int
    experiment: Experiment
    version: Literal[1] = 1


_RECORD = TypeAdapter(RunRecord)


class OpenRun:
    def __init__(self, service: Service, folder: Path, record: RunRecord) -> None:
        self.record, experiment = record, record.experiment
        self.remarks: list[str] = []
        cases = bundled_cases(folder / "files", self.remarks)
        self.remarks += remarks_on(cases, experiment)
        self.results = Results(folder / "rows.jsonl", cases, experiment, row_keys(cases, experiment))
        self.runner = BatchRunner(service, OWNER, self.results)
        self.job = self.new_job()

    def new_job(self) -> Job[RunProgress]:
        return Job([self.runner.advance], unattended=True)

    @property
    def running(self) -> bool:
        return not self.job.wait(0)


class SavedRuns:
    """Thread-safe, and the owner's alone. One run is under way at a time, so that candidates take turns in memory."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._root = service.settings.data_dir / "runs"
        self._open: dict[str, OpenRun] = {}
        self._lock = threading.RLock()

    def records(self, caller: Caller) -> list[RunRecord]:
        """The latest first."""
        require_owner(caller, "see batches")
        records = []
        for file in self._root.glob("*/run.json"):
            try:
                records.append(_read(file))
            except StorageError as error:
                logger.warning("%s", error)
        return sorted(records, key=lambda record: -record.created)

    def create(self, caller: Caller, uploads: Sequence[Path], experiment: Experiment) -> OpenRun:
        """Save a run and start it. If it is refused, nothing of it stays."""
        require_owner(caller, "run a batch")
        folder = self._root / secrets.token_hex(8)
        with self._lock:
            self._require_rest()
            try:
                with _storing():
                    _gather(uploads, folder / "files")
                    cases = counted_cases(bundled_cases(folder / "files", []))
                    record = RunRecord(folder.name, _title(uploads), time.time(), len(cases), experiment)
                    (folder / "run.json").write_bytes(_RECORD.dump_json(record, indent=2))
            except BaseException:
                shutil.rmtree(folder, ignore_errors=True)
                raise
            return self.start(caller, folder.name)

    def start(self, caller: Caller, run_id: str) -> OpenRun:
        with self._lock:
            if not (run := self.open(caller, run_id)).running:
                self._require_rest()
                run.job = run.new_job()
                run.job.start()
            return run

    def open(self, caller: Caller, run_id: str) -> OpenRun:
        with self._lock:
            folder = self._folder(caller, run_id)
            run = self._open.pop(run_id, None) or OpenRun(self._service, folder, _read(folder / "run.json"))
            for idle in [other for other in self._open.values() if not other.running][: 1 - MOST_OPEN]:
                del self._open[idle.record.id]
            self._open[run_id] = run
            return run

    def delete(self, caller: Caller, run_id: str) -> None:
        with self._lock:
            folder = self._folder(caller, run_id)
            if run := self._open.pop(run_id, None):
                run.job.stop()
                run.job.wait(_STOP_SECONDS)
            with _storing():
                shutil.rmtree(folder)

    def _folder(self, caller: Caller, run_id: str) -> Path:
        require_owner(caller, "see batches")
        if not _ID.fullmatch(run_id) or not (self._root / run_id / "run.json").exists():
            raise InvalidRequest("That run is no longer here. Pick another from the list.")
        return self._root / run_id

    def _require_rest(self) -> None:
        if busy := next((run for run in self._open.values() if run.running), None):
            raise InvalidRequest(f"The run of {busy.record.title} is under way. Wait for it, or stop it first.")


def _read(file: Path) -> RunRecord:
    try:
        return _RECORD.validate_json(file.read_bytes())
    except (OSError, ValidationError, InvalidRequest) as error:
        raise StorageError(f"{file} is damaged, or from a later lenshub. Upgrade, or delete its folder.") from error


def _gather(uploads: Sequence[Path], folder: Path) -> None:
    folder.mkdir(parents=True)
    for upload in uploads:
        if (folder / upload.name).exists():
            raise InvalidRequest(f"Two files are named {upload.name}. Remove one, or send their folders in a zip.")
        if not upload.exists():
            raise InvalidRequest(f"The upload of {upload.name} has expired. Add the files again.")
        if upload.suffix.lower() == ".zip":
            unpack(upload, folder / upload.name if len(uploads) > 1 else folder)
        else:
            shutil.copyfile(upload, folder / upload.name)


def _title(uploads: Sequence[Path]) -> str:
    first = min(uploads, key=lambda upload: upload.suffix.lower() not in TABLE_SUFFIXES)
    return first.name + (f" and {counted(len(uploads) - 1, 'other file')}" if len(uploads) > 1 else "")


@contextmanager
def _storing() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StorageError(f"The run's folder cannot be changed: {error.strerror} ({error.filename}).") from error
