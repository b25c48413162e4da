"""Queries on the `kept` table, which holds small JSON values by name."""

from sqlite3 import Connection
from typing import Any

from inglenook.chats.store.columns import JsonColumn
from inglenook.clean_text import json_text


def read_kept(db: Connection) -> dict[str, Any]:
    found = db.execute("SELECT name, value FROM kept")
    return {name: JsonColumn(f"the saved “{name}”", Any, None)(value) for name, value in found}


def keep(db: Connection, name: str, value: object) -> None:
    db.execute("REPLACE INTO kept VALUES (?, ?)", (name, json_text(value)))
