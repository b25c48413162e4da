"""The built-in tools that search and read a chat's attached files."""

import json
import re
from collections.abc import Sequence
from itertools import islice
from pathlib import PurePosixPath
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from inglenook.documents.passages import located, place, quoted
from inglenook.documents.records import PAGE_BREAK, Document, SourcePassage
from inglenook.documents.search import PassageSearch
from inglenook.tools.records import FILES, OfferedTool
from inglenook_engine.errors import InglenookError

MOST_PASSAGES = 5
MOST_READ = 8000
"""The most characters that one call reads, since the model must prefill them before it answers."""
MOST_NAMED = 50


def _tool(name: str, description: str, /, **properties: tuple[str, str]) -> OfferedTool:
    """Each property is a type and a description. Only the first is required."""
    schema = {
        "type": "object",
        "properties": {key: {"type": t, "description": d} for key, (t, d) in properties.items()},
        "required": list(properties)[:1],
    }
    return OfferedTool(name, FILES, name, description, json.dumps(schema))


# The descriptions name no file, so that attaching another does not change the prompt's start.
SEARCH = _tool(
    "search_files",
    "Search the files attached to this chat. Returns the best passages, each with its source.",
    query=("string", "The words or the question to look for."),
)
READ = _tool(
    "read_file",
    "Read a stretch of a file attached to this chat, from its start or from a page, line or "
    "offset. Give an empty name to list the files.",
    name=("string", "The file's name."),
    page=("integer", "The page to start at, from 1."),
    line=("integer", "The line to start at, from 1."),
    offset=("integer", "The offset to go on from, which an earlier read gave."),
)
TOOLS = (SEARCH, READ)

_Place = Annotated[int, Meta(ge=0, lt=2**40)] | None


class _Search(Struct):
    query: Annotated[str, Meta(pattern=r"\S", max_length=2000)]


class _Read(Struct):
    name: str
    page: _Place = None
    line: _Place = None
    offset: _Place = None


class Quotation(Struct, frozen=True):
    text: str
    sources: tuple[SourcePassage, ...] = ()


async def run(
    name: str, arguments: str, documents: Sequence[Document], search: PassageSearch, room: int
) -> Quotation:
    """Quote about `room` characters at most. A call that cannot be answered raises."""
    try:
        if name == READ.name:
            return _read(msgspec.json.decode(arguments, type=_Read), documents, room)
        query = msgspec.json.decode(arguments, type=_Search).query
    except msgspec.DecodeError as error:
        raise InglenookError(f"The arguments do not fit {name}: {error}.") from None
    found = await search.find(query, documents, MOST_PASSAGES)
    if found.way == "opening":
        return Quotation(f"No passage matches. Try other words. {_listing(documents)}")
    texts = {document.attachment.document: document.text for document in documents}
    passages = [f"{place(each)}:\n{quoted(each, texts[each.document])}" for each in found.sources]
    while passages[1:] and sum(map(len, passages)) > room:
        passages.pop()
    text = "\n\n".join(filter(None, [*passages, found.warning]))
    return Quotation(text, tuple(found.sources[: len(passages)]))


def _read(wanted: _Read, documents: Sequence[Document], room: int) -> Quotation:
    if not wanted.name.strip():
        return Quotation(_listing(documents))
    document = _named(wanted.name, documents)
    text, start = document.text, _start(wanted, document)
    end = min(len(text), start + min(room, MOST_READ))
    if end < len(text):
        end = text.rfind("\n", (start + end) // 2, end) + 1 or end
    [source] = located(document, [(start, end)])
    rest = f"[{len(text) - end:,} more characters follow. To read on, give offset {end}.]"
    ending = rest if end < len(text) else "[The file ends here.]"
    return Quotation(f"{place(source)}:\n{quoted(source, text).rstrip()}\n\n{ending}", (source,))


def _start(wanted: _Read, document: Document) -> int:
    text, name = document.text, document.attachment.name
    if wanted.offset:
        if wanted.offset >= len(text):
            raise InglenookError(f"{name} has only {len(text):,} characters.")
        return wanted.offset
    unit, mark, number = "page", PAGE_BREAK, wanted.page or 1
    if number == 1:
        unit, mark, number = "line", "\n", wanted.line or 1
    if number == 1:
        return 0
    if not (found := next(islice(re.finditer(mark, text), number - 2, None), None)):
        raise InglenookError(f"{name} ends at {unit} {text.count(mark) + 1:,}.")
    return found.end()


def _named(name: str, documents: Sequence[Document]) -> Document:
    """The file of this name. Letter case and folders may be left out if only one file fits."""
    wanted = name.strip().casefold()
    by_name = [(document.attachment.name, document) for document in documents]
    for matches in (
        [document for own, document in by_name if own == name],
        [document for own, document in by_name if own.casefold() == wanted],
        [d for own, d in by_name if PurePosixPath(own.casefold()).name == wanted],
    ):
        # Where a file was attached again under the same name, the newest version is meant.
        if len({document.attachment.name for document in matches}) == 1:
            return matches[-1]
    raise InglenookError(f"No attached file is named {name[:200]}. {_listing(documents)}")


def _listing(documents: Sequence[Document]) -> str:
    names = ", ".join(document.attachment.name for document in documents[:MOST_NAMED])
    more = f" and {len(documents) - MOST_NAMED:,} more" if documents[MOST_NAMED:] else ""
    return f"The files are: {names}{more}."
