"""Uploads go after a stated time, and their folder with the process."""

import os

import pytest
from gradio.utils import get_upload_folder

from hub.server.uploads import expiring_uploads, private_upload_folder, sweep
from tests.loopback import wait_until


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
