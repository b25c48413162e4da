"""What a DOCX defines outside its text: styles, and the automatic numbers of lists and headings."""

import re
from collections import defaultdict
from collections.abc import Iterable
from xml.etree.ElementTree import Element

from inglenook.documents.notation import numeral

Properties = dict[str, str]
"""Formatting, by the name of the element that sets it."""


def local(name: str) -> str:
    """A name without its namespace, which differs between strict and ordinary DOCX."""
    return name.rpartition("}")[2]


def attributes(raw: dict[str, str]) -> dict[str, str]:
    return {local(name): value for name, value in raw.items()}


def setting(values: dict[str, str]) -> str:
    """A property's value. That of `rFonts` is its Latin font, and a bare switch is on."""
    return values.get("val", values.get("ascii", "1"))


def is_on(properties: Properties, name: str) -> bool:
    return properties.get(name, "0") not in ("0", "false", "off")


class Styles:
    def __init__(self, root: Element) -> None:
        self._own = {_key(each, "styleId"): _properties(each) for each in root.findall("{*}style")}
        self._resolved: dict[str, Properties] = {}

    def __getitem__(self, name: str) -> Properties:
        """A style's properties, with those that it inherits."""
        if name not in self._resolved:
            self._resolved[name] = {}  # Ends a cycle of styles that are based on each other.
            own = self._own.get(name, {})
            self._resolved[name] = (self[own["basedOn"]] if "basedOn" in own else {}) | own
        return self._resolved[name]


class Numbering:
    """Counts the numbered paragraphs, which must be given to `label` in reading order."""

    def __init__(self, root: Element, styles: Styles) -> None:
        schemes = {_key(each, "abstractNumId"): each for each in root.findall("{*}abstractNum")}
        lists = {_key(each, "numId"): each for each in root.findall("{*}num")}
        self._lists: dict[str, tuple[str, dict[int, Properties]]] = {}
        self._counts = defaultdict[str, dict[int, int]](dict)
        for name, element in lists.items():
            scheme = _child(element, "abstractNumId")
            if scheme in schemes and (style := _child(schemes[scheme], "numStyleLink")):
                scheme = _child(lists.get(styles[style].get("numId", ""), element), "abstractNumId")
            levels = _levels(schemes[scheme].findall("{*}lvl") if scheme in schemes else ())
            for level, override in _levels(element.findall("{*}lvlOverride")).items():
                levels[level] = levels.get(level, {}) | override
            self._lists[name] = scheme, levels

    def label(self, paragraph: Properties) -> str:
        """The paragraph's indented number or bullet, or "" if it has none."""
        if (name := paragraph.get("numId", "0")) == "0":
            return ""
        scheme, levels = self._lists.get(name, ("", {}))
        styled = (at for at in levels if levels[at].get("pStyle", "") == paragraph.get("pStyle"))
        depth = min(int(paragraph.get("ilvl") or next(styled, 0)), 8)
        level = levels.get(depth, {"numFmt": "bullet"})
        counts = self._counts[scheme]  # Lists of one scheme go on from each other.
        if restart := level.pop("startOverride", None):
            counts[depth] = int(restart)
        else:
            counts[depth] = counts.get(depth, _start(level) - 1) + 1
        for other in range(depth):
            counts.setdefault(other, _start(levels.get(other, {})))
        for other in range(depth + 1, 9):
            if depth < int(levels.get(other, {}).get("lvlRestart", other)):
                counts.pop(other, None)

        def number(match: re.Match[str]) -> str:
            at = int(match[1]) - 1
            form = "" if is_on(level, "isLgl") else levels.get(at, {}).get("numFmt", "")
            return numeral(counts.get(at, 1), form)

        bullet = level.get("numFmt") == "bullet"
        label = "-" if bullet else re.sub(r"%([1-9])", number, level.get("lvlText", ""))
        return label and f"{'  ' * depth}{label} "


def _start(level: Properties) -> int:
    return int(level.get("start", 0))


def _levels(elements: Iterable[Element]) -> dict[int, Properties]:
    return {int(_key(each, "ilvl") or 0): _properties(each) for each in elements}


def _properties(element: Element) -> Properties:
    # In reverse, so that a current value wins over the former one in a tracked change after it.
    inner = reversed(list(element.iter()))
    return {local(each.tag): setting(attributes(each.attrib)) for each in inner}


def _key(element: Element, name: str) -> str:
    return attributes(element.attrib).get(name, "")


def _child(element: Element, tag: str) -> str:
    return "" if (child := element.find(f"{{*}}{tag}")) is None else _key(child, "val")
