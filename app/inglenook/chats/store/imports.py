"""Merging imported chats into the history, with a record from which an import can be undone."""

import hashlib
import re
import time
from collections.abc import Set
from sqlite3 import Connection
from typing import Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from inglenook.chats.records import Chat, Message
from inglenook.chats.store import (
    chat_rows,
    deleted_messages,
    documents,
    hidden,
    images,
    message_rows,
    prompts,
)
from inglenook.chats.store.archive import Archive, images_of
from inglenook.chats.store.chat_rows import CHAT_KEY
from inglenook.chats.tree import Tree, nearest_left, without
from inglenook.clean_text import json_text

Merged = Literal["imported", "updated", "already"]
Undone = Literal["removed", "reverted", "kept"]
_IMAGE_PLACEHOLDER = re.compile(r"^\[Image not imported(?:: .*)?\]$\n*", re.MULTILINE)


class Import(Struct, frozen=True):
    """An import that can still be undone."""

    id: int
    source: str
    created: float
    chats: int


class _Change(Struct, frozen=True):
    """What one import did to one chat."""

    added: dict[str, int]
    """The length of each added message, by its id. A changed length shows a continued reply."""
    before: Chat | None
    after: Chat


def begin(db: Connection, source: str) -> int:
    query = "INSERT INTO imports (source, created) VALUES (?, ?) RETURNING key"
    [(key,)] = db.execute(query, (source, time.time()))
    return int(key)


def list_imports(db: Connection) -> list[Import]:
    """The imports that can still be undone, newest first."""
    found = db.execute(
        """SELECT key, source, created, count(*) FROM imports JOIN imported ON import = key
        GROUP BY key ORDER BY key DESC"""
    )
    return [Import(*row) for row in found]


def chats_of(db: Connection, import_: int) -> list[str]:
    query = "SELECT id FROM imported JOIN chats ON chat = key WHERE import = ?"
    return [chat for (chat,) in db.execute(query, (import_,))]


class Merge(Struct, frozen=True):
    """What importing one chat will change. It is worked out by reading alone."""

    before: Chat | None
    after: Chat
    added: list[Message]
    switched: list[Message] = []
    """Stored messages whose `chosen` changes."""
    prompts: list[tuple[str, str]] = []
    """The id and the whole prompt of each reply that is added to a stored chat."""


def merge(db: Connection, import_: int, archive: Archive) -> Merged:
    """Add a chat, or the messages that it lacks. No stored message's text is ever changed."""
    if not (change := plan(db, archive)):
        return "already"
    chat_rows.save_chat(db, change.after)
    message_rows.save_messages(db, change.after.id, change.added)
    return finish(db, import_, archive, change)


def finish(db: Connection, import_: int, archive: Archive, change: Merge) -> Merged:
    """Store the rest of a merge whose chat and added messages are in place."""
    chat = change.after.id
    documents.save(db, chat, archive.documents)
    images.save(db, chat, archive.images)
    if not change.before:
        prompts.add(db, chat, archive.prompts)
    elif archive.documents or archive.images:
        _drop_unused(db, change.after)
    _save_choices(db, chat, change.switched)
    for reply, prompt in change.prompts:
        prompts.save(db, chat, reply, prompt, None)
    _record(db, import_, change.added, change.before, change.after)
    return "updated" if change.before else "imported"


def plan(db: Connection, archive: Archive) -> Merge | None:
    """Work out the merge of a chat. None if the history has all of its messages."""
    if not (before := chat_rows.read_chat(db, archive.chat.id)):
        return Merge(None, archive.chat, archive.messages)
    stored = {message.id: message for message in message_rows.read_messages(db, before.id)}
    deleted = deleted_messages.read(db, before.id)
    names = _names_here(archive.messages, stored, deleted.keys())
    forks = {message.parent for message in stored.values()}
    new = []
    for message in archive.messages:
        if names[message.id] not in stored:
            parent = None if message.parent is None else names[message.parent]
            chosen = message.chosen and parent not in forks
            new.append(replace(message, id=names[message.id], parent=parent, chosen=chosen))
    # What the user deleted stays deleted, and so do the summaries and prompts that may quote it.
    if quotes_deleted := not deleted.keys().isdisjoint(names.values()):
        new = [replace(message, summary=None) for message in without(new, deleted)]
    # A chat that was imported before its project was joins it now.
    project = archive.chat.project if before.project is None else before.project
    if not new and project != before.project and project:
        return Merge(before, replace(before, project=project), [])
    if not new:
        return None
    tree = Tree([*stored.values(), *new], before.leaf)
    newer = archive.chat.updated >= before.updated
    # Switch to the export's branch only if the one showing now came from an export too. A branch
    # that the user wrote here goes on showing.
    theirs = before.leaf in (None, *names, *names.values()) or (
        newer and any(before.leaf in change.added for change in _changes(db, before.id))
    )
    leaf = nearest_left(names.get(archive.chat.leaf or ""), deleted) if theirs else None
    switched = tree.show(leaf) if leaf else []
    after = replace(
        before,
        title=archive.chat.title if newer and not before.named else before.title,
        updated=max(before.updated, archive.chat.updated),
        leaf=tree.leaf,
        project=project,
    )
    added = {message.id: tree.messages[message.id] for message in new}
    seen = (
        (names[reply], prompt)
        for reply, prompt in prompts.in_full(archive.prompts)
        if names.get(reply) in added and not quotes_deleted
    )
    switched = [message for message in switched if message.id not in added]
    return Merge(before, after, list(added.values()), switched, list(seen))


