"""The text of an ODT, with tracked changes accepted, in the notation that a DOCX gets."""

import re
from collections import Counter
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from inglenook.documents.notation import (
    LOWERED,
    NUMERAL_FORMS,
    RAISED,
    STRUCK,
    gap,
    marked,
    numeral,
    spelled,
)
from inglenook.documents.packaged.package import (
    EncryptedError,
    Package,
    beside,
    table_row,
    tag_of,
    value_of,
)
from inglenook.documents.records import UnreadKind
from inglenook.documents.web import web_text
from inglenook.documents.word.body import linked

_UNSEEN = {"tracked-changes", "deletion", "title", "desc", "binary-data", "number", "forms"}
_CHARACTERS = {"tab": "\t", "line-break": "\n"}
_CELLS = ("table-cell", "covered-table-cell")
_SPACE = re.compile(r"[ \t\r\n]+")


def check_unlocked(package: Package) -> None:
    if package.tree("meta-inf/manifest.xml").find(".//{*}encryption-data") is not None:
        raise EncryptedError


def graphic_in(frame: Element, package: Package) -> tuple[UnreadKind, str] | None:
    """The kind and the description of what a frame holds, unless that is text."""
    description = frame.findtext("{*}desc") or frame.findtext("{*}title", "")
    for child in frame:  # Any later one is a preview of the first.
        if (tag := tag_of(child)) == "image":
            return "pictures", description
        if tag in ("object", "object-ole", "plugin", "applet", "floating-frame"):
            is_chart = _object(child, package).find("{*}body/{*}chart") is not None
            return "charts" if is_chart else "embedded content", description
    return None


def _object(element: Element, package: Package) -> Element:
    return package.tree(beside("", f"{value_of(element, 'href')}/content.xml"))


