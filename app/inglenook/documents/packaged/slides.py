"""The text of each slide of a PPTX, with its notes and comments."""

from collections import Counter
from collections.abc import Callable
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from inglenook.documents.notation import LOWERED, RAISED, STRUCK, gap, marked, numeral, spelled
from inglenook.documents.packaged.package import Package, table_row, tag_of, value_of
from inglenook.documents.records import UnreadKind
from inglenook.documents.word.body import BodyReader, Shared, linked
from inglenook.documents.word.styles import Numbering, Styles

_FURNITURE = ("sldNum", "sldImg", "hdr")
"""Placeholders that say nothing of their own: the slide's number, and the frame of its notes."""
_NUMERALS = {
    "alphaLc": "lowerLetter",
    "alphaUc": "upperLetter",
    "romanLc": "lowerRoman",
    "romanUc": "upperRoman",
}
_GRAPHICS: dict[str, UnreadKind] = {
    "pic": "pictures",
    "chart": "charts",
    "oleObj": "embedded content",
    "contentPart": "drawings",
}


def slide_texts(
    package: Package, on_progress: Callable[[float], object]
) -> tuple[list[str], Counter[UnreadKind]]:
    """In the order of the show, or none at all if no slide has any words."""
    parts, shared, texts = package.relations("ppt/presentation.xml"), _nothing_shared(), []
    slides = package.tree("ppt/presentation.xml").findall("{*}sldIdLst/*")
    for slide in slides:
        texts.append(_PartReader(package, parts[value_of(slide, "id")].target, shared).slide())
        on_progress(len(texts) / len(slides))
    return texts if shared.has_text else [], shared.unread


def _nothing_shared() -> Shared:
    styles = Styles(Element("styles"))
    return Shared(styles, Numbering(Element("numbering"), styles))


class _PartReader:
    def __init__(self, package: Package, part: str, shared: Shared) -> None:
        self._package, self._shared = package, shared
        self._root, self._relations = package.tree(part, required=True), package.relations(part)
        self._description = ""
        """The alternative text of the shape that is being read."""

    def slide(self) -> str:
        blocks = ["[Hidden slide]" * (self._root.get("show") in ("0", "false")), self.text()]
        for kind, target in self._relations.values():
            if kind == "notesSlide":
                notes = _PartReader(self._package, target, self._shared).text()
                blocks.append(notes and f"[Notes] {notes}")
            elif kind == "comments":
                said = (e.text for e in self._package.tree(target).iter() if _is_text(e))
                blocks.append(f"[Comments] {' '.join(filter(None, said))}")
        return "\n\n".join(filter(None, blocks))

    def text(self) -> str:
        return "".join(map(self._text, self._root.iterfind("{*}cSld/{*}spTree"))).strip()

    def _text(self, element: Element) -> str:
        match tag := tag_of(element):
            case "spTree" | "grpSp":
                shapes = sorted(element, key=lambda s: _role(s) not in ("title", "ctrTitle"))
                texts = (self._text(shape).strip("\n") for shape in shapes if _is_shown(shape))
                return "".join(f"{text}\n\n" for text in texts if text.strip())
            case "AlternateContent":  # Its branches say the same, for newer and older readers.
                return next(filter(str.strip, map(self._text, element)), "")
            case "cNvPr":
                self._description = element.get("descr") or element.get("title", "")
                return ""
            case "txBody":
                numbers: dict[int, int] = {}
                return "".join(self._paragraph(p, numbers) for p in element.iterfind("{*}p"))
            case "r" | "fld":
                return self._run(element)
            case "br":
                return "\n"
            case "tr":
                return table_row([self._text(cell) for cell in element.iterfind("{*}tc")])
            case "oMath":
                reader = BodyReader(self._shared, {}, lambda _: "")
                parser = ElementTree.XMLParser(target=reader)
                parser.feed(ElementTree.tostring(element))
                return str(parser.close())
            case "relIds":
                return self._diagram(value_of(element, "dm"))
            case "pic":
                self._text(element[0])
                media = any(tag_of(e) in ("videoFile", "audioFile") for e in element.iter())
                kind: UnreadKind = "embedded content" if media else "pictures"
                return gap(self._shared.unread, kind, self._description)
        if tag in _GRAPHICS:
            return gap(self._shared.unread, _GRAPHICS[tag], self._description)
        return "".join(map(self._text, element))

    def _paragraph(self, paragraph: Element, numbers: dict[int, int]) -> str:
        """`numbers` has the last number of each level of the list that is open."""
        if not (text := spelled(self._text(paragraph))).strip():
            return ""
        own, counted = paragraph.find("{*}pPr"), paragraph.find("{*}pPr/{*}buAutoNum")
        level, label = min(0 if own is None else int(own.get("lvl", 0)), 8), ""
        for ended in [each for each in numbers if each >= level + (counted is not None)]:
            del numbers[ended]
        if counted is not None:
            numbers[level] = numbers.get(level, int(counted.get("startAt", 1)) - 1) + 1
            label = f"{numeral(numbers[level], _NUMERALS.get(counted.get('type', '')[:7], ''))}. "
        return f"{'  ' * level}{label}{text}\n"

    def _run(self, run: Element) -> str:
        text = run.findtext("{*}t", "")
        self._shared.has_text |= bool(text.strip())
        if (style := run.find("{*}rPr")) is None:
            return text
        for link in style.iterfind("{*}hlinkClick"):
            found = self._relations.get(value_of(link, "id"))
            text = linked(text, found.target) if found and found.kind == "hyperlink" else text
        if shift := float(style.get("baseline", "0").rstrip("%")):
            text = marked(text, RAISED if shift > 0 else LOWERED)
        return text if style.get("strike", "noStrike") == "noStrike" else marked(text, STRUCK)

    def _diagram(self, relation: str) -> str:
        found = self._relations.get(relation)
        paragraphs = self._package.tree(found.target if found else "").iterfind(".//{*}p")
        words = "; ".join(filter(None, (spelled(self._text(each)) for each in paragraphs)))
        return f"[Diagram: {words}]" if words else gap(self._shared.unread, "drawings")


def _role(shape: Element) -> str:
    placeholder = shape.find("*/{*}nvPr/{*}ph")
    return "" if placeholder is None else placeholder.get("type", "")


def _is_shown(shape: Element) -> bool:
    hidden = any(each.get("hidden") in ("1", "true") for each in shape.iterfind("*/{*}cNvPr"))
    return not hidden and _role(shape) not in _FURNITURE


def _is_text(element: Element) -> bool:
    return tag_of(element) in ("t", "text")
