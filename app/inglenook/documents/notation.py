"""Plain-text notation for what a page shows by position or as a picture: powers, fractions, gaps.

Readers wrap text in marks as they meet it, and `spelled` turns the marks into notation once the
neighbours are known. The marks are control characters, which no reader passes on as text.
"""

import re
from collections import Counter

from inglenook.documents.records import UnreadKind

RAISED, LOWERED, STRUCK = "\x11\x12", "\x13\x14", "\x15\x16"
"""Each is an opening and a closing mark."""
APART = "\x17"
"""Becomes a space between two letters or digits, so that one and a half is not read as 11/2."""

NUMERAL_FORMS = {"a": "lowerLetter", "A": "upperLetter", "i": "lowerRoman", "I": "upperRoman"}
"""Word's name for each form of a list's numbers, by the sample that HTML and ODT give."""
ANY_MARK = re.compile("[\x11-\x17]")

_SCRIPT = re.compile("([\x11\x13])([^\x11-\x14]*)[\x12\x14]")
_TYPED_FRACTION = re.compile("\x11(\\d+)\x12[/⁄]\x13(\\d+)\x14")
_STRUCK = re.compile("\x15(\\s*+)([^\x15\x16]+)\x16")
_TOUCHING = re.compile(r"(?<=[\w)])\x17+(?=[\w(])")
_SIMPLE = re.compile(r"[-−+]?(?:\d+(?:\.\d+)?|[^\W\d_])|\S")
_ORDINALS = {"st", "nd", "rd", "th", "er", "re", "ème"}
_NAMES: dict[UnreadKind, str] = {"pictures": "Picture", "charts": "Chart", "drawings": "Drawing"}
_ROMAN = list(
    zip(
        (1000, 900, 500, 400, 100, 90, 50, 40, 10, 9, 5, 4, 1),
        ("m", "cm", "d", "cd", "c", "xc", "l", "xl", "x", "ix", "v", "iv", "i"),
        strict=True,
    )
)


def marked(text: str, marks: str) -> str:
    return marks[0] + text + marks[1] if text else ""


def spelled(text: str) -> str:
    if not ANY_MARK.search(text):
        return text
    for marks in (RAISED, LOWERED, STRUCK):  # Join neighbours that have the same marks.
        text = text.replace(marks[1] + marks[0], "")
    text = _TYPED_FRACTION.sub(rf"{APART}\1/\2{APART}", text)
    found = 1
    while found:  # From the innermost script outwards.
        text, found = _SCRIPT.subn(_script, text)
    return ANY_MARK.sub("", _TOUCHING.sub(" ", _STRUCK.sub(r"\1~~\2~~", text)))


def grouped(term: str) -> str:
    """The term, in brackets unless it is one number or one letter."""
    return term if _SIMPLE.fullmatch(term := term.strip()) else f"({term})"


def fraction(above: str, below: str) -> str:
    return f"{APART}{grouped(above)}/{grouped(below)}{APART}"


def numeral(number: int, form: str) -> str:
    """A list's number in a form as Word names it. One that is not known here is decimal."""
    if form in ("none", "bullet"):
        return ""
    if form == "decimalZero":
        return f"{number:02}"
    if not 0 < number < 4000 or not form.endswith(("Letter", "Roman")):
        return str(number)
    text = ""
    if form.endswith("Letter"):
        text = chr(ord("a") + (number - 1) % 26) * ((number - 1) // 26 + 1)
    else:
        for value, letters in _ROMAN:
            times, number = divmod(number, value)
            text += letters * times
    return text.upper() if form.startswith("upper") else text


def gap(unread: Counter[UnreadKind], kind: UnreadKind, description: str = "") -> str:
    """Count a part that cannot be read, and return the words that tell the model of it."""
    unread[kind] += 1
    name, description = _NAMES.get(kind, "Embedded content"), " ".join(description.split())
    return f"[{name} not read: {description}]" if description else f"[{name} not read]"


def _script(match: re.Match[str]) -> str:
    whole, text = match[2], match[2].strip()
    before = match.string[max(match.start() - 1, 0) : match.start()]
    after = whole[len(whole.rstrip()) :]
    is_note = text.startswith("[") and text.endswith("]")
    if is_note or not text.strip("®™©°*†‡") or (before.isdigit() and text in _ORDINALS):
        return whole
    following = after or match.string[match.end() : match.end() + 1]
    runs_on = following.isdigit() or (following.isalpha() and text[-1].isalpha())
    sign = "^" if match[1] == RAISED[0] else "_"
    return sign + (f"({text})" if runs_on else grouped(text)) + after
