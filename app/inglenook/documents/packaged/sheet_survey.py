"""A pass over a workbook's XML for what calamine leaves out, and for the memory that it would need.

calamine gives an error or an uncalculated formula as an empty cell, and knows nothing of comments
or pictures. It also holds every cell between a sheet's corners, filled or not.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from xml.etree.ElementTree import Element, iterparse

from inglenook.documents.packaged.open_document import check_unlocked, graphic_in
from inglenook.documents.packaged.package import Package, tag_of, value_of
from inglenook.documents.records import UnreadKind

MOST_CELLS = 20_000_000
"""The most cells between a sheet's corners. Reading takes about 40 bytes for each."""

_PLACE = re.compile(r"\$?([A-Za-z]{1,3})\$?(\d+)")
_QUOTED = re.compile(r'"[^"]*"|\\.|\[[^]]*]')
_BUILT_IN_FORMATS = {"9": "0%", "10": "0.00%"}
_UNCALCULATED = "[Formula without a value]"


class SprawlError(Exception):
    """A sheet, named by the argument, has more than `MOST_CELLS` between its corners."""


@dataclass
class Survey:
    """One sheet. Rows and columns count from zero."""

    cells: dict[tuple[int, int], str] = field(default_factory=dict)
    """By row and column, the text to use in place of calamine's."""
    notes: list[str] = field(default_factory=list)
    graphics: list[tuple[UnreadKind, str]] = field(default_factory=list)
    uncalculated: int = 0


class _Extent:
    """Counts a workbook's text, in which one stored string may fill many cells, and its corners."""

    def __init__(self, package: Package) -> None:
        self._check_size, self._characters = package.check_size, 0
        self.begin("")

    def begin(self, sheet: str) -> None:
        self._sheet, self._top, self._left, self._bottom, self._right = sheet, 2**62, 2**62, 0, 0

    def add(self, row: int, column: int, characters: int, rows: int = 1, columns: int = 1) -> None:
        self._top, self._bottom = min(self._top, row), max(self._bottom, row + rows)
        self._left, self._right = min(self._left, column), max(self._right, column + columns)
        if (self._bottom - self._top) * (self._right - self._left) > MOST_CELLS:
            raise SprawlError(self._sheet)
        self._characters += characters * rows * columns
        self._check_size(self._characters)


def survey_xlsx(package: Package) -> dict[str, Survey]:
    parts = package.relations("xl/workbook.xml")
    lengths = [len(_words(each)) for each in _streamed(package, "xl/sharedstrings.xml", "si")]
    formats, extent, surveys = _number_formats(package), _Extent(package), {}
    for sheet in package.tree("xl/workbook.xml").iterfind(".//{*}sheet"):
        if part := parts.get(value_of(sheet, "id")):
            survey = surveys[name := sheet.get("name", "")] = Survey()
            extent.begin(name)
            for row, column, cell in _xlsx_cells(package, part.target):
                kind, stored = cell.get("t", "n"), cell.findtext("{*}v")
                extent.add(row, column, lengths[int(stored)] if kind == "s" and stored else 1)
                if not stored:
                    if kind != "str" and cell.find("{*}f") is not None:  # "str" may well be "".
                        survey.cells[row, column] = _UNCALCULATED
                        survey.uncalculated += 1
                elif kind == "e":
                    survey.cells[row, column] = stored
                elif kind == "n" and (form := formats.get(cell.get("s", "0"))):
                    survey.cells[row, column] = _formatted(float(stored), form)
            _survey_attached_parts(package, part.target, survey)
    return surveys


def survey_ods(package: Package) -> dict[str, Survey]:
    check_unlocked(package)
    extent, surveys, survey, row, depth = _Extent(package), {}, Survey(), 0, 0
    with package.open("content.xml") as part:
        for event, element in iterparse(part, ("start", "end")):
            tag = tag_of(element)
            if tag == "table":
                depth += 1 if event == "start" else -1
                if (event, depth) == ("start", 1):
                    survey = surveys[name := value_of(element, "name")] = Survey()
                    extent.begin(name)
                    row = 0
            elif event == "end" and tag == "frame" and (graphic := graphic_in(element, package)):
                survey.graphics.append(graphic)
            elif event == "end" and tag in ("custom-shape", "text-box"):
                survey.notes += [f"[Text box] {words}"] if (words := _lines(element)) else []
            elif (event, tag, depth) == ("end", "table-row", 1):
                row += _survey_ods_row(element, row, survey, extent)
                element.clear()
    return surveys


