"""The text of a PDF's page, with its exponents, its form fields' values and its comments."""

import ctypes
import math
import re
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

from pypdfium2 import PdfPage, raw

from inglenook.documents.notation import ANY_MARK, LOWERED, RAISED, marked, spelled
from inglenook.documents.records import UnreadKind

_NUMBER = re.compile(r"[-−–+]?\d+")
_TICKED = (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON)
_LISTS = (raw.FPDF_FORMFIELD_COMBOBOX, raw.FPDF_FORMFIELD_LISTBOX)
_QUOTING = {
    raw.FPDF_ANNOT_HIGHLIGHT: "Highlighted",
    raw.FPDF_ANNOT_UNDERLINE: "Underlined",
    raw.FPDF_ANNOT_STRIKEOUT: "Struck out",
}
_UNREAD: dict[int, UnreadKind] = {
    **dict.fromkeys((raw.FPDF_ANNOT_INK, raw.FPDF_ANNOT_STAMP), "drawings"),
    **dict.fromkeys(
        (raw.FPDF_ANNOT_FILEATTACHMENT, raw.FPDF_ANNOT_SOUND, raw.FPDF_ANNOT_RICHMEDIA),
        "embedded content",
    ),
}
STAMP = 80
"""A picture of a whole page with fewer characters than this is a scan with a stamp or a number."""


class _Box(NamedTuple):
    left: float
    bottom: float
    right: float
    top: float


class _Baseline(NamedTuple):
    height: float
    size: float


class _Edit(NamedTuple):
    """Text to put in the place of a stretch of the page's."""

    start: int
    end: int
    text: str


