"""How a workbook's text marks its sheets, so that a passage can be quoted under its heading."""

import csv

SHEET_MARK = "[Sheet: "
SUFFIXES = (".xlsx", ".xlsm", ".xltx", ".xls", ".ods")
_TOP = 2000
_TOP_ROWS = 8


def sheet_heading(text: str, start: int) -> str:
    """The name and the row of column names of the sheet that `start` is in, as far as passed."""
    begin = text.rfind(f"\n{SHEET_MARK}", 0, start + len(SHEET_MARK)) + 1
    name, *rows = text[begin : min(start, begin + _TOP)].split("\n")[:_TOP_ROWS]
    # A title may stand above the column names, so take the first row that is well filled.
    filled = [sum(map(bool, next(csv.reader([row]), []))) for row in rows]
    names = (row for row, count in zip(rows, filled, strict=True) if 2 * count > max(filled))
    return "".join(f"{line}\n" for line in (name, next(names, "")) if line)
