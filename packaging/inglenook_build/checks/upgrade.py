"""Checks that the data folder of the last release, whose history is in format 1, opens whole."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any

from inglenook.chats.store.schema import MIGRATIONS

from .. import desktop
from ..driver import App, expect
from ..models import small_model
from ..places import ROOT

RELEASED = ROOT / "tests/release/format_1"
FIELDS = ("id", "parent", "role", "text", "reasoning", "state")


def upgrades_format_1(app: App) -> None:
    _put_released_data(app)
    app.run("chats", "export", export := app.data / "export")
    before, after = _chats(RELEASED / "export"), _chats(export)
    expect(before and after == before, f"the release's chats, not {after}")
    _expect_upgraded(app)
    hits = [hit["message"] for hit in app.json("chats", "search", "七月")]
    expect(hits == ["july"], f"a search to find an old message, not {hits}")
    # This chat limits its replies' length.
    app.run("chat", "--resume=trip", "--model", small_model(app), typed="Say hello.\n")
    *_, question, reply = app.messages("trip")
    expect(question.parent == "train" and reply.text, f"an old chat to go on, not {reply}")


def opens_format_1_in_the_window(app: App) -> None:
    _put_released_data(app)
    # The title is that of the chat which had the focus when the release was closed.
    with desktop.screen() as screen, app.window(screen, title="^What is the code"):
        app.photograph(screen, "upgraded")
    _expect_upgraded(app)


def _put_released_data(app: App) -> None:
    shutil.copytree(RELEASED / "data", app.data, dirs_exist_ok=True)
    expect(_format(app.data / "chats.sqlite") == 1, "a history in format 1 to start from")
    for file in app.data.rglob("*.json"):
        own_path = json.dumps(app.path_to(app.data))[1:-1]
        file.write_text(file.read_text("utf-8").replace("$DATA", own_path), "utf-8")
    settings = json.loads((file := app.data / "settings.json").read_bytes())
    # These would make the app use the network.
    for name in ("server", "rpc_servers", "remotes", "models"):
        del settings[name]
    file.write_text(json.dumps(settings))


def _expect_upgraded(app: App) -> None:
    expect(_format(app.data / "chats.sqlite") == len(MIGRATIONS), "the newest format")
    expect(_format(app.data / "chats.format-1.backup") == 1, "a backup in the old format")


def _format(history: Path) -> int:
    with closing(sqlite3.connect(history)) as db:
        return int(db.execute("PRAGMA user_version").fetchone()[0])


def _chats(folder: Path) -> dict[str, Any]:
    """By its title, each exported chat's messages, draft and files."""
    return {
        export["chat"]["title"]: (
            [[message[field] for field in FIELDS] for message in export["messages"]],
            export["chat"]["draft"],
            export["documents"],
        )
        for export in (json.loads(file.read_bytes()) for file in folder.glob("*.json"))
    }
