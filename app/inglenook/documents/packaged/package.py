"""A document that is a zip: its parts, how they refer to each other, and a bound on their size."""

import posixpath
from collections.abc import Callable
from typing import IO, NamedTuple
from urllib.parse import unquote
from xml.etree import ElementTree
from xml.etree.ElementTree import Element
from zipfile import BadZipFile, ZipFile

from inglenook.zips import is_encrypted, is_safely_packed, name_of


class EncryptedError(Exception):
    """The document needs a password, or is locked by DRM."""


class Relation(NamedTuple):
    kind: str
    target: str
    """The name of a part, or an address outside the file."""


class Package:
    """Parts are named in lower case. `check_size` is told the bytes unpacked, before each part."""

    def __init__(self, archive: ZipFile, check_size: Callable[[int], object]) -> None:
        self.check_size, self._archive, self._unpacked = check_size, archive, 0
        self.members = {name_of(m).lower(): m for m in archive.infolist()}
        if not all(map(is_safely_packed, archive.infolist())):  # No office program wrote it.
            self.members = {}

    def open(self, name: str) -> IO[bytes]:
        if not (member := self.members.get(name)):
            raise BadZipFile(name)
        if is_encrypted(member):
            raise EncryptedError
        self._unpacked += member.file_size  # zipfile never reads past a member's stated size.
        self.check_size(self._unpacked)
        return self._archive.open(member)

    def read(self, name: str) -> bytes:
        with self.open(name) as part:
            return part.read(self.members[name].file_size)

    def tree(self, name: str, *, required: bool = False) -> Element:
        if name not in self.members and not required:
            return Element("missing")
        with self.open(name) as part:
            return ElementTree.parse(part).getroot()

    def relations(self, name: str) -> dict[str, Relation]:
        """What a part of an Office file refers to, by id."""
        folder, file = posixpath.split(name)
        found = {}
        for each in self.tree(f"{folder}/_rels/{file}.rels"):
            target = each.get("Target", "")
            found[each.get("Id", "")] = Relation(
                each.get("Type", "").rpartition("/")[2],
                target if each.get("TargetMode") == "External" else beside(name, target),
            )
        return found


def beside(part: str, reference: str) -> str:
    """The name of the part that `reference` means when it is written in `part`."""
    path = posixpath.join("/", posixpath.dirname(part), unquote(reference))
    return posixpath.normpath(path).lstrip("/").lower()


def tag_of(element: Element) -> str:
    return element.tag.rpartition("}")[2]


def value_of(element: Element, name: str, default: str = "") -> str:
    """An attribute that has a namespace, whichever that is."""
    return next((v for key, v in element.items() if key.endswith(f"}}{name}")), default)


def table_row(cells: list[str]) -> str:
    return f"| {' | '.join(' '.join(cell.split()) for cell in cells)} |\n"
