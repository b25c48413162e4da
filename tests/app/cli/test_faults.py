"""Commands on a full disk, beside damaged files, and with no display."""

import sqlite3
import sys
from contextlib import closing

import pytest

from inglenook.models import receipts
from tests.support.full_disk import inglenook, needs_file_limit
from tests.support.sample_chats import archive, database_path, store, thread
from tests.support.scripted_app import add_scripted_models


@needs_file_limit
def test_chats_are_exported_when_the_history_cannot_be_written(tmp_path):
    store(archive(thread("heron"), title="Birds"))
    # The limit leaves room for an export, but not for the files that SQLite keeps beside its own.
    done = inglenook("chats", "export", tmp_path / "out", longest_file=4000)
    assert (done.returncode, done.stderr) == (0, "")
    assert "heron" in (tmp_path / "out" / "Birds.json").read_text()


@needs_file_limit
def test_a_model_is_removed_on_a_full_disk_beside_a_damaged_history(home):
    add_scripted_models()
    receipts.write(home / "models" / "first.gguf", receipts.Receipt("owner/first"))
    database_path().write_text("rubbish " * 200)
    done = inglenook("models", "remove", "first", longest_file=0)
    assert (done.returncode, done.stdout) == (0, "Deleted first.\n"), done.stderr
    assert [path.name for path in (home / "models").iterdir()] == ["second.gguf"]


@needs_file_limit
def test_ask_answers_when_the_log_cannot_be_written():
    add_scripted_models("first")
    done = inglenook("ask", "Hi", "--max-tokens", 3, "--json", longest_file=0)
    assert (done.returncode, '"completion_tokens"' in done.stdout) == (0, True), done.stderr
    assert done.stderr.count("inglenook.log cannot be written") == 1
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize("damage", ["a page", "the end"])
def test_the_sound_chats_of_a_damaged_history_are_exported(tmp_path, damage):
    store(archive(thread("heron"), "a", title="Sound"))
    store(archive(thread("x"), "b", title="Spoilt"))
    with closing(sqlite3.connect(database_path())) as db, db:
        db.execute("UPDATE messages SET text = ? WHERE text = 'x'", ("spoilt " * 9000,))
    content = database_path().read_bytes()
    page = (content.rindex(b"spoilt " * 500) // 4096 - 3) * 4096
    rest = b"\xff" * 4096 + content[page + 4096 :] if damage == "a page" else b""
    database_path().write_bytes(content[:page] + rest)

    done = inglenook("chats", "export", tmp_path / "out")

    assert [path.name for path in (tmp_path / "out").iterdir()] == ["Sound.json"]
    assert (done.returncode, "Spoilt" in done.stderr) == (1, True)
    assert database_path().read_bytes() == content[:page] + rest


def test_a_cache_or_log_folder_that_cannot_be_made_stops_no_command(home):
    store(archive(thread("x"), title="Kept"))
    for name in ("cache", "logs"):
        (home / name).rmdir()
        (home / name).touch()
    done = inglenook("chats", "list")
    assert (done.returncode, "Kept" in done.stdout) == (0, True)
    assert "cannot be made" in done.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems always have a display.")
def test_with_no_display_the_terminal_is_offered(monkeypatch):
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"):
        monkeypatch.delenv(name, raising=False)
    done = inglenook()
    assert done.returncode == 1
    assert "needs a display" in done.stderr
    assert "`inglenook chat`" in done.stderr
