"""The Rust crates that are compiled into wheels, from each wheel's own bill of materials."""

import json
import re
from collections.abc import Iterator
from importlib import metadata
from typing import NamedTuple


class Crate(NamedTuple):
    name: str
    version: str
    licence: str
    """An SPDX expression, such as `MIT OR Apache-2.0`."""
    authors: str
    source: str

    def licence_names(self) -> set[str]:
        return set(re.findall(r"[\w.+-]+", self.licence)) - {"AND", "OR", "WITH"}

    def __str__(self) -> str:
        lines = (f"{self.name} {self.version}: {self.licence}", self.authors, self.source)
        return "\n    ".join(filter(None, lines))


def crates_in(library: metadata.Distribution) -> Iterator[Crate]:
    for file in library.files or ():
        if file.parent.name == "sboms" and file.suffix == ".json":
            for part in json.loads(file.read_binary()).get("components", ()):
                # An excluded crate is used only while the wheel is built.
                if (
                    part.get("purl", "").startswith("pkg:cargo/")
                    and part.get("scope") != "excluded"
                ):
                    links = {
                        each["type"]: each["url"] for each in part.get("externalReferences", ())
                    }
                    licences = (each["expression"] for each in part.get("licenses", ()))
                    yield Crate(
                        part["name"],
                        part["version"],
                        " ".join(" AND ".join(licences).split()) or "no licence stated",
                        re.sub(r" *<.*?>", "", part.get("author", "")),
                        links.get("vcs") or links.get("website", ""),
                    )


def lacks_its_list(library: metadata.Distribution) -> bool:
    """Whether the wheel was built from Rust, and does not say which crates are in it."""
    return "maturin" in (library.read_text("WHEEL") or "") and not any(crates_in(library))