def _survey_ods_row(element: Element, row: int, survey: Survey, extent: _Extent) -> int:
    """Returns how many rows the element stands for."""
    rows, column = int(value_of(element, "number-rows-repeated", "1")), 0
    for cell in element:
        columns = int(value_of(cell, "number-columns-repeated", "1"))
        kinds = [value for key, value in cell.items() if key.endswith("}value-type")]
        shown, own = _lines(cell), ""
        if "error" in kinds:
            own = shown
        elif "percentage" in kinds:
            own = _formatted(float(value_of(cell, "value")), "%")
        elif "float" in kinds and re.fullmatch(r"0\d+", shown):
            own = shown
        elif not kinds and not shown and value_of(cell, "formula"):
            own = _UNCALCULATED
            survey.uncalculated += rows * columns
        if kinds or own:
            extent.add(row, column, len(shown) + 1, rows, columns)
        if own:
            places = ((row + r, column + c) for r in range(rows) for c in range(columns))
            survey.cells.update(dict.fromkeys(places, own))
        for comment in cell.iterfind("{*}annotation"):
            survey.notes.append(f"[Comment on {_letters(column)}{row + 1}] {_lines(comment)}")
        column += columns
    return rows


def _xlsx_cells(package: Package, part: str) -> Iterator[tuple[int, int, Element]]:
    """The cells that hold anything. A row or a cell that gives no place follows the last one."""
    row = -1
    for element in _streamed(package, part, "row"):
        row, column = int(element.get("r", row + 2)) - 1, -1
        for cell in element:
            place = _PLACE.fullmatch(cell.get("r", ""))
            row, column = (int(place[2]) - 1, _column(place[1])) if place else (row, column + 1)
            if len(cell):
                yield row, column, cell


def _survey_attached_parts(package: Package, sheet: str, survey: Survey) -> None:
    for kind, target in package.relations(sheet).values():
        if kind == "comments":
            for comment in package.tree(target).iterfind(".//{*}comment"):
                survey.notes.append(f"[Comment on {comment.get('ref')}] {_words(comment)}")
        elif kind in ("oleObject", "package"):
            survey.graphics.append(("embedded content", ""))
        elif kind == "drawing":
            for anchor in package.tree(target):
                about = anchor.find(".//{*}cNvPr")
                description = "" if about is None else about.get("descr", "")
                survey.graphics += (("charts", description) for _ in anchor.findall(".//{*}chart"))
                survey.graphics += (("pictures", description) for _ in anchor.findall(".//{*}pic"))
                if words := " ".join(filter(None, map(_words, anchor.iterfind(".//{*}p")))):
                    survey.notes.append(f"[Text box] {words}")


def _number_formats(package: Package) -> dict[str, str]:
    """By style, the formats that change how a number reads: "%", or the zeros of a code."""
    styles, found = package.tree("xl/styles.xml"), {}
    own = {f.get("numFmtId"): f.get("formatCode", "") for f in styles.iterfind("{*}numFmts/*")}
    for index, style in enumerate(styles.iterfind("{*}cellXfs/*")):
        number = style.get("numFmtId", "0")
        code = own.get(number) or _BUILT_IN_FORMATS.get(number, "")
        if "%" in _QUOTED.sub("", code):
            found[str(index)] = "%"
        elif re.fullmatch("0{2,30}", code):
            found[str(index)] = code
    return found


def _formatted(number: float, form: str) -> str:
    return f"{number * 100:.15g}%" if form == "%" else f"{number:.15g}".zfill(len(form))


def _streamed(package: Package, name: str, tag: str) -> Iterator[Element]:
    if name in package.members:
        with package.open(name) as part:
            for _, element in iterparse(part):
                if tag_of(element) == tag:
                    yield element
                    element.clear()


def _words(element: Element) -> str:
    return " ".join("".join(each.text or "" for each in element.iterfind(".//{*}t")).split())


def _lines(element: Element) -> str:
    return " ".join("".join(each.itertext()) for each in element.iterfind("{*}p"))


@cache
def _column(letters: str) -> int:
    return (_column(letters[:-1]) + 1) * 26 + ord(letters[-1].upper()) - ord("A") if letters else -1


def _letters(column: int) -> str:
    return _letters(column // 26 - 1) + chr(ord("A") + column % 26) if column >= 0 else ""
