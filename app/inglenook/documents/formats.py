"""The text of one file. It runs in a helper process, since a bad PDF can crash its reader."""

import re
import zipfile
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from pathlib import Path

from inglenook.decoding import decode, without_colour
from inglenook.documents.records import PAGE_BREAK, Attachment, Document, UnreadKind, document_id
from inglenook.documents.web import web_text
from inglenook.images import signatures
from inglenook.images.records import ImageData, ImageInfo
from inglenook_engine.errors import InglenookError

ATTACHMENT_LIMIT = 200_000_000
"""The byte limit for one file, for its unpacked text, and for a folder's files together."""

_OLD_OFFICE = bytes.fromhex("d0cf11e0a1b11ae1")
_ALWAYS_ZIPPED = (".docx", ".xlsx", ".pptx", ".odt", ".ods", ".epub")
_CONTROL = re.compile(r"[\0-\x08\x0e-\x1f\ud800-\udfff\ufeff\ufffe]")
_TABLE = re.compile(r"<t[dh][ >]", re.IGNORECASE)
_LINE_END = re.compile("\r\n?")
_PAGE_MARK = re.compile("[\v\f]")  # No editor counts these as lines.


def read_file(path: Path, name: str, on_progress: Callable[[float], object]) -> Document:
    try:
        check_size(path.stat().st_size, f"{name} is")
        with path.open("rb") as file:
            start = file.read(signatures.START_BYTES)
        suffix = path.suffix.lower()
        if signatures.format_of(start):
            from inglenook.documents.image_files import read_image

            return read_image(path.read_bytes(), name, on_progress)
        if start.startswith(b"%PDF-") or (start and suffix == ".pdf"):
            return _pdf(path, name, on_progress)
        if start.startswith(_OLD_OFFICE):
            return _packaged(path, name, on_progress, old=True)
        if start.startswith(b"{\\rtf"):
            raise InglenookError(f"{name} is RTF, which cannot be read. Save it as DOCX or PDF.")
        if start.startswith(b"PK\3\4") or (start and suffix in _ALWAYS_ZIPPED):
            return _packaged(path, name, on_progress, old=False)
        if start and suffix in signatures.SUFFIXES:
            raise damaged(name)
        text, encoding = decode(without_colour(path.read_bytes()), name)
    except OSError as error:
        raise InglenookError(f"{name} cannot be read: {error.strerror}. Check the file.") from None
    # Many web sites export a table as HTML, and name it .xls so that Excel opens it.
    if suffix in (".html", ".htm", ".xhtml") or (suffix == ".xls" and _TABLE.search(text)):
        text, unread = web_text(text)
        return from_text(text, name, lines=False, unread=unread, encoding=encoding)
    return from_text(text, name, lines=True, encoding=encoding)


def from_text(
    text: str,
    name: str,
    lines: bool,
    unread: Mapping[UnreadKind, int] | None = None,
    encoding: str = "",
) -> Document:
    if not (text := _clean(text)).strip():
        cause = "holds only pictures or objects" if unread else "has no text in it"
        raise InglenookError(f"{name} {cause}. Choose another file.")
    return _document(text, name, unread, lines=lines, encoding=encoding)


def check_size(size: int, subject: str) -> None:
    if size > ATTACHMENT_LIMIT:
        raise InglenookError(f"{subject} larger than the limit of 200 MB. Attach a part of it.")


def damaged(name: str) -> InglenookError:
    return InglenookError(f"{name} is damaged, and cannot be read. Save or download it again.")


def _pdf(path: Path, name: str, on_progress: Callable[[float], object]) -> Document:
    import pypdfium2
    from pypdfium2 import raw

    from inglenook.documents.image_files import MOST_SCANNED_PAGES, render_page, scanned_document
    from inglenook.documents.pdf_page import PageReader

    pages, scanned, size, unread = [], 0, 0, Counter[UnreadKind]()
    images: list[tuple[ImageInfo, ImageData]] = []
    try:
        with path.open("rb") as file, closing(pypdfium2.PdfDocument(file)) as pdf:
            if pdf.get_formtype() == raw.FORMTYPE_XFA_FULL:
                raise InglenookError(
                    f"{name} is an XFA form, which cannot be read. "
                    "Print it to a new PDF from Adobe Reader."
                )
            pdf.init_forms()
            unread["embedded content"] = pdf.count_attachments()
            for number in range(len(pdf)):
                with closing(pdf[number]) as page:
                    reader = PageReader(page, unread)
                    pages.append(_clean(reader.text()))
                    if reader.count_unread() and (scanned := scanned + 1) <= MOST_SCANNED_PAGES:
                        images.append(render_page(page, number + 1))
                size += len(pages[-1])
                check_size(size, f"{name} unpacks to text that is")
                on_progress(len(pages) / len(pdf))
    except pypdfium2.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise InglenookError(f"{name} is encrypted. Save a copy without a password.") from None
        raise damaged(name) from None
    if not any(pages):
        if not scanned:
            raise InglenookError(f"{name} has no text in it. Choose another file.")
        return scanned_document(name, len(pages), scanned, images)
    return _document(PAGE_BREAK.join(pages), name, unread, len(pages), scanned, images)


def _packaged(path: Path, name: str, on_progress: Callable[[float], object], old: bool) -> Document:
    from inglenook.documents.packaged.reading import read_old_office, read_zipped

    def check(size: int) -> None:
        check_size(size, f"{name} unpacks to text that is")

    try:
        text, unread = (read_old_office if old else read_zipped)(path, name, check, on_progress)
    except (zipfile.BadZipFile, SyntaxError):
        raise damaged(name) from None
    if isinstance(text, list) and text:
        return _document(PAGE_BREAK.join(map(_clean, text)), name, unread, len(text))
    return from_text("".join(text), name, lines=False, unread=unread)


def _clean(text: str) -> str:
    return _CONTROL.sub("", _PAGE_MARK.sub(" ", _LINE_END.sub("\n", text))).rstrip()


def _document(
    text: str,
    name: str,
    unread: Mapping[UnreadKind, int] | None,
    pages: int = 0,
    scanned_pages: int = 0,
    images: Sequence[tuple[ImageInfo, ImageData]] = (),
    lines: bool = False,
    encoding: str = "",
) -> Document:
    counts = Counter(unread)
    counts["characters"] += text.count("\N{REPLACEMENT CHARACTER}")
    infos = tuple(info for info, _ in images)
    attachment = Attachment(
        document=document_id(text, infos),
        name=name,
        characters=len(text),
        tokens=len(text.encode()) // 4 + 1,
        pages=pages,
        scanned_pages=scanned_pages,
        lines=lines,
        encoding=encoding,
        unread=tuple((+counts).items()),
        images=infos,
    )
    return Document(attachment, text, images=tuple(data for _, data in images))
