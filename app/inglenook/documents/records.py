"""Attachments, and the account of what a reply read of them, as plain records."""

import hashlib
from collections.abc import Iterable
from pathlib import Path, PurePosixPath
from typing import Annotated, Literal

from msgspec import Meta, Struct
from msgspec.structs import replace

PAGE_BREAK = "\f"
"""Separates the pages of a document's text, and occurs nowhere else in it."""

Way = Literal["whole", "keywords", "meaning", "opening", "parts"]
"""All in one prompt; passages found by keywords, or by keywords and vectors; the first passages,
since none was found; part by part."""

_Count = Annotated[int, Meta(ge=0, lt=2**40)]


class Attachment(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """An attached file's metadata. Its text is stored separately, once for each chat."""

    document: str
    """The text's id. See `document_id`."""
    name: str
    """The file's name, or its path from the folder that was attached."""
    characters: _Count
    tokens: _Count
    """An estimate, since each model counts differently."""
    pages: _Count = 0
    scanned_pages: _Count = 0
    """Pages that hold only pictures, and so cannot be read."""
    lines: bool = False
    """Whether the text keeps the file's own line breaks, so that line numbers can be cited."""


class Document(Struct, frozen=True):
    attachment: Attachment
    text: str
    path: Path | None = None
    """The file that the text was just extracted from. This is never stored."""

    def named_apart(self, others: Iterable[Attachment]) -> "Document":
        """Return a copy with a numbered name if one of `others` has the same name."""
        taken, name, number = {file.name for file in others}, self.attachment.name, 1
        plain = PurePosixPath(name)
        while name in taken:
            number += 1
            name = str(plain.with_stem(f"{plain.stem} ({number})"))
        return replace(self, attachment=replace(self.attachment, name=name))


class Skipped(Struct, frozen=True):
    """A file that was not attached."""

    name: str
    message: str
    """One line, with the name, the cause and the remedy."""


class SourcePassage(Struct, frozen=True, omit_defaults=True):
    """A stretch of a document's text that a model was given."""

    name: str
    document: str
    start: _Count
    end: _Count
    page: _Count = 0
    line: _Count = 0


class Share(Struct, frozen=True, omit_defaults=True):
    """How much of one file was read."""

    file: Attachment
    characters: _Count
    passages: _Count = 0
    of_passages: _Count = 0
    """This and `passages` are both zero for a file that was read from end to end."""

    @property
    def fraction(self) -> float:
        """The share that was read. A scanned page counts as an unread page of average length."""
        legible = 1 - self.file.scanned_pages / max(self.file.pages, 1)
        return legible * self.characters / max(self.file.characters, 1)


class Coverage(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What one reply read of the chat's files."""

    way: Way
    shares: tuple[Share, ...]
    sources: tuple[SourcePassage, ...]
    parts: _Count = 0
    cut_notes: _Count = 0
    """How many of the notes on the parts reached their limit, and so may lack something."""
    notes: str = ""
    """The combined notes, kept so that continuing the reply need not read the parts again."""
    warning: str = ""


def document_id(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]
