"""Turns the XML of one part of a DOCX into text as it streams by, with tracked changes accepted."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

from inglenook.documents.notation import LOWERED, RAISED, STRUCK, gap, marked, spelled
from inglenook.documents.records import UnreadKind
from inglenook.documents.word import equations
from inglenook.documents.word.styles import (
    Numbering,
    Properties,
    Styles,
    attributes,
    is_on,
    local,
    setting,
)
from inglenook.documents.word.symbols import in_font

_CHARACTERS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_SCRIPTS = {"superscript": RAISED, "subscript": LOWERED}
_NOTES = {"footnote": "[^{}]", "endnote": "[^e{}]", "comment": "[Comment {}]"}
_GRAPHICS: dict[str, UnreadKind] = {
    **dict.fromkeys(("blip", "imagedata"), "pictures"),
    **dict.fromkeys(("OLEObject", "control", "altChunk", "subDoc"), "embedded content"),
    "chart": "charts",
    "contentPart": "drawings",
}


@dataclass
class Shared:
    """What the parts of one file have in common."""

    styles: Styles
    numbering: Numbering
    unread: Counter[UnreadKind] = field(default_factory=Counter)
    notes: defaultdict[str, dict[str, int]] = field(default_factory=lambda: defaultdict(dict))
    """For each kind of note, the numbers by id, in the order in which the text refers to them."""
    has_text: bool = False


@dataclass(slots=True)
class _Open:
    """An element that has begun, with what its finished children came to."""

    tag: str
    values: dict[str, str]
    pieces: list[str]
    properties: Properties
    operands: list[tuple[str, str]]


class BodyReader:
    """A target for `XMLParser`. It holds only the open elements and the text so far."""

    def __init__(self, shared: Shared, links: dict[str, str], diagram: Callable[[str], str]):
        self._shared, self._links, self._diagram = shared, links, diagram
        self._open = [_Open("", {}, [], {}, [])]
        self._skipping = 0
        self._in_properties: list[str] = []
        self._field_codes: list[list[str] | None] = []
        """For each open field, its instruction so far, or None once its result has begun."""

    def start(self, name: str, raw: dict[str, str]) -> None:
        tag, parent = local(name), self._open[-1]
        if self._skipping or tag.endswith("Change") or self._is_unseen(tag, parent):
            self._skipping += 1
        elif self._in_properties or tag.endswith("Pr") or tag == "ffData":
            self._set(parent, tag, attributes(raw))
            self._in_properties.append(tag)
        else:
            self._open.append(_Open(tag, attributes(raw) if raw else raw, [], {}, []))

    def data(self, text: str) -> None:
        if not self._skipping and self._open[-1].tag in ("t", "instrText"):
            self._open[-1].pieces.append(text)

    def end(self, name: str) -> None:
        if self._skipping:
            self._skipping -= 1
        elif self._in_properties:
            self._in_properties.pop()
        else:
            element = self._open.pop()
            text = self._text(element, self._open[-1])
            if element.tag in equations.ARGUMENTS:
                self._open[-1].operands.append((element.tag, text))
            elif text:
                self._open[-1].pieces.append(text)

    def close(self) -> str:
        return spelled("".join(self._open[0].pieces)).strip()

    def _is_unseen(self, tag: str, parent: _Open) -> bool:
        if tag == "Fallback":  # It repeats, for older readers, what came just before it.
            return bool(parent.pieces)
        return tag in ("del", "moveFrom") and not self._in_properties

    def _set(self, owner: _Open, tag: str, values: dict[str, str]) -> None:
        if tag == "listEntry":
            owner.operands.append((tag, setting(values)))
        elif tag == "docPr":
            owner.properties["description"] = values.get("descr") or values.get("title", "")
        else:
            owner.properties[tag] = setting(values)

    def _text(self, element: _Open, parent: _Open) -> str:
        tag, values, own = element.tag, element.values, element.properties
        inner = "".join(element.pieces)
        match tag:
            case "t":
                self._shared.has_text |= bool(inner.strip())
                if self._field_codes and self._field_codes[-1] is not None:
                    return ""
                return in_font(inner, self._style(parent, "rStyle").get("rFonts", ""))
            case "r":
                return self._run(inner, self._style(element, "rStyle")) if own else inner
            case "p":
                # A field that was never closed must not hide the rest of the file.
                self._field_codes = [None] if self._field_codes else []
                return self._paragraph(spelled(inner), element)
            case "tc":
                spanned = min(int(own.get("gridSpan", 1)), 64)
                return f" {' '.join(inner.split())} |" + "  |" * (spanned - 1)
            case "tr":
                skipped = min(int(own.get("gridBefore", 0)), 64)
                return "" if "del" in own else f"|{'  |' * skipped}{inner}\n"
            case "tbl":
                return f"{inner}\n"
            case "txbxContent":
                return inner and f"\n{inner.strip()}\n"
            case "sym":
                return in_font(chr(int(values.get("char", "FFFD"), 16)), values.get("font", ""))
            case "symEx":
                return chr(int(values.get("char", "FFFD"), 16))
            case "textpath":
                return values.get("string", "")
            case "rt":
                parent.properties["reading"] = inner
                return ""
            case "ruby":
                return f"{inner}({own.get('reading', '')})"
            case "hyperlink":
                address = self._links.get(values.get("id", ""), "")
                return linked(inner, address)
            case "instrText":
                if self._field_codes and (code := self._field_codes[-1]) is not None:
                    code.append(inner)
                return ""
            case "fldChar":
                return self._field(element)
            case "oMath" if parent.tag == "oMathPara":
                return f"\n{inner}" if parent.pieces else inner
            case "relIds":
                return self._diagram(values.get("dm", "")) or gap(self._shared.unread, "drawings")
            case "footnoteReference" | "endnoteReference" | "commentReference":
                return self._note(tag.removesuffix("Reference"), values)
            case "footnote" | "endnote" | "comment":
                if values.get("type", "normal") != "normal" or not inner.strip():
                    return ""
                author = f" by {values['author']}" if values.get("author") else ""
                return f"{self._note(tag, values)}{author}: {inner.strip()}\n\n"
        if tag in _GRAPHICS:
            return self._graphic(_GRAPHICS[tag])
        if element.operands or tag == "d":
            return "" if "del" in own else equations.structure(tag, element.operands, own.get)
        return _CHARACTERS.get(tag, inner)

    def _style(self, element: _Open, kind: str) -> Properties:
        own = element.properties
        return self._shared.styles[own[kind]] | own if kind in own else own

    def _run(self, text: str, style: Properties) -> str:
        if is_on(style, "vanish"):
            return ""
        shift = style.get("position", "0")  # In half points. A slight one only aligns the text.
        if marks := _SCRIPTS.get(style.get("vertAlign", "")):
            text = marked(text, marks)
        elif text.lstrip("-−").isdigit() and shift.lstrip("-") not in ("0", "1", "2"):
            text = marked(text, LOWERED if shift.startswith("-") else RAISED)
        return marked(text, STRUCK) if is_on(style, "strike") or is_on(style, "dstrike") else text

    def _paragraph(self, text: str, element: _Open) -> str:
        if "del" in element.properties or "moveFrom" in element.properties:
            return text  # Its end was deleted, so it runs on into the next paragraph.
        empty_break = "sectPr" in element.properties and not text
        label = "" if empty_break else self._shared.numbering.label(self._style(element, "pStyle"))
        if label.strip(" -") or (label and text.strip()):
            return f"{label}{text}\n"
        return f"{text}\n\n" if text.strip() else text

    def _field(self, element: _Open) -> str:
        """A field's result is ordinary text, except for tick boxes, lists and old equations."""
        own, stage = element.properties, element.values.get("fldCharType")
        if stage == "begin":
            self._field_codes.append([])
            if "checkBox" in own:
                return "☒" if is_on(own, "checked" if "checked" in own else "default") else "☐"
            chosen = int(own.get("result", 0))
            return "".join(text for _, text in element.operands[chosen : chosen + 1])
        code = "".join((self._field_codes.pop() if self._field_codes else None) or ()).strip()
        if stage == "separate":
            self._field_codes.append(None)
        return f"{{{code}}}" if code.upper().startswith(("EQ ", "SYMBOL ")) else ""

    def _graphic(self, kind: UnreadKind) -> str:
        if kind == "pictures" and any(each.tag == "object" for each in self._open):
            return ""  # The preview of an embedded object, which is counted itself.
        described = (e.properties.get("description") or e.values.get("alt") for e in self._open)
        return gap(self._shared.unread, kind, next(filter(None, described), ""))

    def _note(self, kind: str, values: dict[str, str]) -> str:
        numbers = self._shared.notes[kind]
        return _NOTES[kind].format(numbers.setdefault(values.get("id", ""), len(numbers) + 1))


def linked(text: str, address: str) -> str:
    shown = address.removeprefix("mailto:").rpartition("://")[2].rstrip("/") in text
    return text if shown or not text else f"{text} ({address})"
