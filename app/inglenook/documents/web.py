"""The text of a web page, as a reader sees it."""

import re
from collections import Counter
from html.parser import HTMLParser

from inglenook.documents.notation import (
    APART,
    LOWERED,
    NUMERAL_FORMS,
    RAISED,
    STRUCK,
    gap,
    numeral,
    spelled,
)
from inglenook.documents.records import UnreadKind

_UNSEEN = {"script", "style", "template", "noscript", "svg", "annotation", "annotation-xml"}
_LINES = {"br", "li", "tr", "dt", "dd", "div", "option"}
_BLOCKS = {
    *("title", "p", "pre", "blockquote", "table", "caption", "ul", "ol", "dl", "hr", "figure"),
    *("section", "article", "aside", "header", "footer", "nav", "main", "form", "summary"),
    *(f"h{level}" for level in range(1, 7)),
}
_MARKS = {"sup": RAISED, "sub": LOWERED, "del": STRUCK, "s": STRUCK, "strike": STRUCK}
_MATHS = {
    "mfrac": (f"{APART}(", ")/(", f"){APART}"),
    "msup": ("", *RAISED),
    "msub": ("", *LOWERED),
    "mover": ("", *RAISED),
    "munder": ("", *LOWERED),
    "msubsup": ("", LOWERED[0], LOWERED[1] + RAISED[0], RAISED[1]),
    "munderover": ("", LOWERED[0], LOWERED[1] + RAISED[0], RAISED[1]),
    "msqrt": ("√(", ")"),
    "mroot": ("(", ")^(1/", ")"),
    "mtr": ("[", "]"),
    "mtd": (APART, APART),
}
"""For each MathML element, what goes before each of its children, and last what goes after them."""
_EMBEDDED = {"iframe", "embed", "object", "video", "audio", "canvas"}
_SPACE = re.compile(r"\s+")


def web_text(markup: str) -> tuple[str, Counter[UnreadKind]]:
    reader = _TextExtractor()
    reader.feed(markup)
    reader.close()
    return spelled("".join(reader.pieces)), reader.unread


class _TextExtractor(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.pieces: list[str] = []
        self.unread = Counter[UnreadKind]()
        self._unseen = self._preformatted = self._cells = 0
        self._gap = ""
        """The separator to write before the next words: the widest break since the last ones."""
        self._label = ""
        """A list's number or a row's dividers, which wait for the words that follow them."""
        self._in_row = False
        """Whether the current row of a table has words yet."""
        self._lists: list[tuple[int, int, str | None]] = []
        """For each open list: its next number, its step, and its kind of numeral if it has one."""
        self._maths: list[list[str]] = []
        """For each open MathML element, what is still to be written of its notation."""

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        values = {name: value or "" for name, value in attrs}
        if tag == "svg" and not self._unseen and values.get("aria-hidden") != "true":
            self._write(gap(self.unread, "drawings", values.get("aria-label", "")))
        self._tag(tag, 1)
        if self._unseen:
            return
        if tag == "math" or self._maths:
            if self._maths and len(self._maths[-1]) > 1:
                self._write(self._maths[-1].pop(0))
            self._maths.append([*_MATHS.get(tag, ("",))])
        elif tag in _MARKS:
            self._write(_MARKS[tag][0])
        elif tag in ("ol", "ul"):
            form = NUMERAL_FORMS.get(values.get("type", ""), "") if tag == "ol" else None
            step = -1 if "reversed" in values and "start" in values else 1
            self._lists.append((_number(values.get("start"), 1), step, form))
        elif tag == "li" and self._lists:
            number, step, form = self._lists.pop()
            number = _number(values.get("value"), number)
            self._lists.append((number + step, step, form))
            self._label += "" if form is None else f"{numeral(number, form)}. "
        elif tag == "tr":
            self._cells, self._label, self._in_row = 0, "", False
        elif tag in ("td", "th"):
            self._label += " | " * self._cells
            self._cells = min(_number(values.get("colspan"), 1), 64)
        elif tag == "img" and values.get("alt") != "":  # An empty description marks decoration.
            self._write(gap(self.unread, "pictures", values.get("alt", "")))
        elif tag in _EMBEDDED:
            self._write(gap(self.unread, "embedded content", values.get("title", "")))
        elif tag == "input" and values.get("type", "").lower() in ("checkbox", "radio"):
            self.handle_data(" ☒ " if "checked" in values else " ☐ ")
        elif tag == "input" and values.get("type", "").lower() not in ("hidden", "password"):
            self.handle_data(f" {values.get('value', '')} ")
        elif tag == "option" and "selected" in values:
            self._label += "☒ "

    def handle_endtag(self, tag: str) -> None:
        if not self._unseen:
            if self._maths:
                self.pieces.append(self._maths.pop()[-1])
                if tag == "math":
                    self._maths.clear()
            elif tag in _MARKS:
                self.pieces.append(_MARKS[tag][1])
            elif tag in ("ol", "ul") and self._lists:
                self._lists.pop()
        self._tag(tag, -1)

    def handle_data(self, data: str) -> None:
        if self._unseen:
            return
        if not self._preformatted:
            data = _SPACE.sub(" ", data)
        if words := data if self._preformatted else data.strip():
            self._gap = self._gap or " " * (words[0] != data[0])
            self._write(words)
            self._gap = " " * (words[-1] != data[-1])
        elif data:
            self._gap = self._gap or " "

    def _write(self, words: str) -> None:
        gap_before = "" if self._label.startswith(" ") and self._in_row else self._gap
        self.pieces += gap_before if self.pieces else "", self._label, words
        self._gap, self._label, self._in_row = "", "", True

    def _tag(self, tag: str, step: int) -> None:
        self._unseen = max(0, self._unseen + step * (tag in _UNSEEN))
        self._preformatted = max(0, self._preformatted + step * (tag == "pre"))
        if tag in _BLOCKS:
            self._gap = "\n\n"
        elif tag in _LINES and self._gap != "\n\n":
            self._gap = "\n"


def _number(text: str | None, default: int) -> int:
    return int(text) if text and re.fullmatch(r"\s*-?\d{1,9}\s*", text) else default
