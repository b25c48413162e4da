import socket
import subprocess
import sys
import tempfile

import pytest

from inglenook.atomic_write import replacing, write_atomically
from inglenook.scratch import scratch_folder

DIES_WHILE_WRITING = """
import os, pathlib, sys, tempfile
from inglenook.atomic_write import replacing
from inglenook.scratch import scratch_folder

tempfile.tempdir = sys.argv[1]
with replacing(pathlib.Path(sys.argv[1], "kept")) as file, scratch_folder() as folder:
    (folder / "download").write_text("half")
    os._exit(0)
"""


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


def test_what_a_dead_process_left_goes_at_the_next_write_and_the_users_files_stay(tmp_path):
    (tmp_path / "kept").write_text("old")
    (tmp_path / ".inglenook-notes.tmp").touch()
    subprocess.run([sys.executable, "-c", DIES_WHILE_WRITING, tmp_path], check=True)
    assert len(names_in(tmp_path)) == 4
    write_atomically(tmp_path / "other", b"new")
    assert names_in(tmp_path) == [".inglenook-notes.tmp", "kept", "other"]
    assert (tmp_path / "kept").read_text() == "old"


def test_a_file_that_a_running_process_is_writing_stays(tmp_path):
    with replacing(tmp_path / "backup.zip") as file:
        file.write(b"whole")
        subprocess.run([sys.executable, "-c", DIES_WHILE_WRITING, tmp_path], check=True)
    assert (tmp_path / "backup.zip").read_bytes() == b"whole"


def test_what_another_computer_writes_to_a_shared_folder_stays(tmp_path, monkeypatch):
    subprocess.run([sys.executable, "-c", DIES_WHILE_WRITING, tmp_path], check=True)
    theirs = names_in(tmp_path)
    monkeypatch.setattr(socket, "gethostname", lambda: "another computer")
    write_atomically(tmp_path / "other", b"new")
    assert names_in(tmp_path) == [*theirs, "other"]


@pytest.mark.skipif(sys.platform == "win32", reason="Links need a privilege")
def test_a_link_with_a_leftovers_name_is_not_followed(tmp_path):
    (shared := tmp_path / "shared").mkdir()
    (letters := tmp_path / "letters").mkdir()
    (letters / "mine").touch()
    subprocess.run([sys.executable, "-c", DIES_WHILE_WRITING, shared], check=True)
    leftover = next(path for path in shared.iterdir() if path.is_file())
    leftover.unlink()
    leftover.symlink_to(letters)
    write_atomically(shared / "other", b"new")
    assert names_in(letters) == ["mine"]


@pytest.mark.skipif(sys.platform == "win32", reason="POSIX permissions")
def test_a_scratch_folder_is_private_and_goes_with_its_content(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with scratch_folder() as folder:
        (folder / "download").touch()
        assert folder.stat().st_mode & 0o777 == 0o700
    assert names_in(tmp_path) == []
