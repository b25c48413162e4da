"""Queries on the `messages` table."""

from collections.abc import Iterable, Mapping
from sqlite3 import Connection
from typing import Any, get_args

import msgspec

from inglenook import search_terms
from inglenook.chats.calls.step import CallStep
from inglenook.chats.records import (
    Chat,
    Message,
    MessageState,
    Problem,
    ReplyReport,
    Step,
    Summary,
    plain_steps,
    with_calls_ended,
)
from inglenook.chats.store.chat_rows import CHAT_KEY, read_attachments
from inglenook.chats.store.columns import JsonColumn, read_text, read_time, report_damage
from inglenook.clean_text import json_text

_MESSAGE = (
    "id, parent, role, created, state, pinned, chosen, model, report, problem, text, reasoning, "
    "attachments, read_all, steps, summary"
)
_STATES = get_args(MessageState)
_read_report = JsonColumn[ReplyReport | None]("a reply’s figures", ReplyReport, None)
_read_problem = JsonColumn[Problem | None]("a reply’s error", Problem, None)
_read_summary = JsonColumn[Summary | None]("a summary", Summary, None)
read_steps = JsonColumn[tuple[Step, ...]]("a reply’s steps", tuple[Step, ...], ())


def read_messages(db: Connection, chat: str) -> list[Message]:
    """The messages of every branch, in the order written."""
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


def save_messages(
    db: Connection,
    chat: str,
    messages: Iterable[Message],
    writer: str | None = None,
    keys: Mapping[str, int] | None = None,
) -> None:
    """Add or update messages. `writer` names the process that writes any unfinished reply.

    A new message gets the row key that `keys` has for its id, if that is free.
    """
    for message in messages:
        writing, text, reasoning = message.state == "writing", message.text, message.reasoning
        [(key,)] = db.execute(
            f"""INSERT INTO messages (key, chat, writer, {_MESSAGE})
            VALUES ((SELECT :key WHERE NOT EXISTS (SELECT 1 FROM messages WHERE key = :key)),
                {CHAT_KEY}, :writer, :id, :parent, :role, :created, :state, :pinned, :chosen,
                :model, :report, :problem, :text, :reasoning, :attachments, :read_all, :steps,
                :summary)
            ON CONFLICT (chat, id) DO UPDATE SET writer = :writer, state = :state,
                pinned = :pinned, chosen = :chosen, model = :model, report = :report,
                problem = :problem, text = :text, reasoning = :reasoning, read_all = :read_all,
                steps = :steps, summary = :summary
            RETURNING key""",
            msgspec.structs.asdict(message)
            | {
                "key": keys.get(message.id) if keys else None,
                "chat": chat,
                "text": text,
                "reasoning": reasoning,
                "steps": None if message.is_plain else json_text(message.steps),
                "writer": writer if writing else None,
                "report": message.report and json_text(message.report),
                "problem": message.problem and json_text(message.problem),
                "summary": message.summary and json_text(message.summary),
                "attachments": json_text(message.attachments) if message.attachments else None,
            },
        )
        if not writing:
            _index(db, key, text, reasoning, message.steps)


def writers(db: Connection) -> list[str | None]:
    """The processes that have a reply unfinished."""
    query = "SELECT DISTINCT writer FROM messages WHERE state = 'writing'"
    return [writer for (writer,) in db.execute(query)]


def mark_interrupted(db: Connection, writer: str | None) -> None:
    cut = db.execute(
        """UPDATE messages SET state = 'interrupted', writer = NULL
        WHERE state = 'writing' AND writer IS ? RETURNING key, text, reasoning, steps""",
        (writer,),
    )
    for key, text, reasoning, steps in cut.fetchall():
        _index(db, key, text, reasoning, read_steps(steps))


def searchable_calls(steps: Iterable[Step]) -> str:
    """The names, arguments and results of the calls among `steps`."""
    return "\n".join(f"{step.name}\n{step.text}" for step in steps if isinstance(step, CallStep))


def _index(db: Connection, key: int, text: str, reasoning: str, steps: Iterable[Step]) -> None:
    db.execute(
        "REPLACE INTO message_terms (rowid, terms) VALUES (?, ?)",
        (key, search_terms.indexed(f"{text}\n{reasoning}\n{searchable_calls(steps)}")),
    )


def _message(row: tuple[Any, ...]) -> Message:
    name, parent, role, created, state, pinned, chosen, model, report, problem, *rest = row
    text, reasoning, attachments, read_all, steps, summary = rest
    report = _read_report(report)
    if role not in ("user", "assistant") or state not in _STATES:
        report_damage("a message’s role or state")
        role, state = "user" if role == "user" else "assistant", "complete"
    steps = read_steps(steps)
    if state != "writing":  # A crash leaves a call stored as waiting or as running.
        steps = with_calls_ended(steps, "interrupted")
    return Message(
        id=name,
        parent=parent,
        role=role,
        created=read_time(created),
        state=state,
        pinned=bool(pinned),
        chosen=bool(chosen),
        model=model,
        report=report,
        problem=_read_problem(problem),
        steps=steps or plain_steps(read_text(text), read_text(reasoning), report),
        attachments=read_attachments(attachments),
        read_all=bool(read_all),
        summary=_read_summary(summary),
    )
