"""A Space's feedback in a dataset, through the real CommitScheduler and the stand-in Hub."""

import json
from contextlib import ExitStack, closing
from itertools import count

import pytest

from hub.chats.feedback import backup, dataset
from hub.core.errors import StorageError
from hub.service import OWNER
from tests.judging import answered, rated, unzipped
from tests.loopback import wait_until
from tests.scripted import ScriptedBackend, scripted_service
from tests.service.asking import VISITOR
from tests.stand_in.datasets import Dataset
from tests.stand_in.spaces import Account
from tests.stand_in.wire import Refusal

NAME = "acme/demo-feedback"


@pytest.fixture
def start(stand_in, tmp_path, monkeypatch):
    """Each call is a start of the Space, on a wiped disk."""
    stand_in.spaces.accounts["hf_acme"] = Account("acme")
    monkeypatch.setenv("HF_TOKEN", "hf_acme")
    runs = count()
    with ExitStack() as services:

        def start_space(**settings):
            settings = {"data_dir": tmp_path / str(next(runs)), "space_id": "acme/demo", "feedback": True, **settings}
            service = services.enter_context(closing(scripted_service(ScriptedBackend(), **settings)))
            service.start()
            service.feedback.backup.flush()
            return service

        yield start_space


def sent(hub, name=NAME):
    """The dataset's rows, and its attachments."""
    files = hub.datasets.repos[name].files
    lines = [line for path in sorted(files) if path.endswith(".jsonl") for line in files[path].splitlines()]
    return [json.loads(line) for line in lines], {path for path in files if path.startswith("files/")}


def prompts(hub):
    return sorted(row["prompt"] for row in sent(hub)[0])


def test_the_scheduler_sends_it_to_a_private_dataset_unasked(start, stand_in, monkeypatch):
    monkeypatch.setattr(backup, "EVERY_MINUTES", 0.002)
    entry = rated(start(feedback_dataset="acme/chosen"), VISITOR)
    wait_until(lambda: sent(stand_in, "acme/chosen")[0])
    assert sent(stand_in, "acme/chosen") == ([entry.model_dump(mode="json")], set(entry.file))
    assert stand_in.datasets.repos["acme/chosen"].private


def test_it_outlasts_a_wiped_disk_and_a_start_commits_nothing(start, stand_in, tmp_path):
    first = start()
    entry = rated(first, VISITOR)
    first.close()
    second = start()
    assert not [call for call in stand_in.calls if "/files/" in call.path]
    assert second.feedback.write_zip(OWNER, tmp_path / "feedback.zip") == set()
    rows, files = unzipped(tmp_path / "feedback.zip")
    assert rows == [entry.model_dump(mode="json")]
    assert files == {entry.file[0]: stand_in.datasets.repos[NAME].files[entry.file[0]]}
    second.close()
    assert len(stand_in.datasets.repos[NAME].history) == 2


def test_a_change_replaces_its_row(start, stand_in):
    service, chat = start(), answered("Hi")
    for rating in ("good", "bad"):
        service.feedback.rate(VISITOR, chat, chat.current, rating)
        service.feedback.backup.flush()
        assert [row["verdict"] for row in sent(stand_in)[0]] == [rating]


def test_what_is_deleted_leaves_the_dataset_whichever_run_sent_it(start, stand_in):
    first = start()
    kept, twin, alone = (rated(first, VISITOR, text=text, seed=len(text)) for text in ("kept", "twin", "alone"))
    first.close()
    second = start()
    for entry in (twin, alone):
        second.feedback.remove(OWNER, entry.id)
    second.close()
    assert (prompts(stand_in), sent(stand_in)[1]) == (["kept"], set(kept.file))
    assert [summary.id for summary in start().feedback.everyones(OWNER)] == [kept.id]


def test_two_runs_that_overlap_lose_nothing(start, stand_in):
    old, new = start(), start()
    rated(old, VISITOR, text="old")
    rated(new, VISITOR, text="new")
    stand_in.datasets.repos[NAME].before_commit = old.close
    new.feedback.backup.flush()
    assert (prompts(stand_in), new.feedback.backup.problem) == (["new", "old"], "")
    assert len(new.feedback.everyones(OWNER)) == 2


def test_another_run_does_not_bring_back_what_a_visitor_took_back(start, stand_in):
    space = start()
    entry = rated(space, VISITOR)
    space.feedback.backup.flush()
    laptop = start()
    space.feedback.remove(VISITOR, entry.id)
    space.close()
    laptop.close()
    assert sent(stand_in) == ([], set())


def test_much_feedback_goes_in_bounded_commits_and_shards(start, stand_in, monkeypatch):
    monkeypatch.setattr(dataset, "COMMIT_ENTRIES", 2)
    monkeypatch.setattr(dataset, "SHARD_BYTES", 100)
    service = start()
    for number in range(5):
        rated(service, VISITOR, text=str(number))
    service.close()
    assert prompts(stand_in) == list("01234")
    assert sum(path.endswith(".jsonl") for path in stand_in.datasets.repos[NAME].files) == 3


def test_rows_that_cannot_be_read_are_counted_and_left(start, stand_in):
    first = start()
    entry = rated(first, VISITOR)
    first.close()
    files = stand_in.datasets.repos[NAME].files
    (shard,) = (path for path in files if path.endswith(".jsonl"))
    files[shard] += b'{"version": 2}\n'
    second = start()
    second.feedback.remove(OWNER, entry.id)
    second.close()
    assert (sent(stand_in), second.feedback.backup.unreadable) == (([{"version": 2}], set()), 1)


def test_a_picture_that_cannot_be_had_is_reported(start, stand_in, tmp_path):
    first = start()
    entry = rated(first, VISITOR)
    first.close()
    del stand_in.datasets.repos[NAME].files[entry.file[0]]
    second = start()
    assert second.feedback.write_zip(OWNER, tmp_path / "feedback.zip") == set(entry.file)
    stand_in.refusal = Refusal(403)
    with pytest.raises(StorageError, match="could not be fetched"):
        second.feedback.fetch_files(OWNER)


def test_nothing_goes_to_a_public_dataset_until_it_is_private(start, stand_in):
    public = stand_in.datasets.repos[NAME] = Dataset(private=False)
    service = start()
    rated(service, VISITOR, text="waiting")
    service.feedback.backup.flush()
    assert "Make it private" in service.feedback.backup.problem
    assert prompts(stand_in) == []
    public.private = True
    service.feedback.backup.flush()
    assert (prompts(stand_in), service.feedback.backup.problem) == (["waiting"], "")


@pytest.mark.parametrize("token", ["", "hf_revoked"])
def test_without_a_good_token_it_waits_and_the_owner_is_told(start, stand_in, monkeypatch, caplog, token):
    monkeypatch.setenv("HF_TOKEN", token)
    service = start()
    rated(service, VISITOR, text="waiting")
    assert "Set HF_TOKEN" in service.feedback.backup.problem
    assert caplog.text.count("Set HF_TOKEN") == 1
    assert bool(stand_in.calls) == bool(token)
    monkeypatch.setenv("HF_TOKEN", "hf_acme")
    service.close()
    assert prompts(stand_in) == ["waiting"]
