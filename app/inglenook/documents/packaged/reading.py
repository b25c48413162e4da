"""Tells the kinds of packaged document apart by their content, and calls the right reader."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple
from zipfile import ZipFile

from python_calamine import CalamineError

from inglenook.documents.packaged.epub import book_text
from inglenook.documents.packaged.open_document import OpenDocumentReader, check_unlocked
from inglenook.documents.packaged.package import EncryptedError, Package
from inglenook.documents.packaged.sheet_survey import (
    MOST_CELLS,
    SprawlError,
    survey_ods,
    survey_xlsx,
)
from inglenook.documents.packaged.slides import slide_texts
from inglenook.documents.packaged.workbook import workbook_text
from inglenook.documents.records import UnreadKind
from inglenook.documents.word.parts import WordFile
from inglenook_engine.errors import InglenookError

_OPEN_DOCUMENT = "application/vnd.oasis.opendocument."


class Contents(NamedTuple):
    text: str | list[str]
    """A list has the text of each slide."""
    unread: Counter[UnreadKind]


def read_zipped(
    path: Path, name: str, check_size: Callable[[int], object], progress: Callable[[float], object]
) -> Contents:
    try:
        with ZipFile(path) as archive:
            package = Package(archive, check_size)
            parts, workbook = package.members, partial(workbook_text, path)
            kind = package.read("mimetype").decode(errors="replace") if "mimetype" in parts else ""
            if "document" in (word := WordFile(package)).parts.values():
                return Contents(*word.read(progress))
            if "xl/workbook.xml" in parts:
                return Contents(*workbook(survey_xlsx(package), check_size, progress))
            if "ppt/presentation.xml" in parts:
                return Contents(*slide_texts(package, progress))
            if kind.startswith(f"{_OPEN_DOCUMENT}spreadsheet"):
                return Contents(*workbook(survey_ods(package), check_size, progress))
            if kind.startswith(f"{_OPEN_DOCUMENT}text"):
                return Contents(*OpenDocumentReader(package).read())
            if "meta-inf/container.xml" in parts:
                return Contents(*book_text(package, name, progress))
            check_unlocked(package)
    except EncryptedError:
        raise InglenookError(
            f"{name} is encrypted. Use a copy without a password or DRM."
        ) from None
    except SprawlError as error:
        raise InglenookError(
            f"{name} has a sheet, “{error}”, that spans more than the limit of {MOST_CELLS:,} "
            "cells. Delete any stray cell far from its table, or attach a part of it."
        ) from None
    raise InglenookError(
        f"{name} is an archive, or a kind of document that cannot be read. "
        "Unpack it, or save it as PDF, DOCX or XLSX."
    )


def read_old_office(
    path: Path, name: str, check_size: Callable[[int], object], progress: Callable[[float], object]
) -> Contents:
    """XLS shares its container with DOC, PPT, and any newer Office file that has a password."""
    try:
        return Contents(*workbook_text(path, {}, check_size, progress))
    except (EncryptedError, CalamineError):
        raise InglenookError(
            f"{name} is encrypted, or in an old Office format. "
            "Save it as DOCX, XLSX, PPTX or PDF, without a password."
        ) from None
