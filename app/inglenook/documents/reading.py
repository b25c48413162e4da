"""Putting files before a model, in one of three ways, with an account of what it was given."""

from collections.abc import Awaitable, Callable, Sequence

from msgspec import Struct

from inglenook.documents.parts import Notes
from inglenook.documents.passages import PASSAGE, place, quoted, whole
from inglenook.documents.records import Coverage, Document, Share, Source
from inglenook.documents.search import Search
from inglenook_engine.errors import PromptTooLongError

MOST_PASSAGES = 6
PASSAGE_TOKENS = MOST_PASSAGES * PASSAGE // 4
"""About what they add to a prompt."""

Fits = Callable[[str], Awaitable[bool]]
"""Whether a text leaves room for a reply, as the last message."""


class Asking(Struct, frozen=True):
    """A question with what goes before it."""

    text: str
    coverage: Coverage


def with_files(question: str, documents: Sequence[Document]) -> str:
    """The files come first, so that they can be read before the question is known."""
    files = (f"File: {d.attachment.name}\n\n{quoted(whole(d), d.text)}" for d in documents)
    return "\n\n---\n\n".join([*files, question])


def covered_whole(documents: Sequence[Document]) -> Coverage:
    shares = tuple(Share(document.attachment, len(document.text)) for document in documents)
    return Coverage(way="whole", shares=shares, sources=tuple(map(whole, documents)))


async def with_passages(
    question: str,
    query: str,
    documents: Sequence[Document],
    search: Search,
    fits: Fits,
    on_progress: Callable[[float], object],
) -> Asking:
    """As many of the best passages for `query` as fit."""
    found = await search.find(query, documents, MOST_PASSAGES, on_progress)
    texts = {document.attachment.document: document.text for document in documents}
    sources = found.sources
    while not await fits(text := _quoting(question, sources, texts)):
        if not (sources := sources[:-1]):
            raise PromptTooLongError(
                "The context has no room for even one passage of the files. "
                "Raise it, or shorten the message."
            )
    shares = []
    for file in (document.attachment for document in documents):
        own = [source.end - source.start for source in sources if source.document == file.document]
        shares.append(Share(file, sum(own), len(own), found.passages[file.document]))
    coverage = Coverage(
        way="meaning" if found.by_meaning else "keywords",
        shares=tuple(shares),
        sources=tuple(sources),
        warning=found.warning,
    )
    return Asking(text, coverage)


def with_notes(question: str, documents: Sequence[Document], notes: Notes) -> Asking:
    read = covered_whole(documents)
    coverage = Coverage(
        way="parts",
        shares=read.shares,
        sources=read.sources,
        parts=notes.parts,
        cut_notes=notes.cut,
        notes=notes.text,
    )
    intro = "These notes were made while reading every part of the attached files."
    return Asking(f"{intro}\n\n{notes.text}\n\n---\n\n{question}", coverage)


def account(coverage: Coverage) -> str:
    """One line that says what was read, for a terminal or an export."""
    places = "; ".join(map(place, coverage.sources))
    if coverage.way == "whole":
        return f"Read whole: {places}."
    if coverage.way == "parts":
        cut = f" Notes cut at their limit: {coverage.cut_notes}." if coverage.cut_notes else ""
        return f"Read in {coverage.parts:,} parts, and answered from notes on them: {places}.{cut}"
    sent = sum(share.passages for share in coverage.shares)
    total = sum(share.of_passages for share in coverage.shares)
    by = "keywords and meaning" if coverage.way == "meaning" else "keywords"
    return f"Read {sent} of {total:,} passages, found by {by}: {places}. {coverage.warning}".strip()


def _quoting(question: str, sources: list[Source], texts: dict[str, str]) -> str:
    passages = (
        f"[{number}] {place(source)}:\n{quoted(source, texts[source.document])}"
        for number, source in enumerate(sources, 1)
    )
    ask = (
        "The passages above are only a part of the attached files. "
        "Answer from them, and say so if they do not hold the answer."
    )
    return "\n\n".join([*passages, "---", ask, question])
