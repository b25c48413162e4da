"""Backing up one data folder, and restoring into another."""

import json
import zipfile

import pytest
from click.testing import CliRunner
from msgspec.structs import replace

from inglenook.chats.project import Project, ProjectArchive
from inglenook.chats.store import chat_rows, kept_rows, project_rows
from inglenook.chats.store.archive import Archive, read_archive
from inglenook.chats.store.prompts import StoredPrompt
from inglenook.cli.main import inglenook
from inglenook.documents.formats import from_text
from inglenook.documents.image_files import read_image
from inglenook.folders import Folders
from inglenook.settings import SettingsFile
from inglenook.transfer.backup import reading
from inglenook_engine.errors import InglenookError
from tests.support.image_files import plain
from tests.support.sample_chats import archive, database, store, thread

SETTINGS = {
    "theme": "dark",
    "text_size": 125,
    "download_folder": "/elsewhere",
    "rpc_servers": ["rpc.test:50052"],
    "remotes": [{"address": "http://llm.test/v1", "models": ["big"]}],
    "server": {"on": True, "host": "0.0.0.0", "port": 5000, "origins": ["*"]},
}
TOOLS = {
    "mcpServers": {"git": {"command": "git-mcp", "env": {"API_KEY": "sesame"}}},
    "allowed": {"git": {"push": "abc"}},
}


def run(command, path):
    words = [command, str(path)]
    return (
        CliRunner().invoke(inglenook, words, catch_exceptions=False, standalone_mode=False).stdout
    )


def history():
    with database() as db:
        chats = {each.id: read_archive(db, each.id) for each in chat_rows.list_chats(db)}
        return chats, project_rows.list_projects(db), kept_rows.read_kept(db).get("presets")


def data(name):
    return Folders.create().data / name


@pytest.fixture
def saved(tmp_path, monkeypatch):
    """A backup and the history that it holds, with a new, empty data folder in use."""
    image = read_image(plain(), "red.png")
    photo = archive(thread("Look", "Red"), "photo", project="p", draft="And", archived=True)
    photo.messages[0] = replace(photo.messages[0], attachments=(image.attachment,))
    prompts, texts = [StoredPrompt(1, "m1", None, ("<s>Look",))], {image.attachment.document: ""}
    store(
        Archive(photo.chat, photo.messages, prompts, texts, [*image.images]),
        archive(thread("Old"), "binned", trashed=5.0),
    )
    with database() as db:
        notes = from_text("Herons nest.", "notes.txt", lines=True)
        birds = Project(id="p", name="Birds", created=1.0, files=(notes.attachment,))
        project_rows.add(db, ProjectArchive(birds, {notes.attachment.document: notes.text}))
        project_rows.add(db, ProjectArchive(Project(id="q", name="Gone", created=1.0, trashed=2.0)))
        kept_rows.keep(db, "presets", {"Terse": {"system_prompt": "Be terse."}})
    data("settings.json").write_text(json.dumps(SETTINGS))
    data("tools.json").write_text(json.dumps(TOOLS))
    assert "2 chats, 2 projects, 1 image" in run("backup", tmp_path / "all.zip")
    before = history()
    monkeypatch.setenv("INGLENOOK_HOME", str(tmp_path / "new"))
    return tmp_path / "all.zip", before


def test_everything_comes_back_once_switched_off_and_without_secrets(saved):
    path, before = saved
    with zipfile.ZipFile(path) as file:
        assert not any(b"sesame" in file.read(name) for name in file.namelist())
    assert "without keys: http://llm.test/v1, rpc.test:50052, git." in run("restore", path)
    assert "2 already there" in run("restore", path)
    assert history() == before
    settings, tools = (json.loads(data(f"{n}.json").read_text()) for n in ("settings", "tools"))
    assert (settings["theme"], settings["download_folder"]) == ("dark", None)
    assert (settings["rpc_servers"], settings["remotes"][0]["models"]) == ([], [])
    server = [settings["server"][name] for name in ("on", "host", "port", "origins")]
    assert server == [False, "127.0.0.1", 5000, []]
    assert ([s["enabled"] for s in tools["mcpServers"].values()], tools["allowed"]) == ([False], {})


