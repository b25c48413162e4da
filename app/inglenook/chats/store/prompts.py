"""The exact prompt of each reply, stored as its difference from the one before."""

import re
from collections.abc import Iterable, Iterator
from sqlite3 import Connection

import msgspec
from msgspec import Struct

from inglenook.chats.store.chat_rows import CHAT_KEY
from inglenook.chats.store.columns import JsonColumn
from inglenook.clean_text import json_text

Piece = str | tuple[int, int]
"""New text, or the start and end of text to copy from the base."""

# Prompts are compared in units that end with a line, a sentence or a template's marker. Lines
# alone would not do, since some templates have no line ends.
_UNIT = re.compile(r"[^\n.>\]]*[\n.>\]]|.+", re.DOTALL)
_WORTH_COPYING = 16
_read_pieces = JsonColumn[tuple[Piece, ...]]("what a model saw", tuple[Piece, ...], ())


class StoredPrompt(Struct, frozen=True):
    number: int
    message: str
    base: int | None
    """The number of an earlier prompt, of this reply or of one above it in the tree."""
    pieces: tuple[Piece, ...]


def save(db: Connection, chat: str, message: str, prompt: str, after: str | None) -> None:
    """Store the prompt of `message`, as its difference from the prompt of the reply `after`."""
    chain = _chain(db, chat, after)
    # Store the whole text again once the chain of differences is longer than it. That keeps
    # reading quick, and at most doubles the space.
    if chain and sum(len(str(pieces)) for _, pieces in chain[1:]) < len(prompt):
        base, pieces = chain[-1][0], _difference(_apply(chain), prompt)
    else:
        base, pieces = None, (prompt,)
    (number,) = db.execute(
        f"SELECT coalesce(max(number), 0) + 1 FROM prompts WHERE chat = {CHAT_KEY}", {"chat": chat}
    ).fetchone()
    add(db, chat, [StoredPrompt(number, message, base, pieces)])


def read(db: Connection, chat: str, message: str) -> str | None:
    chain = _chain(db, chat, message)
    return _apply(chain) if chain else None


def read_all(db: Connection, chat: str) -> list[StoredPrompt]:
    found = db.execute(
        f"SELECT number, message, base, pieces FROM prompts WHERE chat = {CHAT_KEY} ORDER BY 1",
        {"chat": chat},
    )
    return [StoredPrompt(n, reply, base, _read_pieces(pieces)) for n, reply, base, pieces in found]


def in_full(prompts: Iterable[StoredPrompt]) -> Iterator[tuple[str, str]]:
    """Yield each prompt's message id and whole text. A prompt must come after its base."""
    texts: dict[int | None, str] = {None: ""}
    for prompt in prompts:
        texts[prompt.number] = _patched(texts[prompt.base], prompt.pieces)
        yield prompt.message, texts[prompt.number]


def add(db: Connection, chat: str, prompts: Iterable[StoredPrompt]) -> None:
    db.executemany(
        f"INSERT INTO prompts VALUES ({CHAT_KEY}, :number, :message, :base, :pieces)",
        (
            msgspec.structs.asdict(prompt) | {"chat": chat, "pieces": json_text(prompt.pieces)}
            for prompt in prompts
        ),
    )


def _chain(db: Connection, chat: str, message: str | None) -> list[tuple[int, str]]:
    """The numbers and pieces of a reply's last prompt and of its bases, oldest first."""
    return db.execute(
        f"""WITH RECURSIVE chain (number) AS (
            SELECT max(number) FROM prompts WHERE chat = {CHAT_KEY} AND message = :message
            UNION
            SELECT base FROM chain CROSS JOIN prompts USING (number) WHERE chat = {CHAT_KEY}
        )
        SELECT number, pieces FROM chain CROSS JOIN prompts USING (number)
        WHERE chat = {CHAT_KEY} ORDER BY number""",
        {"chat": chat, "message": message},
    ).fetchall()


def _apply(chain: list[tuple[int, str]]) -> str:
    text = ""
    for _, pieces in chain:
        text = _patched(text, _read_pieces(pieces))
    return text


def _patched(base: str, pieces: Iterable[Piece]) -> str:
    return "".join(each if isinstance(each, str) else base[each[0] : each[1]] for each in pieces)


def _difference(base: str, text: str) -> tuple[Piece, ...]:
    places: dict[str, int] = {}
    for found in _UNIT.finditer(base):
        if len(found[0]) >= _WORTH_COPYING:
            places.setdefault(found[0], found.start())
    pieces: list[Piece] = []
    new: list[str] = []
    start = end = 0
    for unit in _UNIT.findall(text):
        if not new and base.startswith(unit, end):
            end += len(unit)
        elif unit in places:
            pieces += (start, end), "".join(new)
            new.clear()
            start, end = places[unit], places[unit] + len(unit)
        else:
            new.append(unit)
    pieces += (start, end), "".join(new)
    return tuple(piece for piece in pieces if piece not in ("", (0, 0)))