class PageReader:
    def __init__(self, page: PdfPage, unread: Counter[UnreadKind]) -> None:
        self._page, self._unread, self._layer = page, unread, page.get_textpage()
        self._form = page.formenv
        text = ANY_MARK.sub("\0", self._layer.get_text_range(errors="replace"))
        # PDFium counts a character beyond U+FFFF as two, so each gets a filler after it.
        self._text = re.sub("[\U00010000-\U0010ffff]", lambda found: found[0] + "\0", text)

    def text(self) -> str:
        fields: list[tuple[_Box, str, str]] = []
        notes = []
        for annotation in self._annotations():
            if raw.FPDFAnnot_GetSubtype(annotation) != raw.FPDF_ANNOT_WIDGET:
                notes.append(self._comment(annotation))
            elif value := self._value(annotation):
                label = _string(raw.FPDFAnnot_GetFormFieldAlternateName, self._form, annotation)
                name = label or _string(raw.FPDFAnnot_GetFormFieldName, self._form, annotation)
                fields.append((_rectangle(annotation), name, value))
        edits = [*self._scripts(), *self._placed(fields)]
        pieces, done = list[str](), 0
        for start, end, text in sorted(edits, key=lambda edit: edit[:2]):
            pieces += self._text[done:start], text
            done = max(done, end)
        body = spelled("".join([*pieces, self._text[done:]])) if edits else ""
        body = body or self._layer.get_text_bounded(errors="replace")
        return "\n".join(filter(None, [body, *notes]))

    def count_unread(self) -> bool:
        """Count what is not text on the page. Returns whether the page as a whole is a picture."""
        characters = len(self._text.strip())
        if not characters:  # Letters may also have been turned into outlines.
            shapes = sum(1 for _ in self._page.get_objects([raw.FPDF_PAGEOBJ_PATH]))
            return shapes > 3 or any(self._page.get_objects([raw.FPDF_PAGEOBJ_IMAGE]))
        shares = [self._share(each) for each in self._page.get_objects([raw.FPDF_PAGEOBJ_IMAGE])]
        if characters < STAMP and sum(shares) > 0.8:
            return True
        # A smaller picture is a logo, and a larger one is a background or a recognised scan.
        self._unread["pictures"] += sum(0.03 < share <= 0.8 for share in shares)
        sample = range(0, count := self._layer.count_chars(), count // 16 + 1)
        errors = sum(raw.FPDFText_HasUnicodeMapError(self._layer, at) == 1 for at in sample)
        self._unread["pages in an unknown font"] += errors > len(sample) / 2
        return False

    def _share(self, picture: Any) -> float:
        matrix, holder = picture.get_matrix(), picture.container
        while holder:
            matrix, holder = matrix.multiply(holder.get_matrix()), holder.container
        width, height = self._page.get_size()
        return float(abs(matrix.a * matrix.d - matrix.b * matrix.c) / max(width * height, 1))

    def _annotations(self) -> Iterator[Any]:
        for number in range(raw.FPDFPage_GetAnnotCount(self._page)):
            if annotation := raw.FPDFPage_GetAnnot(self._page, number):
                if not raw.FPDFAnnot_GetFlags(annotation) & raw.FPDF_ANNOT_FLAG_HIDDEN:
                    yield annotation
                raw.FPDFPage_CloseAnnot(annotation)

    def _comment(self, annotation: Any) -> str:
        kind = raw.FPDFAnnot_GetSubtype(annotation)
        if kind in (raw.FPDF_ANNOT_POPUP, raw.FPDF_ANNOT_LINK):
            return ""
        if kind in _UNREAD:
            self._unread[_UNREAD[kind]] += 1
        words = _string(raw.FPDFAnnot_GetStringValue, annotation, b"Contents")
        author = _string(raw.FPDFAnnot_GetStringValue, annotation, b"T")
        comment = words and (f"Comment by {author}: {words}" if author else f"Comment: {words}")
        if kind in _QUOTING:
            lines = (self._layer.get_text_bounded(*area) for area in _marked_areas(annotation))
            quote = " ".join(" ".join(lines).split())
            comment = f"{_QUOTING[kind]}: “{quote}” {comment}".rstrip()
        return comment and f"[{comment}]"

    def _value(self, widget: Any) -> str:
        kind = raw.FPDFAnnot_GetFormFieldType(self._form, widget) if self._form else -1
        if kind in _TICKED:
            return "☒" if raw.FPDFAnnot_IsChecked(self._form, widget) else "☐"
        if kind == raw.FPDF_FORMFIELD_PUSHBUTTON:
            return ""
        if kind == raw.FPDF_FORMFIELD_SIGNATURE:
            return "signed" if raw.FPDFAnnot_HasKey(widget, b"V") else ""
        if kind < 0:  # Some programs that merge PDFs keep the fields but lose their form.
            return _string(raw.FPDFAnnot_GetStringValue, widget, b"V")
        chosen = [
            _string(raw.FPDFAnnot_GetOptionLabel, self._form, widget, at)
            for at in range(raw.FPDFAnnot_GetOptionCount(self._form, widget) * (kind in _LISTS))
            if raw.FPDFAnnot_IsOptionSelected(self._form, widget, at)
        ]
        return ", ".join(chosen) or _string(raw.FPDFAnnot_GetFormFieldValue, self._form, widget)

    def _placed(self, fields: list[tuple[_Box, str, str]]) -> Iterator[_Edit]:
        """Put each value beside the words on its line. If they may not be its label, name it."""
        taken, end = set[int](), len(self._text)
        for box, name, value in sorted(fields, key=lambda f: (-round(f[0].top / 4), f[0].left)):
            row = [(at, c) for at, c in self._letters if box.bottom < _middle(c) < box.top]
            before = [(box.left - c.left, at) for at, c in row if c.left < box.left]
            after = [(c.left - box.right, at) for at, c in row if c.left > box.left]
            left, right = min(before, default=None), min(after, default=None)
            named = f"[{name}: {value}]" if name else f"[{value}]"
            if value in ("☒", "☐") and right and right[0] < min(24, left[0] if left else 24):
                yield _Edit(right[1], right[1], f"{value} ")
            elif left:
                labelled = left[1] not in taken and self._text[left[1]] in ":：?"
                taken.add(left[1])
                yield _Edit(left[1] + 1, left[1] + 1, f" {value if labelled else named}")
            else:
                yield _Edit(end, end, f"\n{named}")

    @cached_property
    def _letters(self) -> list[tuple[int, _Box]]:
        return [(m.start(), self._box(m.start())) for m in re.finditer(r"[^\s_\0]", self._text)]

    def _scripts(self) -> Iterator[_Edit]:
        """Find numbers that are smaller than the character before them, and off its line."""
        for number in _NUMBER.finditer(self._text):
            start, end = number.span()
            lead = self._text[max(start - 3, 0) : start]
            before = start - 1 - len(lead) + len(lead.rstrip())
            last = self._baseline(end - 1)
            for base in (start, before):
                if 0 <= base < end - 1 and (marks := _shift(line := self._baseline(base), last)):
                    first = end - 1
                    while first > start and _shift(line, self._baseline(first - 1)):
                        first -= 1
                    cut = first if first > start else before + 1
                    if abs(self._box(first).left - self._box(cut - 1).right) < line.size / 4:
                        yield _Edit(cut, end, marked(self._text[first:end], marks))
                        yield from self._rejoined(end, line)
                    break

    def _rejoined(self, end: int, line: _Baseline) -> Iterator[_Edit]:
        """Undo the line break that PDFium sees where the text goes on after a script."""
        following = self._text[end + 2 : end + 3] if self._text.startswith("\r\n", end) else ""
        if following and abs(self._baseline(end + 2).height - line.height) < line.size / 4:
            apart = self._box(end + 2).left - self._box(end - 1).right > line.size / 6
            yield _Edit(end, end + 2, " " * (apart and following != " "))

    def _baseline(self, at: int) -> _Baseline:
        index = raw.FPDFText_GetCharIndexFromTextIndex(self._layer, at)
        x, y, matrix = ctypes.c_double(), ctypes.c_double(), raw.FS_MATRIX()
        raw.FPDFText_GetCharOrigin(self._layer, index, x, y)
        raw.FPDFText_GetMatrix(self._layer, index, matrix)
        size = raw.FPDFText_GetFontSize(self._layer, index) * math.hypot(matrix.c, matrix.d)
        return _Baseline(y.value, size)

    def _box(self, at: int) -> _Box:
        box, index = raw.FS_RECTF(), raw.FPDFText_GetCharIndexFromTextIndex(self._layer, at)
        raw.FPDFText_GetLooseCharBox(self._layer, index, box)
        return _Box(box.left, box.bottom, box.right, box.top)


def _shift(base: _Baseline, other: _Baseline) -> str:
    """The marks for `other` if it is a superscript or a subscript to `base`."""
    if not 0.4 * base.size < other.size < 0.9 * base.size:
        return ""
    rise = (other.height - base.height) / base.size
    return RAISED if 0.15 < rise < 0.7 else LOWERED if -0.5 < rise < -0.05 else ""


def _marked_areas(annotation: Any) -> Iterator[_Box]:
    """The stretch of each line that a highlight covers."""
    if not (count := raw.FPDFAnnot_CountAttachmentPoints(annotation)):
        yield _rectangle(annotation)
    for number in range(count):
        raw.FPDFAnnot_GetAttachmentPoints(annotation, number, quad := raw.FS_QUADPOINTSF())
        xs, ys = (quad.x1, quad.x2, quad.x3, quad.x4), (quad.y1, quad.y2, quad.y3, quad.y4)
        yield _Box(min(xs), min(ys), max(xs), max(ys))


def _middle(box: _Box) -> float:
    return (box.bottom + box.top) / 2


def _rectangle(annotation: Any) -> _Box:
    box = raw.FS_RECTF()
    raw.FPDFAnnot_GetRect(annotation, box)
    (left, right), (bottom, top) = sorted((box.left, box.right)), sorted((box.bottom, box.top))
    return _Box(left, bottom, right, top)


def _string(call: Callable[..., int], *arguments: object) -> str:
    """Call one of PDFium's functions that fill a buffer with UTF-16."""
    if any(each is None for each in arguments):
        return ""
    buffer = ctypes.create_string_buffer(size := call(*arguments, None, 0))
    call(*arguments, ctypes.cast(buffer, ctypes.POINTER(raw.FPDF_WCHAR)), size)
    return buffer.raw.decode("utf-16-le", "replace").strip("\0").strip()