def test_what_is_here_stays_and_the_backups_version_stands_beside_it(saved):
    store(archive(thread("Mine"), "binned"))
    with database() as db:
        kept_rows.keep(db, "presets", {"Terse": {"system_prompt": "Mine."}})
    data("settings.json").write_text('{"theme": "light"}')
    data("tools.json").write_text('{"mcpServers": {"Git": {"command": "mine"}}}')
    run("restore", saved[0])
    chats, _, presets = history()
    assert [message.text for message in chats["binned"].messages] == ["Mine", "Old"]
    assert chats["binned"].chat.trashed is None
    assert [each["system_prompt"] for each in presets.values()] == ["Mine.", "Be terse."]
    settings = json.loads(data("settings.json").read_text())
    assert (settings["theme"], settings["text_size"]) == ("light", 125)
    assert [*json.loads(data("tools.json").read_text())["mcpServers"]] == ["Git", "git (2)"]


@pytest.mark.parametrize("damage", ["cut", "changed", "missing", "large"])
def test_a_damaged_or_oversized_backup_changes_nothing(saved, damage, monkeypatch):
    path, _ = saved
    with zipfile.ZipFile(path) as file:
        parts = {name: file.read(name) for name in file.namelist()}
    last = parts.pop("chats/2.json")
    if damage != "missing":
        parts["chats/2.json"] = last + b" " * (damage == "changed")
    with zipfile.ZipFile(path, "w") as file:
        for name, content in parts.items():
            file.writestr(name, content)
    if damage == "cut":
        path.write_bytes(path.read_bytes()[:-30])
    if damage == "large":
        monkeypatch.setattr(reading, "IMPORT_LIMIT", 1000)
    with pytest.raises(InglenookError, match="limit" if damage == "large" else "is damaged"):
        run("restore", path)
    assert history() == ({}, [], None)
    assert not data("settings.json").exists()


def test_a_project_that_has_lost_a_file_gets_the_backups_version_beside_it(saved):
    with database() as db:
        project_rows.add(db, ProjectArchive(Project(id="p", name="Birds", created=1.0)))
    run("restore", saved[0])
    run("restore", saved[0])
    files = {project.name: [file.name for file in project.files] for project in history()[1]}
    assert files == {"Birds": [], "Birds (from a backup)": ["notes.txt"], "Gone": []}
    assert history()[0]["photo"].chat.project == "p"


def test_one_value_set_here_does_not_keep_out_the_others_of_its_group(tmp_path):
    theirs = {"sampling": {"temperature": 0.2, "top_k": 9}, "load": {"context": 4096}}
    data("settings.json").write_text(
        json.dumps({"models": {"m": theirs}, "engine": {"threads": 3}})
    )
    run("backup", tmp_path / "all.zip")
    here = {"models": {"m": {"sampling": {"top_k": 5}}}, "engine": {"speculate": False}}
    data("settings.json").write_text(json.dumps(here))
    run("restore", tmp_path / "all.zip")
    settings = SettingsFile(data("settings.json")).value
    model = settings.models["m"]
    assert (model.sampling.temperature, model.sampling.top_k, model.load.context) == (0.2, 5, 4096)
    assert (settings.engine.threads, settings.engine.speculate) == (3, False)


def test_an_empty_history_still_brings_its_settings(tmp_path, monkeypatch):
    data("settings.json").write_text('{"theme": "dark"}')
    run("backup", tmp_path / "all.zip")
    monkeypatch.setenv("INGLENOOK_HOME", str(tmp_path / "new"))
    run("restore", tmp_path / "all.zip")
    assert SettingsFile(data("settings.json")).value.theme == "dark"
