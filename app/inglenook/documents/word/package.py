"""Finds the parts of a DOCX's zip that hold text, and reads them in order."""

import posixpath
import re
from collections import Counter
from collections.abc import Callable
from xml.etree import ElementTree
from xml.etree.ElementTree import Element
from zipfile import ZipFile

from inglenook.documents.records import UnreadKind
from inglenook.documents.word.body import BodyReader, Shared
from inglenook.documents.word.styles import Numbering, Styles

_PART = re.compile(r"word/(document|footnotes|endnotes|comments|header|footer)\d*\.xml")


class WordFile:
    """`check_size` is given the bytes of XML that will have been unpacked, before each part."""

    def __init__(self, archive: ZipFile, check_size: Callable[[int], object]) -> None:
        self._archive, self._check_size, self._size = archive, check_size, 0
        self._members = {m.filename.replace("\\", "/").lower(): m for m in archive.infolist()}
        self.parts = {name: m[1] for name in sorted(self._members) if (m := _PART.fullmatch(name))}
        """The kind of each part that holds text."""

    def read(self, on_progress: Callable[[float], object]) -> tuple[str, Counter[UnreadKind]]:
        # The stated sizes can be trusted, since zipfile never reads a member past its own.
        self._size = total = sum(self._members[name].file_size for name in self.parts)
        self._check_size(total)
        styles = Styles(self._tree("word/styles.xml"))
        shared = Shared(styles, Numbering(self._tree("word/numbering.xml"), styles))
        texts: list[str] = []
        done = 0
        for kind in ("header", "document", "footnotes", "endnotes", "comments", "footer"):
            for name in (name for name in self.parts if self.parts[name] == kind):
                parser = ElementTree.XMLParser(target=self._reader(name, shared))
                with self._archive.open(self._members[name]) as part:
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
        relations = self._tree(f"word/_rels/{posixpath.basename(name)}.rels")
        links = {each.get("Id", ""): each.get("Target", "") for each in relations}

        def diagram(relation: str) -> str:
            path = posixpath.normpath(posixpath.join("/word", links.get(relation, "")))
            labels = (
                "".join(each.text or "" for each in paragraph.iterfind(".//{*}t"))
                for paragraph in self._tree(path.lstrip("/").lower()).iterfind(".//{*}p")
            )
            words = "; ".join(filter(None, labels))
            shared.has_text |= bool(words)
            return words and f"[Diagram: {words}]"

        return BodyReader(shared, links, diagram)

    def _tree(self, name: str) -> Element:
        """One of the small parts that the text refers to. A missing one is empty."""
        if not (member := self._members.get(name)):
            return Element("missing")
        self._size += member.file_size
        self._check_size(self._size)
        with self._archive.open(member) as part:
            return ElementTree.parse(part).getroot()
