"""Searching every title and message. Results are by chat, newest first, a page at a time."""

import re
from collections.abc import Iterator
from itertools import islice
from sqlite3 import Connection
from typing import Any

import msgspec
from msgspec import Struct

from inglenook import search_terms
from inglenook.chats.records import SearchHit
from inglenook.chats.store import message_rows, snippets
from inglenook.chats.store.columns import read_text, read_time
from inglenook_engine.errors import InglenookError

LONGEST_SEARCH = 1000
SHORTEST_PREFIX = 3
"""A search word of this length also matches longer words. Shorter ones would match too many."""
_FEW = 5000
"""Up to this many matching messages, it is quicker to look up their chats than to try each chat."""


class SearchScope(Struct, frozen=True, kw_only=True):
    """Which of a search's results to return. A limit of None is no limit."""

    chats: int | None = 25
    messages: int | None = 1
    """How many of each chat's matching messages, from the newest."""
    after: tuple[float, str] | None = None
    """The `updated` and the id of the last chat of the page before."""
    only: str | None = None
    """The id of the one chat to search."""
    project: str | None = None
    """The id of the project whose chats to search."""


class ChatHits(Struct, frozen=True):
    """What a search found in one chat."""

    chat: str
    title: str
    updated: float
    hits: tuple[SearchHit, ...]
    """The title if it matches, and then messages, newest first."""
    more: int
    """How many matching messages are not in `hits`."""


def search(db: Connection, text: str, limit: int | None) -> list[SearchHit]:
    """Every hit in the newest `limit` chats that have any."""
    found = search_chats(db, text, SearchScope(chats=limit, messages=None))
    return [hit for chat in found for hit in chat.hits]


def search_chats(db: Connection, text: str, scope: SearchScope) -> list[ChatHits]:
    """The chats outside the trash with a title or a message that holds every word of `text`."""
    if len(text) > LONGEST_SEARCH:
        raise InglenookError("The search is longer than the limit of 1,000 characters. Shorten it.")
    words = (search_terms.split(word.strip("\"'“”‘’,;") or word) for word in text.split())
    phrases = [list(phrase) for phrase in dict.fromkeys(map(tuple, words)) if phrase]
    if not phrases:
        return []
    query = " ".join(
        f'"{search_terms.join(phrase)}"' + "*" * _is_prefix(phrase) for phrase in phrases
    )
    pattern = re.compile("|".join(map(_pattern, sorted(phrases, key=len, reverse=True))))
    return list(islice(_matching_chats(db, query, pattern, scope), scope.chats))


def _matching_chats(
    db: Connection, query: str, pattern: re.Pattern[str], scope: SearchScope
) -> Iterator[ChatHits]:
    # The index is read once, for keys alone. Finding the chat of every message that holds a common
    # word would take far longer than trying the newest chats until the page is full.
    titles, messages = (
        _keys(db, f"SELECT rowid AS key FROM {table} WHERE {table} MATCH ?", query)
        for table in ("title_terms", "message_terms")
    )
    for key, chat, title, updated in _candidates(db, titles, messages, scope):
        own = messages & _keys(db, "SELECT key FROM messages WHERE chat = ?", key)
        if not own and key not in titles:
            continue
        title, updated, hits = read_text(title), read_time(updated), []
        if key in titles:
            hits.append(SearchHit(chat, title, None, updated, *snippets.of_text(title, pattern)))
        shown = sorted(own, reverse=True)[: scope.messages]
        hits += (_message_hit(db, chat, title, message, pattern) for message in shown)
        yield ChatHits(chat, title, updated, tuple(hits), len(own) - len(shown))


def _candidates(
    db: Connection, titles: set[int], messages: set[int], scope: SearchScope
) -> list[Any]:
    """The chats in `scope` that may hold a match, newest first."""
    conditions = ["trashed IS NULL", "hidden IS NULL"]
    values: list[object] = []
    if scope.only:
        conditions.append("id = ?")
        values.append(scope.only)
    if scope.project:
        conditions.append("project = ?")
        values.append(scope.project)
    if scope.after:
        conditions.append("(updated, id) < (?, ?)")
        values += scope.after
    if len(messages) <= _FEW:
        conditions.append(
            """key IN (SELECT value FROM json_each(?) UNION
            SELECT chat FROM json_each(?) CROSS JOIN messages ON messages.key = value)"""
        )
        values += (str(list(keys)) for keys in (titles, messages))
    return db.execute(
        f"""SELECT key, id, title, updated FROM chats WHERE {" AND ".join(conditions)}
        ORDER BY updated DESC, id DESC""",
        values,
    ).fetchall()


def _keys(db: Connection, query: str, value: object) -> set[int]:
    """The `key` column of a query. As one JSON array it comes several times faster than as rows."""
    [(keys,)] = db.execute(f"SELECT json_group_array(key) FROM ({query})", (value,))
    return msgspec.json.decode(keys, type=set[int])


def _message_hit(
    db: Connection, chat: str, title: str, key: int, pattern: re.Pattern[str]
) -> SearchHit:
    query = "SELECT id, created, text, reasoning, steps FROM messages WHERE key = ?"
    [(message, created, answer, reasoning, steps)] = db.execute(query, (key,))
    snippet = snippets.of_markdown(read_text(answer), pattern)
    if not snippet[1] and reasoning:
        snippet = snippets.of_markdown(read_text(reasoning), pattern)
    if not snippet[1] and (calls := message_rows.searchable_calls(message_rows.read_steps(steps))):
        snippet = snippets.of_text(calls, pattern)
    return SearchHit(chat, title, message, read_time(created), *snippet)


def _is_prefix(phrase: list[str]) -> bool:
    return len(phrase[-1]) >= SHORTEST_PREFIX


def _pattern(phrase: list[str]) -> str:
    """A regular expression that finds, in folded text, what the index matches for `phrase`."""
    pattern = r"\s*".join(map(re.escape, phrase))
    if re.match(search_terms.LETTER, phrase[0]):
        pattern = f"(?<!{search_terms.LETTER}){pattern}"
    if re.match(search_terms.LETTER, phrase[-1]) and not _is_prefix(phrase):
        pattern += f"(?!{search_terms.LETTER})"
    return pattern
