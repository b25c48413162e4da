"""Puts files into a prompt (whole, as passages or as notes), and reports how much was included."""

from collections.abc import Awaitable, Callable, Sequence

from msgspec import Struct

from inglenook.documents.part_reader import Notes
from inglenook.documents.passages import PASSAGE, place, quoted, whole
from inglenook.documents.records import Coverage, Document, Share, SourcePassage, unread_parts
from inglenook.documents.search import PassageSearch
from inglenook_engine.errors import PromptTooLongError

FEWEST_PASSAGES = 6
"""This many are sent however slow the model is, even if old messages must make way."""
MOST_PASSAGES = 50
"""Passages that rank lower seldom hold the answer, and a remote model charges for each."""
PASSAGE_TOKENS = PASSAGE // 4
"""Roughly how many tokens a passage adds to a prompt."""

Fits = Callable[[str, bool], Awaitable[bool]]
"""Whether a text leaves room for a reply, as the last message. The flag is True for a text with
at most `FEWEST_PASSAGES`. Longer texts are tried only after one of those has been accepted."""


class QuestionWithFiles(Struct, frozen=True):
    """A question's prompt text with the files' content before it, and the coverage of the files."""

    text: str
    coverage: Coverage


def with_files(question: str, documents: Sequence[Document]) -> str:
    """Put the files before the question, so they can be prefilled while it is being typed."""
    files = (f"File: {d.attachment.name}\n\n{quoted(whole(d), d.text)}" for d in documents)
    return "\n\n---\n\n".join([*files, question])


def covered_whole(documents: Sequence[Document]) -> Coverage:
    shares = tuple(Share(document.attachment, len(document.text)) for document in documents)
    return Coverage(way="whole", shares=shares, sources=tuple(map(whole, documents)))


async def with_passages(
    question: str,
    query: str,
    documents: Sequence[Document],
    search: PassageSearch,
    most: int,
    fits: Fits,
    on_progress: Callable[[float], object],
) -> QuestionWithFiles:
    """As many of the best passages for `query` as fit, up to `most`."""
    found = await search.find(query, documents, most, on_progress)
    texts = {document.attachment.document: document.text for document in documents}
    sources = found.sources[:FEWEST_PASSAGES]
    while not await fits(text := _quoting(question, sources, texts), True):
        if not (sources := sources[:-1]):
            raise PromptTooLongError(
                "The context has no room for even one passage of the files. "
                "Raise it, or shorten the message."
            )
    high = len(found.sources) if len(sources) == FEWEST_PASSAGES else 0
    while len(sources) < high:
        more = found.sources[: (len(sources) + high + 1) // 2]
        if await fits(longer := _quoting(question, more, texts), False):
            sources, text = more, longer
        else:
            high = len(more) - 1
    shares = []
    for file in (document.attachment for document in documents):
        own = [source.end - source.start for source in sources if source.document == file.document]
        shares.append(Share(file, sum(own), len(own), found.passages[file.document]))
    coverage = Coverage(
        way=found.way,
        shares=tuple(shares),
        sources=tuple(sources),
        warning=found.warning,
    )
    return QuestionWithFiles(text, coverage)


def with_notes(question: str, documents: Sequence[Document], notes: Notes) -> QuestionWithFiles:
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
    return QuestionWithFiles(f"{intro}\n\n{notes.text}\n\n---\n\n{question}", coverage)


def summary(coverage: Coverage) -> str:
    """Describe for the user how the files were read, and what may have been missed."""
    sentences = [_way(coverage) + ".", coverage.warning]
    if seen := sum(share.pages_seen for share in coverage.shares):
        sentences.append(f"Scanned pages read as images: {seen:,}.")
    if scanned := _scanned(coverage):
        sentences.append(f"Scanned pages that could not be read: {scanned:,}.")
    files = [share.file for share in coverage.shares]
    if unread := unread_parts(files):
        sentences.append(f"Could not be read: {unread}.")
    if guessed := sorted({file.encoding for file in files if file.encoding}):
        sentences.append(f"The encoding was guessed: {', '.join(guessed)}.")
    if cut := coverage.cut_notes:
        sentences.append(f"Notes that reached their limit, and may lack something: {cut:,}.")
    return " ".join(filter(None, sentences))


def account(coverage: Coverage) -> str:
    """One line that also names the sources, for a terminal or an export."""
    sources = "; ".join(map(place, coverage.sources))
    return f"{summary(coverage)} Sources: {sources}." if sources else summary(coverage)


def _way(coverage: Coverage) -> str:
    shares = coverage.shares
    if coverage.way == "whole":
        if _scanned(coverage) and not any(share.characters for share in shares):
            seen = any(share.pages_seen for share in shares)
            return "Read only some pages" if seen else "Read no page"
        if _scanned(coverage) or any(share.file.unread for share in shares):
            return "Read the text of " + ("the file" if len(shares) == 1 else _files(len(shares)))
        few = {1: "Read the whole file", 2: "Read both files"}
        return few.get(len(shares), f"Read all {_files(len(shares))}")
    if coverage.way == "parts":
        parts = "1 part" if coverage.parts == 1 else f"{coverage.parts:,} parts"
        return f"Read in {parts}, and answered from notes"
    sent, total = sum(s.passages for s in shares), sum(s.of_passages for s in shares)
    how = {
        "keywords": "found by keywords",
        "meaning": "found by keywords and meaning",
        "opening": "from the start, as no keyword matched",
    }
    small = sum(share.characters > 0 and not share.of_passages for share in shares)
    also = f"{_files(small)} whole, and " if small else ""
    return f"Read {also}{sent} of {total:,} passages, {how[coverage.way]}"


def _files(count: int) -> str:
    return "1 file" if count == 1 else f"{count:,} files"


def _scanned(coverage: Coverage) -> int:
    return sum(share.pages_unseen for share in coverage.shares)


def _quoting(question: str, sources: list[SourcePassage], texts: dict[str, str]) -> str:
    passages = (
        f"[{number}] {place(source)}:\n{quoted(source, texts[source.document])}"
        for number, source in enumerate(sources, 1)
    )
    ask = (
        "The passages above are only a part of the attached files. "
        "Answer from them, and say so if they do not hold the answer."
    )
    return "\n\n".join([*passages, "---", ask, question])
