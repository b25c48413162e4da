"""Finds the parts of a DOCX's zip that hold text, and reads them in order."""

import posixpath
import re
from collections import Counter
from collections.abc import Callable
from xml.etree import ElementTree

from inglenook.documents.packaged.package import Package, beside
from inglenook.documents.records import UnreadKind
from inglenook.documents.word.body import BodyReader, Shared
from inglenook.documents.word.styles import Numbering, Styles

_PART = re.compile(r"word/(document|footnotes|endnotes|comments|header|footer)\d*\.xml")


class WordFile:
    def __init__(self, package: Package) -> None:
        self._package = package
        self.parts = {n: found[1] for n in sorted(package.members) if (found := _PART.fullmatch(n))}
        """The kind of each part that holds text."""

    def read(self, on_progress: Callable[[float], object]) -> tuple[str, Counter[UnreadKind]]:
        package = self._package
        total = sum(package.members[name].file_size for name in self.parts)
        package.check_size(total)  # So that a file past the limit is refused before it is parsed.
        styles = Styles(package.tree("word/styles.xml"))
        shared = Shared(styles, Numbering(package.tree("word/numbering.xml"), styles))
        texts: list[str] = []
        done = 0
        for kind in ("header", "document", "footnotes", "endnotes", "comments", "footer"):
            for name in (name for name in self.parts if self.parts[name] == kind):
                parser = ElementTree.XMLParser(target=self._reader(name, shared))
                with package.open(name) as part:
                    while chunk := part.read(1 << 18):
                        parser.feed(chunk)
                        on_progress((done := done + len(chunk)) / total)
                text = str(parser.close())
                if text and kind in ("header", "footer"):
                    text = f"[{kind.capitalize()}] {text}"
                texts.append(text)
        whole = "\n\n".join(filter(None, dict.fromkeys(texts)))
        return whole if shared.has_text else "", shared.unread

    def _reader(self, name: str, shared: Shared) -> BodyReader:
        relations = self._package.tree(f"word/_rels/{posixpath.basename(name)}.rels")
        links = {each.get("Id", ""): each.get("Target", "") for each in relations}

        def diagram(relation: str) -> str:
            data = self._package.tree(beside(name, links.get(relation, "")))
            labels = (
                "".join(each.text or "" for each in paragraph.iterfind(".//{*}t"))
                for paragraph in data.iterfind(".//{*}p")
            )
            words = "; ".join(filter(None, labels))
            shared.has_text |= bool(words)
            return words and f"[Diagram: {words}]"

        return BodyReader(shared, links, diagram)
