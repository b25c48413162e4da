"""The text of one file. It runs in a helper process, since a bad PDF can crash its reader."""

import re
import zipfile
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from inglenook.decoding import decode_text, without_colour
from inglenook.documents.records import PAGE_BREAK, Attachment, Document, document_id
from inglenook.documents.web import web_text
from inglenook.documents.word import word_text
from inglenook_engine.errors import InglenookError

ATTACHMENT_LIMIT = 200_000_000
"""The byte limit for one file, for its unpacked text, and for a folder's files together."""

_OLD_OFFICE = bytes.fromhex("d0cf11e0a1b11ae1")
_CONTROL = re.compile(r"[\0-\x08\x0e-\x1f\ud800-\udfff\ufeff\ufffe]")
_LINE_END = re.compile("\r\n?")
_PAGE_MARK = re.compile("[\v\f]")  # No editor counts these as lines.


def read_file(path: Path, name: str, on_progress: Callable[[float], object]) -> Document:
    try:
        check_size(path.stat().st_size, f"{name} is")
        with path.open("rb") as file:
            start = file.read(8)
        suffix = path.suffix.lower()
        if start.startswith(b"%PDF-") or (start and suffix == ".pdf"):
            return _pdf(path, name, on_progress)
        if start == _OLD_OFFICE:
            raise InglenookError(
                f"{name} is encrypted, or in an old Office format. "
                "Save it as DOCX or PDF, without a password."
            )
        if start.startswith(b"{\\rtf"):
            raise InglenookError(f"{name} is RTF, which cannot be read. Save it as DOCX or PDF.")
        if start.startswith(b"PK\3\4") or (start and suffix == ".docx"):
            return from_text(_word(path, name), name, lines=False)
        text = decode_text(without_colour(path.read_bytes()), name)
    except OSError as error:
        raise InglenookError(f"{name} cannot be read: {error.strerror}. Check the file.") from None
    if suffix in (".html", ".htm", ".xhtml"):
        return from_text(web_text(text), name, lines=False)
    return from_text(text, name, lines=True)


def from_text(text: str, name: str, lines: bool) -> Document:
    if not (text := _clean(text)).strip():
        raise InglenookError(f"{name} has no text in it. Choose another file.")
    return _document(text, name, lines=lines)


def check_size(size: int, subject: str) -> None:
    if size > ATTACHMENT_LIMIT:
        raise InglenookError(f"{subject} larger than the limit of 200 MB. Attach a part of it.")


def damaged(name: str) -> InglenookError:
    return InglenookError(f"{name} is damaged, and cannot be read. Save or download it again.")


def _pdf(path: Path, name: str, on_progress: Callable[[float], object]) -> Document:
    import pypdfium2
    from pypdfium2 import raw

    pages, scanned, size = [], 0, 0
    try:
        with path.open("rb") as file, closing(pypdfium2.PdfDocument(file)) as pdf:
            for number in range(len(pdf)):
                with closing(pdf[number]) as page:
                    pages.append(_clean(page.get_textpage().get_text_bounded()))
                    scanned += not pages[-1] and any(page.get_objects([raw.FPDF_PAGEOBJ_IMAGE]))
                size += len(pages[-1])
                check_size(size, f"{name} unpacks to text that is")
                on_progress(len(pages) / len(pdf))
    except pypdfium2.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise InglenookError(f"{name} is encrypted. Save a copy without a password.") from None
        raise damaged(name) from None
    if not any(pages):
        cause = "is scanned: its pages are pictures" if scanned else "has no text in it"
        raise InglenookError(f"{name} {cause}. Run text recognition (OCR) on it first.")
    return _document(PAGE_BREAK.join(pages), name, pages=len(pages), scanned_pages=scanned)


def _word(path: Path, name: str) -> str:
    try:
        with zipfile.ZipFile(path) as archive:
            parts = [
                part
                for part in archive.infolist()
                if re.fullmatch(r"word/(document|footnotes|endnotes)\d*\.xml", part.filename)
            ]
            if not parts:
                raise InglenookError(
                    f"{name} is an archive, or a kind of document that cannot be read. "
                    "Unpack it, or save it as PDF, DOCX or CSV."
                )
            # The stated sizes can be trusted, since zipfile never reads a member past its own.
            check_size(sum(part.file_size for part in parts), f"{name} unpacks to text that is")
            parts.sort(key=lambda part: part.filename)
            return "\n\n".join(word_text(archive.open(part)) for part in parts)
    except (zipfile.BadZipFile, SyntaxError):
        raise damaged(name) from None


def _clean(text: str) -> str:
    return _CONTROL.sub("", _PAGE_MARK.sub(" ", _LINE_END.sub("\n", text))).rstrip()


def _document(
    text: str, name: str, pages: int = 0, scanned_pages: int = 0, lines: bool = False
) -> Document:
    attachment = Attachment(
        document=document_id(text),
        name=name,
        characters=len(text),
        tokens=len(text.encode()) // 4 + 1,
        pages=pages,
        scanned_pages=scanned_pages,
        lines=lines,
    )
    return Document(attachment, text)
