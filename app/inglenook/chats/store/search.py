"""Searching every title and message, and cutting a snippet round the match."""

import re
from sqlite3 import Connection

from inglenook import search_terms
from inglenook.chats.records import SearchHit
from inglenook_engine.errors import InglenookError

LONGEST_SEARCH = 1000
SHORTEST_PREFIX = 3
"""A search word of this length also matches longer words. Shorter ones would match too many."""
BEFORE, AFTER = 40, 120


def search(db: Connection, text: str, limit: int | None) -> list[SearchHit]:
    """Titles, then messages, that hold every word of `text`: newest first, and not the trash."""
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
    titles = db.execute(
        """SELECT id, title, updated FROM title_terms CROSS JOIN chats ON key = title_terms.rowid
        WHERE title_terms MATCH ? AND trashed IS NULL ORDER BY updated DESC LIMIT ?""",
        (query, (limit + 1) // 2 if limit else -1),
    )
    hits = [
        SearchHit(chat, title, None, when, *_snippet(title, pattern))
        for chat, title, when in titles
    ]
    messages = db.execute(
        """SELECT chats.id, title, messages.id, messages.created, text, reasoning
        FROM message_terms
        CROSS JOIN messages ON messages.key = message_terms.rowid
        CROSS JOIN chats ON chats.key = messages.chat
        WHERE message_terms MATCH ? AND trashed IS NULL
        ORDER BY message_terms.rowid DESC LIMIT ?""",
        (query, limit - len(hits) if limit else -1),
    )
    for chat, title, message, when, answer, reasoning in messages:
        snippet = _snippet(answer, pattern)
        if not snippet[1] and reasoning:
            snippet = _snippet(reasoning, pattern)
        hits.append(SearchHit(chat, title, message, when, *snippet))
    return hits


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


def _snippet(text: str, pattern: re.Pattern[str]) -> tuple[str, tuple[tuple[int, int], ...]]:
    found = pattern.search(search_terms.fold(text))
    at = _unfolded(text, found.start()) if found else 0
    start, end = max(0, at - BEFORE), at + AFTER
    if start and (space := text.find(" ", start, at)) >= 0:
        start = space
    snippet = "…" * (start > 0) + " ".join(text[start:end].split()) + "…" * (end < len(text))
    return snippet, search_terms.match_spans(snippet, pattern)


def _unfolded(text: str, offset: int) -> int:
    """About where an offset into the folded text lies in the text."""
    at = 0
    for step in (4096, 64, 1):
        while at < len(text) and (size := len(search_terms.fold(text[at : at + step]))) <= offset:
            at, offset = at + step, offset - size
    return at
