"""Queries on the `kept` table, which holds small JSON values by name."""

from sqlite3 import Connection
from typing import Any

import msgspec

from inglenook.chats.store.database import json_text


def read_kept(db: Connection) -> dict[str, Any]:
    found = db.execute("SELECT name, value FROM kept")
    return {name: msgspec.json.decode(value) for name, value in found}


def keep(db: Connection, name: str, value: object) -> None:
    db.execute("REPLACE INTO kept VALUES (?, ?)", (name, json_text(value)))