def undo(db: Connection, import_: int, chat: str) -> Undone:
    """Remove what an import added to a chat, unless the user has replied to or continued it."""
    change, now = _take(db, import_, chat), chat_rows.read_chat(db, chat)
    if not change or not now:
        return "removed"
    messages = message_rows.read_messages(db, chat)
    (later,) = db.execute(
        f"SELECT min(import) FROM imported WHERE chat = {CHAT_KEY} AND import > :import",
        {"chat": chat, "import": import_},
    ).fetchone()
    if later:
        # A later import held these messages too, so they stay until that import is undone.
        _put(db, later, _both(change, _take(db, later, chat)))
        return "kept"
    if any(_rests_on(change, message) for message in messages):
        return "kept"
    if not change.before:
        unsent = (
            (getattr(now, n), getattr(change.after, n)) for n in ("draft", "attached", "queued")
        )
        if any(here and here != imported for here, imported in unsent):
            return "kept"
        hidden.discard(db, chat)
        return "removed"
    for table, column in (("messages", "id"), ("prompts", "message")):
        db.executemany(
            f"DELETE FROM {table} WHERE chat = {CHAT_KEY} AND {column} = :id",
            ({"chat": chat, "id": message} for message in change.added),
        )
    leaf = change.before.leaf if now.leaf in change.added else now.leaf
    tree = Tree((message for message in messages if message.id not in change.added), leaf)
    _save_choices(db, chat, tree.show(tree.leaf) if tree.leaf else [])
    unchanged = {
        name: getattr(change.before, name)
        for name in ("title", "updated", "project")
        if getattr(now, name) == getattr(change.after, name)
    }
    chat_rows.save_chat(db, replace(now, leaf=tree.leaf, **unchanged))
    _drop_unused(db, now)
    return "reverted"


def _drop_unused(db: Connection, chat: Chat) -> None:
    documents.drop_unused(db, chat.id)
    images.keep_only(db, chat.id, images_of(chat, message_rows.read_messages(db, chat.id)))


def _names_here(
    messages: list[Message], stored: dict[str, Message], deleted: Set[str]
) -> dict[str, str]:
    """Map each imported message's id to the id that it has, or will get, in this history.

    A message that was edited in place in the other app gets a new id, and so a new branch.
    """
    by_id = {message.id: message for message in messages}
    names: dict[str, str] = {}
    known = stored.keys() | deleted
    for message in messages:
        path = [message]
        while (above := path[-1].parent) is not None and above not in names:
            path.append(by_id[above])
        for each in reversed(path):
            name, parent = each.id, None if each.parent is None else names[each.parent]
            if name in known:
                fork = hashlib.sha256(f"{name} {parent} {each.text}".encode()).hexdigest()[:32]
                # In LM Studio's files, later messages follow whichever version of a reply is
                # showing, so a message whose parent changed is still the same message.
                moved = parent == each.parent and parent in known and fork not in known
                if not (old := stored.get(name)):
                    name = fork if fork in known else name
                elif not (_same_start(old.text, each.text) and (old.parent == parent or moved)):
                    name = fork
            names[each.id] = name
    return names


def _same_start(stored: str, imported: str) -> bool:
    """One import may have brought an image where another, without its file, left a placeholder."""
    return stored.startswith(imported) or _IMAGE_PLACEHOLDER.sub("", stored).strip().startswith(
        _IMAGE_PLACEHOLDER.sub("", imported).strip()
    )


def _rests_on(change: _Change, message: Message) -> bool:
    if message.id in change.added:
        return message.state == "writing" or _length(message) != change.added[message.id]
    return not change.before or message.parent in change.added


def _length(message: Message) -> int:
    return len(message.text) + len(message.reasoning)


def _save_choices(db: Connection, chat: str, messages: list[Message]) -> None:
    db.executemany(
        f"UPDATE messages SET chosen = :chosen WHERE chat = {CHAT_KEY} AND id = :id",
        ({"chat": chat, "id": message.id, "chosen": message.chosen} for message in messages),
    )


def _record(
    db: Connection, import_: int, added: list[Message], before: Chat | None, after: Chat
) -> None:
    change = _Change({message.id: _length(message) for message in added}, before, after)
    # One import can hold a chat twice, as a folder of several exports does.
    _put(db, import_, _both(_take(db, import_, after.id), change))


def _both(first: _Change | None, second: _Change | None) -> _Change:
    changes = [change for change in (first, second) if change]
    return _Change(changes[0].added | changes[-1].added, changes[0].before, changes[-1].after)


def _put(db: Connection, import_: int, change: _Change) -> None:
    db.execute(
        f"INSERT INTO imported VALUES ({CHAT_KEY}, :import, :change)",
        {"chat": change.after.id, "import": import_, "change": json_text(change).encode()},
    )


def _changes(db: Connection, chat: str) -> list[_Change]:
    found = db.execute(f"SELECT change FROM imported WHERE chat = {CHAT_KEY}", {"chat": chat})
    return [msgspec.json.decode(change, type=_Change) for (change,) in found]


def _take(db: Connection, import_: int, chat: str) -> _Change | None:
    found = db.execute(
        f"DELETE FROM imported WHERE chat = {CHAT_KEY} AND import = :import RETURNING change",
        {"chat": chat, "import": import_},
    ).fetchall()
    return msgspec.json.decode(found[0][0], type=_Change) if found else None
