"""XLSX, XLS and ODS: each sheet under its name, as lines of comma-separated values."""

import csv
import datetime
import io
import re
from collections import Counter
from collections.abc import Callable, Iterator
from decimal import Decimal
from pathlib import Path

from python_calamine import (
    CalamineSheet,
    CalamineWorkbook,
    PasswordError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from inglenook.documents.notation import gap
from inglenook.documents.packaged.package import EncryptedError
from inglenook.documents.packaged.sheet_survey import Survey
from inglenook.documents.records import UnreadKind
from inglenook.documents.sheets import SHEET_MARK

_LONG_DURATION = re.compile(r"PT(\d+)H(\d\d)M(\d\d)S")
"""calamine leaves an ODS duration of a day or more as it is stored."""


def workbook_text(
    path: Path,
    surveys: dict[str, Survey],
    check_size: Callable[[int], object],
    on_progress: Callable[[float], object],
) -> tuple[str, Counter[UnreadKind]]:
    """`surveys` has, by sheet, what calamine leaves out."""
    text, unread, has_text = io.StringIO(), Counter[UnreadKind](), False
    writer = csv.writer(text, lineterminator="\n")
    try:
        with path.open("rb") as file:  # Given a path, calamine would trust its extension.
            book = CalamineWorkbook.from_filelike(file)
    except PasswordError:
        raise EncryptedError from None
    for index, sheet in enumerate(book.sheets_metadata):
        survey = surveys.get(sheet.name, Survey())
        hidden = "" if sheet.visible == SheetVisibleEnum.Visible else " (hidden)"
        text.write(f"{SHEET_MARK}{sheet.name}{hidden}]\n")
        if sheet.typ == SheetTypeEnum.WorkSheet:
            for row in _rows(book.get_sheet_by_index(index), survey):
                writer.writerow(row)
                check_size(text.tell())
                has_text = True
        elif sheet.typ == SheetTypeEnum.ChartSheet and not survey.graphics:
            survey.graphics.append(("charts", ""))
        text.writelines(f"{note}\n" for note in survey.notes)
        text.writelines(f"{gap(unread, *graphic)}\n" for graphic in survey.graphics)
        text.write("\n")
        unread["formulas without a value"] += survey.uncalculated
        has_text |= bool(survey.notes)
        on_progress((index + 1) / len(book.sheet_names))
    return text.getvalue() if has_text else "", +unread


def _rows(sheet: CalamineSheet, survey: Survey) -> Iterator[list[str]]:
    """The rows that hold anything, from the first column that does."""
    rows: dict[int, dict[int, str]] = {}
    top, left = sheet.start or (0, 0)
    for number, values in enumerate(sheet.to_python(), top):
        filled = ((at, _shown(value)) for at, value in enumerate(values, left) if value != "")
        if cells := {at: shown for at, shown in filled if shown}:
            rows[number] = cells
    for (number, at), shown in survey.cells.items():
        rows.setdefault(number, {})[at] = shown
    first = min((min(cells) for cells in rows.values()), default=0)
    for _, cells in sorted(rows.items()):
        yield [cells.get(at, "") for at in range(first, max(cells) + 1)]


def _shown(value: object) -> str:
    match value:
        case bool():
            return str(value).upper()
        case float():  # Spreadsheets show 15 digits, which hides the error of binary fractions.
            digits = f"{value:.15g}"
            return f"{Decimal(digits):f}" if 1e-9 < abs(value) < 1e21 else digits
        case datetime.datetime() if value.time() == datetime.time():
            return str(value.date())
        case datetime.datetime() | datetime.time():
            return value.isoformat(timespec="milliseconds").replace("T", " ").removesuffix(".000")
        case datetime.timedelta():
            minutes, seconds = divmod(round(abs(value).total_seconds()), 60)
            return f"{'-' * (value.days < 0)}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
        case str() if found := _LONG_DURATION.fullmatch(value):
            return ":".join(found.groups())
    return " ".join(str(value).split())
