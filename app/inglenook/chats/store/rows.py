"""Chats, messages and small kept values, to and from their rows."""

from collections.abc import Iterable
from sqlite3 import Connection
from typing import Any

import msgspec

from inglenook import search_terms
from inglenook.chats.records import Chat, ChatSettings, ChatSummary, Message, Problem, ReplyReport
from inglenook.documents.records import Attachment

CHAT_KEY = "(SELECT key FROM chats WHERE id = :chat)"

_SUMMARY = "id, title, created, updated, pinned, trashed, model, named"
_MESSAGE = (
    "id, parent, role, created, state, pinned, chosen, model, report, problem, text, reasoning, "
    "attachments, read_all"
)
_read_report = msgspec.json.Decoder(ReplyReport).decode
_read_problem = msgspec.json.Decoder(Problem).decode
_read_files = msgspec.json.Decoder(tuple[Attachment, ...]).decode


def summarise(chat: Chat) -> ChatSummary:
    return msgspec.convert(chat, ChatSummary, from_attributes=True)


def list_chats(db: Connection, limit: int = -1) -> list[ChatSummary]:
    """Pinned chats, then the newest. The trash is included."""
    found = db.execute(
        f"SELECT {_SUMMARY} FROM chats ORDER BY pinned DESC, updated DESC LIMIT ?", (limit,)
    )
    return [_summary(*row) for row in found]


def read_chat(db: Connection, chat: str) -> Chat | None:
    query = f"SELECT leaf, settings, draft, attached, {_SUMMARY} FROM chats WHERE id = ?"
    if not (row := db.execute(query, (chat,)).fetchone()):
        return None
    leaf, settings, draft, attached, *summary = row
    return Chat(
        leaf=leaf,
        settings=msgspec.json.decode(settings, type=ChatSettings),
        draft=draft,
        attached=_read_files(attached),
        **msgspec.structs.asdict(_summary(*summary)),
    )


def read_messages(db: Connection, chat: str) -> list[Message]:
    """Every branch, in the order written."""
    query = f"SELECT {_MESSAGE} FROM messages WHERE chat = {CHAT_KEY} ORDER BY key"
    return [_message(row) for row in db.execute(query, {"chat": chat})]


def has_more_than(db: Connection, chat: str, count: int) -> bool:
    query = f"SELECT 1 FROM messages WHERE chat = {CHAT_KEY} LIMIT 1 OFFSET :count"
    return bool(db.execute(query, {"chat": chat, "count": count}).fetchall())


def read_newest(db: Connection, chat: Chat, count: int) -> list[Message]:
    """The last `count` messages of the branch that is showing, with their siblings."""
    found = db.execute(
        f"""WITH RECURSIVE forks (above) AS (
            SELECT parent FROM messages WHERE chat = {CHAT_KEY} AND id = :leaf
            UNION ALL
            SELECT parent FROM forks CROSS JOIN messages ON chat = {CHAT_KEY} AND id = above
            LIMIT :count
        )
        SELECT {_MESSAGE} FROM forks
        CROSS JOIN messages ON chat = {CHAT_KEY} AND parent IS above ORDER BY key""",
        {"chat": chat.id, "leaf": chat.leaf, "count": count},
    )
    return [_message(row) for row in found]


def save_chat(db: Connection, chat: Chat) -> None:
    db.execute(
        f"""INSERT INTO chats ({_SUMMARY}, leaf, settings, draft, attached)
        VALUES (:id, '', :created, :updated, 0, NULL, NULL, 0, :leaf, :settings, :draft, :attached)
        ON CONFLICT (id) DO UPDATE
        SET leaf = :leaf, settings = :settings, draft = :draft, attached = :attached""",
        msgspec.structs.asdict(chat)
        | {"settings": _json(chat.settings), "attached": _json(chat.attached)},
    )
    save_summary(db, summarise(chat))


def save_summary(db: Connection, chat: ChatSummary) -> None:
    if not (row := db.execute("SELECT key, title FROM chats WHERE id = ?", (chat.id,)).fetchone()):
        return
    db.execute(
        """UPDATE chats SET title = :title, updated = :updated, pinned = :pinned,
        trashed = :trashed, model = :model, named = :named WHERE id = :id""",
        msgspec.structs.asdict(chat),
    )
    key, title = row
    if title != chat.title:
        db.execute(
            "REPLACE INTO title_terms (rowid, terms) VALUES (?, ?)",
            (key, search_terms.indexed(chat.title)),
        )


def save_messages(
    db: Connection, chat: str, messages: Iterable[Message], writer: str | None = None
) -> None:
    """Add or update messages. `writer` names the process that writes any unfinished reply."""
    for message in messages:
        writing = message.state == "writing"
        [(key,)] = db.execute(
            f"""INSERT INTO messages (chat, writer, {_MESSAGE})
            VALUES ({CHAT_KEY}, :writer, :id, :parent, :role, :created, :state, :pinned, :chosen,
                :model, :report, :problem, :text, :reasoning, :attachments, :read_all)
            ON CONFLICT (chat, id) DO UPDATE SET writer = :writer, state = :state,
                pinned = :pinned, chosen = :chosen, model = :model, report = :report,
                problem = :problem, text = :text, reasoning = :reasoning, read_all = :read_all
            RETURNING key""",
            msgspec.structs.asdict(message)
            | {
                "chat": chat,
                "writer": writer if writing else None,
                "report": message.report and _json(message.report),
                "problem": message.problem and _json(message.problem),
                "attachments": _json(message.attachments) if message.attachments else None,
            },
        )
        if not writing:
            _index(db, key, message.text, message.reasoning)


def writers(db: Connection) -> list[str | None]:
    """The processes that have a reply unfinished."""
    query = "SELECT DISTINCT writer FROM messages WHERE state = 'writing'"
    return [writer for (writer,) in db.execute(query)]


def mark_interrupted(db: Connection, writer: str | None) -> None:
    cut = db.execute(
        """UPDATE messages SET state = 'interrupted', writer = NULL
        WHERE state = 'writing' AND writer IS ? RETURNING key, text, reasoning""",
        (writer,),
    )
    for row in cut.fetchall():
        _index(db, *row)


def delete_chat(db: Connection, chat: str) -> None:
    db.execute("DELETE FROM chats WHERE id = ?", (chat,))


def read_kept(db: Connection) -> dict[str, Any]:
    found = db.execute("SELECT name, value FROM kept")
    return {name: msgspec.json.decode(value) for name, value in found}


def keep(db: Connection, name: str, value: object) -> None:
    db.execute("REPLACE INTO kept VALUES (?, ?)", (name, _json(value)))


def _index(db: Connection, key: int, text: str, reasoning: str) -> None:
    db.execute(
        "REPLACE INTO message_terms (rowid, terms) VALUES (?, ?)",
        (key, search_terms.indexed(f"{text}\n{reasoning}")),
    )


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def _summary(*row: Any) -> ChatSummary:
    chat, title, created, updated, pinned, trashed, model, named = row
    return ChatSummary(chat, title, created, updated, bool(pinned), trashed, model, bool(named))


def _message(row: tuple[Any, ...]) -> Message:
    name, parent, role, created, state, pinned, chosen, model, report, problem, *rest = row
    text, thought, attachments, read_all = rest
    return Message(
        id=name,
        parent=parent,
        role=role,
        created=created,
        state=state,
        pinned=bool(pinned),
        chosen=bool(chosen),
        model=model,
        report=report and _read_report(report),
        problem=problem and _read_problem(problem),
        text=text,
        reasoning=thought,
        attachments=_read_files(attachments) if attachments else (),
        read_all=bool(read_all),
    )
