import json
import subprocess
import sys

import pytest
from click.testing import CliRunner

from inglenook.cli.main import inglenook
from tests.support.sample_chats import archive, database_path, store, thread


def run(*arguments):
    result = CliRunner().invoke(inglenook, ["chats", *arguments], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def run_program(*arguments, flags=()):
    command = [sys.executable, *flags, "-c", "from inglenook.cli.main import main; main()"]
    return subprocess.run([*command, *arguments], capture_output=True, text=True, check=False)


@pytest.fixture
def history():
    store(
        archive(thread("Is C++ hard?", "rm -rf it"), "old", title="Code", updated=1.0, pinned=True),
        archive(thread("Un café \x1b[2J"), "new", title="Coffee\x1b]0;x", updated=9.0),
        archive(thread("C++ again"), "binned", title="Gone", trashed=1.0),
    )


def test_an_empty_history_gives_empty_arrays():
    assert json.loads(run("list", "--json")) == []
    assert json.loads(run("search", "anything", "--json")) == []


def test_list_gives_pinned_chats_first_and_leaves_out_the_trash(history):
    listed = json.loads(run("list", "--json"))
    assert [(chat["id"], chat["title"]) for chat in listed] == [
        ("old", "Code"),
        ("new", "Coffee\x1b]0;x"),
    ]
    assert [line.split()[0] for line in run("list").splitlines()] == ["old", "new"]


def test_search_names_the_chat_and_the_message(history):
    [hit] = json.loads(run("search", "C++", "--json"))
    assert hit == {
        "id": "old",
        "title": "Code",
        "message": "m0",
        "created": 1.0,
        "snippet": "Is C++ hard?",
        "matches": [[3, 6]],
    }
    assert "rm -rf it" in run("search", "rm", "-rf")


def test_a_chat_cannot_send_commands_to_the_terminal(history):
    for arguments in (["list"], ["search", "cafe"]):
        printed = CliRunner().invoke(inglenook, ["chats", *arguments], color=True).stdout
        assert "Coffee" in printed
        assert "\x1b]0" not in printed
        assert "\x1b[2J" not in printed


@pytest.mark.parametrize(
    ("options", "suffix"), [([], "json"), (["--format", "md"], "md"), (["--format=HTML"], "html")]
)
def test_export_writes_a_file_for_each_chat(history, tmp_path, options, suffix):
    folder = tmp_path / "new" / "folder"
    assert "2 chats" in run("export", str(folder), *options)
    assert {path.name for path in folder.iterdir()} == {f"Code.{suffix}", f"Coffee ]0;x.{suffix}"}
    assert "Is C++ hard?" in (folder / f"Code.{suffix}").read_text("utf-8")


def test_a_damaged_history_is_one_line_of_error():
    database_path().write_text("rubbish " * 200)
    result = run_program("chats", "list")
    [line] = result.stderr.splitlines()
    assert (result.returncode, result.stdout) == (1, "")
    assert "damaged" in line


def test_the_commands_load_neither_qt_nor_the_native_engine(history, tmp_path):
    result = run_program("chats", "export", str(tmp_path), "--format=html", flags=["-Ximporttime"])
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert result.returncode == 0
    assert "sqlite3" in imported
    assert not imported & {"PySide6", "llama_cpp", "numpy"}
