"""Cutting a document into passages, and quoting them to a model."""

import re
from collections.abc import Iterator

from inglenook.documents import sheets
from inglenook.documents.records import PAGE_BREAK, Document, SourcePassage

PASSAGE = 800
"""A passage's size in bytes of UTF-8, which is about 200 tokens in any script."""

TextRange = tuple[int, int]

_BREAKS = (("\n\n",), (".\n", "。"), (". ", "? ", "! "), ("\n",), (" ",))
_WORDS = re.compile(r"\S")
_LONGEST_HEADING = 400


def spans(
    text: str, size: int = PASSAGE, start: int = 0, by_page: bool = True
) -> Iterator[TextRange]:
    """Split the text into ranges, each ending at the strongest break in its second half."""
    while found := _WORDS.search(text, start):
        start = found.start()
        window = text[start : start + size].encode()[:size].decode(errors="ignore")
        if by_page and PAGE_BREAK in window:
            window = window.partition(PAGE_BREAK)[0]
        elif start + len(window) < len(text):
            for marks in _BREAKS:
                if (at := max(window.rfind(mark, len(window) // 2) for mark in marks)) > 0:
                    window = window[: at + 1]
                    break
        yield start, start + len(window.rstrip())
        start += len(window)


def whole(document: Document) -> SourcePassage:
    return SourcePassage(
        document.attachment.name, document.attachment.document, 0, len(document.text)
    )


def located(document: Document, spans: list[TextRange]) -> Iterator[SourcePassage]:
    """Yield a passage for each of the sorted `spans`, with its page or line number."""
    file, at, number = document.attachment, 0, 1
    for start, end in spans:
        number += document.text.count(PAGE_BREAK if file.pages else "\n", at, start)
        at = start
        page, line = number * bool(file.pages), number * file.lines
        yield SourcePassage(file.name, file.document, start, end, page, line)


def place(source: SourcePassage) -> str:
    if source.page:
        return f"{source.name}, page {source.page}"
    return f"{source.name}, line {source.line}" if source.line else source.name


def quoted(source: SourcePassage, text: str) -> str:
    """A source's text, with its pages numbered, and a table's rows under their heading."""
    first, *others = text[source.start : source.end].split(PAGE_BREAK)
    if source.start and source.name.lower().endswith((".csv", ".tsv")):
        first = text[:_LONGEST_HEADING].partition("\n")[0] + "\n" + first
    elif source.start and source.name.lower().endswith(sheets.SUFFIXES):
        first = sheets.sheet_heading(text, source.start) + first
    pages = enumerate(others, max(source.page, 1) + 1)
    return first + "".join(f"\n\n[Page {number}]\n{page}" for number, page in pages)
