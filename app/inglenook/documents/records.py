"""Attachments, and the account of what a reply read of them, as plain records."""

import hashlib
from collections import Counter
from collections.abc import Callable, Container, Iterable
from pathlib import Path, PurePosixPath
from typing import Annotated, Literal, get_args

from msgspec import Meta, Struct
from msgspec.structs import replace

from inglenook.images.records import ImageData, ImageInfo

PAGE_BREAK = "\f"
"""Separates the pages of a document's text, and occurs nowhere else in it."""

Way = Literal["whole", "keywords", "meaning", "opening", "parts"]
"""All in one prompt; passages found by keywords, or by keywords and vectors; the first passages,
since none was found; part by part."""

UnreadKind = Literal[
    "pictures",
    "charts",
    "drawings",
    "embedded content",
    "characters",
    "pages in an unknown font",
    "frames",
    "formulas without a value",
]
"""The parts of a file that cannot be turned into text. These names are stored, and shown."""

LeftOutReason = Literal[
    "may be a secret", "ignored by Git", "hidden", "generated", "a link", "an image"
]
"""From the one that matters most to the user."""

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
    """Pages that hold only pictures. Only a model that sees can read them, from `images`."""
    lines: bool = False
    """Whether the text keeps the file's own line breaks, so that line numbers can be cited."""
    encoding: str = ""
    """The encoding that the file was read in, if that had to be guessed."""
    unread: tuple[tuple[UnreadKind, _Count], ...] = ()
    """How many parts of each kind could not be read, besides scanned pages."""
    images: tuple[ImageInfo, ...] = ()
    """The image that the file is, or its scanned pages."""

    @property
    def is_image(self) -> bool:
        return bool(self.images) and not self.pages


class PastedImage(Struct, frozen=True):
    """An image that has no file."""

    name: str
    read: Callable[[], bytes]
    """Gives its content in any readable format. It may be slow, and is called on a thread."""


class Document(Struct, frozen=True):
    attachment: Attachment
    text: str
    path: Path | None = None
    """The file that the text was just extracted from. This is never stored."""
    images: tuple[ImageData, ...] = ()
    """The content of the attachment's images, while the document is on its way to a chat."""

    def named_apart(self, others: Iterable[Attachment]) -> "Document":
        """Return a copy with a numbered name if one of `others` has the same name."""
        name = unused_name(self.attachment.name, {file.name for file in others})
        return replace(self, attachment=replace(self.attachment, name=name))


class Skipped(Struct, frozen=True):
    """A file that was not attached."""

    name: str
    message: str
    """One line, with the name, the cause and the remedy."""


class LeftOut(Struct, frozen=True):
    """A file or a folder that is in an attached folder, and is not read on purpose."""

    name: str
    reason: LeftOutReason

    def rank(self) -> int:
        return get_args(LeftOutReason).index(self.reason)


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
    pages_seen: _Count = 0
    """How many scanned pages the model was shown."""

    @property
    def pages_unseen(self) -> int:
        return self.file.scanned_pages - self.pages_seen

    @property
    def fraction(self) -> float:
        """The share that was read. A scanned page counts as a page of average length."""
        pages = max(self.file.pages, 1)
        legible = 1 - self.file.scanned_pages / pages
        return legible * self.characters / max(self.file.characters, 1) + self.pages_seen / pages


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


def unused_name(wanted: str, taken: Container[str]) -> str:
    """A file's name, numbered as in `notes (2).txt` if it is taken."""
    name, number, plain = wanted, 1, PurePosixPath(wanted)
    while name in taken:
        number += 1
        name = str(plain.with_stem(f"{plain.stem} ({number})"))
    return name


def unread_parts(files: Iterable[Attachment]) -> str:
    """List what could not be read of the files, as in "pictures (2), charts (1)"."""
    counts = Counter[str]()
    for file in files:
        counts.update(dict(file.unread))
    return ", ".join(f"{kind} ({count:,})" for kind, count in counts.items())


def list_left_out(entries: Iterable[LeftOut], most: int) -> str:
    """Name the entries that matter most with their reasons, and count the rest."""
    ordered = sorted(entries, key=LeftOut.rank)
    named = ", ".join(f"{entry.name} ({entry.reason})" for entry in ordered[:most])
    return f"{named} and {len(ordered) - most:,} more" if ordered[most:] else named


def document_id(text: str, images: Iterable[ImageInfo] = ()) -> str:
    content = text + "".join(image.id for image in images)
    return hashlib.sha256(content.encode()).hexdigest()[:32]
