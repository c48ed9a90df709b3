"""Uploads go after a stated time, and their folder with the process."""

import os
import subprocess
import sys
from pathlib import Path

import httpx
import pytest
from gradio.utils import get_upload_folder

from hub.server.uploads import expiring_uploads, private_upload_folder, sweep
from tests.chat_client import ChatClient
from tests.loopback import wait_until
from tests.scripted import ScriptedBackend, scripted_service
from tests.serving import serve


def test_what_arrives_expires_and_the_pages_own_files_stay(tmp_path, monkeypatch):
    monkeypatch.setenv("GRADIO_TEMP_DIR", str(tmp_path / "shared"))
    with private_upload_folder() as folder:
        assert get_upload_folder() == str(folder) != str(tmp_path / "shared")
        (folder / "example.png").touch()
        (tmp_path / "upload").mkdir()
        (tmp_path / "upload" / "photo.jpg").touch()
        with expiring_uploads(folder, seconds=0.05):
            (tmp_path / "upload").rename(folder / "upload")
            wait_until(lambda: not (folder / "upload").exists())
        assert (folder / "example.png").exists()
    assert not folder.exists()


@pytest.mark.parametrize("was_set", [True, False])
def test_the_programs_own_folder_for_gradio_is_restored_even_after_a_failure(tmp_path, monkeypatch, was_set):
    monkeypatch.setenv("GRADIO_TEMP_DIR", str(tmp_path))
    if not was_set:
        monkeypatch.delenv("GRADIO_TEMP_DIR")
    with pytest.raises(KeyboardInterrupt), private_upload_folder():
        raise KeyboardInterrupt
    assert os.environ.get("GRADIO_TEMP_DIR") == (str(tmp_path) if was_set else None)


def test_a_sweep_takes_only_what_is_older_than_the_cutoff(tmp_path):
    photo = tmp_path / "photo.jpg"
    photo.touch()
    sweep(tmp_path, set(), cutoff=photo.stat().st_mtime - 60)
    assert photo.exists()
    sweep(tmp_path, set(), cutoff=photo.stat().st_mtime + 60)
    assert not photo.exists()


def test_a_start_removes_the_uploads_of_a_killed_server_and_spares_a_running_ones(tmp_path, monkeypatch):
    monkeypatch.setenv("GRADIO_TEMP_DIR", str(tmp_path))
    script = "from hub.server.uploads import *\nwith private_upload_folder() as it: print(it, flush=True); input()"
    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        theirs = Path(other.stdout.readline().strip().decode())
        with private_upload_folder():
            assert theirs.is_dir()
        other.kill()
    with private_upload_folder():
        pass
    assert list(tmp_path.iterdir()) == []


def test_an_upload_is_served_and_attached_only_for_its_sender(tmp_path):
    with (
        serve(scripted_service(ScriptedBackend(), data_dir=tmp_path, share=True)) as app,
        httpx.Client(base_url=app.url) as sender,
        httpx.Client(base_url=app.url) as other,
    ):
        for visitor in (sender, other):
            visitor.get("/")
        (path,) = sender.post("/gradio_api/upload", files={"files": ("note.txt", b"a private note")}).json()
        assert sender.get(f"/gradio_api/file={path}").text == "a private note"
        for route in (f"file={path}", f"file/{path}", f"file={path.replace('/note', '//note')}"):
            assert other.get(f"/gradio_api/{route}").status_code == 404
        attach = {"action": "attach", "uploads": [{"id": "1", "path": path, "name": "note.txt"}]}
        assert [ChatClient(visitor).call(attach).status_code for visitor in (sender, other)] == [200, 403]