class OpenDocumentReader:
    def __init__(self, package: Package) -> None:
        check_unlocked(package)
        self._package = package
        self._common = package.tree("styles.xml")
        self._content = package.tree("content.xml", required=True)
        self._styles: dict[str, Element] = {}
        self._list_styles: dict[str, Element] = {}
        self._unread, self._has_text = Counter[UnreadKind](), False
        self._notes: list[str] = []
        self._counts: dict[str, Counter[int]] = {}
        """For each list style, the last number at each level. The outline's style is ""."""
        self._open_lists: list[str] = []
        self._size = 0

    def read(self) -> tuple[str, Counter[UnreadKind]]:
        self._learn_styles(self._common)
        header, footer = self._margin("header"), self._margin("footer")
        self._learn_styles(self._content)
        body = "".join(map(self._text, self._content.iterfind("{*}body")))
        blocks = (each.strip() for each in (header, body, *self._notes, footer))
        return "\n\n".join(filter(None, blocks)) if self._has_text else "", self._unread

    def _learn_styles(self, root: Element) -> None:
        for style in root.iterfind("*/{*}style"):
            self._styles[value_of(style, "name")] = style
        for style in root.iterfind("*/{*}list-style"):
            self._list_styles[value_of(style, "name")] = style
        for style in root.iterfind("*/{*}outline-style"):
            self._list_styles[""] = style

    def _margin(self, kind: str) -> str:
        parts = self._common.iterfind("{*}master-styles/*/*")
        texts = (self._text(part).strip() for part in parts if tag_of(part).startswith(kind))
        return "\n\n".join(f"[{kind.capitalize()}] {text}" for text in dict.fromkeys(texts) if text)

    def _text(self, element: Element) -> str:
        tag = tag_of(element)
        if tag in _UNSEEN or tag.endswith("-source") or value_of(element, "display") == "none":
            return ""
        match tag:
            case "p" | "h":
                text = spelled(self._styled(element)).strip(" ")
                if tag == "h" and text and not self._open_lists:
                    level = int(value_of(element, "outline-level", "1"))
                    text = self._label("", level, element) + text
                return text and text + ("\n" if self._open_lists else "\n\n")
            case "span":
                return self._styled(element)
            case "s":
                return " " * min(int(value_of(element, "c", "1")), 80)
            case "a":
                address, text = value_of(element, "href"), self._inline(element)
                return text if address.startswith("#") else linked(text, address)
            case "list":
                return self._list(element)
            case "table":
                return f"{self._blocks(element)}\n"
            case "table-row":
                return self._row(element)
            case "note":
                mark = f"[^{element.findtext('{*}note-citation', '')}]"
                self._notes.append(f"{mark}: {self._blocks(element.find('{*}note-body'))}")
                return mark
            case "annotation":
                mark = f"[Comment {sum(n.startswith('[Comment') for n in self._notes) + 1}]"
                author = element.findtext("{*}creator")
                text = "".join(self._text(e) for e in element if tag_of(e) in ("p", "list"))
                self._notes.append(f"{mark}{f' by {author}' if author else ''}: {text}")
                return mark
            case "frame":
                return self._frame(element)
            case "ruby-text":
                return f"({self._inline(element)})"
            case "control":
                return gap(self._unread, "embedded content")
        is_block = any(tag_of(child) in ("p", "h") for child in element)
        return _CHARACTERS.get(tag) or (self._blocks if is_block else self._inline)(element)

    def _blocks(self, element: Element | None) -> str:
        return "" if element is None else "".join(map(self._text, element))

    def _inline(self, element: Element) -> str:
        pieces = [self._words(element.text)]
        for child in element:
            pieces += self._text(child), self._words(child.tail)
        return "".join(pieces)

    def _words(self, text: str | None) -> str:
        self._has_text |= bool(text and text.strip())
        return _SPACE.sub(" ", text or "")

    def _styled(self, element: Element) -> str:
        name = value_of(element, "style-name")
        if self._property(name, "display") == "none":
            return ""
        text = self._inline(element)
        if (shift := self._property(name, "text-position").partition(" ")[0]) not in ("", "0%"):
            text = marked(text, LOWERED if shift.startswith(("sub", "-")) else RAISED)
        is_struck = self._property(name, "text-line-through-style") not in ("", "none")
        return marked(text, STRUCK) if is_struck else text

    def _property(self, style: str, name: str) -> str:
        for _ in range(16):  # Styles may inherit in a circle.
            if (found := self._styles.get(style)) is None:
                break
            for properties in found.iterfind("{*}text-properties"):
                if value := value_of(properties, name):
                    return value
            style = value_of(found, "parent-style-name")
        return ""

    def _list(self, element: Element) -> str:
        style = value_of(element, "style-name") or (self._open_lists or ["unstyled"])[-1]
        self._open_lists.append(style)
        level, items = len(self._open_lists), []
        continues = value_of(element, "continue-numbering") == "true"
        if level == 1 and not continues and not value_of(element, "continue-list"):
            self._counts.pop(style, None)
        for item in element:
            labelled = tag_of(item) == "list-item" and len(item) and tag_of(item[0]) != "list"
            label = (
                "  " * (level - 1) + (self._label(style, level, item) or "- ") if labelled else ""
            )
            items.append(label + self._blocks(item))
        self._open_lists.pop()
        return "".join(items) + "\n" * (level == 1)

    def _label(self, style: str, level: int, item: Element) -> str:
        """Count an item or a heading, and give its number if its level has one."""
        levels = {int(value_of(e, "level", "0")): e for e in self._list_styles.get(style, ())}
        own, counts = levels.get(level), self._counts.setdefault(style, Counter())
        if own is None or not value_of(own, "num-format"):
            return ""
        following = counts[level] + 1 if level in counts else value_of(own, "start-value", "1")
        counts[level] = int(value_of(item, "start-value") or following)
        for deeper in [each for each in counts if each > level]:
            del counts[deeper]
        first = level - int(value_of(own, "display-levels", "1")) + 1
        number = ".".join(
            numeral(counts[each] or 1, NUMERAL_FORMS.get(value_of(levels[each], "num-format"), ""))
            for each in sorted(levels)
            if first <= each <= level
        )
        return f"{value_of(own, 'num-prefix')}{number}{value_of(own, 'num-suffix')} "

    def _row(self, row: Element) -> str:
        cells = []
        for cell in (each for each in row if tag_of(each) in _CELLS):
            times = min(int(value_of(cell, "number-columns-repeated", "1")), 64)
            cells += [text := self._blocks(cell)] * times
            self._size += len(text) * times
            self._package.check_size(self._size)
        return table_row(cells)

    def _frame(self, frame: Element) -> str:
        for child in frame.iterfind("{*}object"):
            if tag_of(formula := _object(child, self._package)) == "math":
                for each in formula.iter():
                    each.tag = tag_of(each)
                self._has_text = True
                return web_text(ElementTree.tostring(formula, encoding="unicode"))[0]
        if graphic := graphic_in(frame, self._package):
            return gap(self._unread, *graphic)
        return f"\n{text}\n" if (text := self._blocks(frame).strip()) else ""
