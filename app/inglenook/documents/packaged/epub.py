"""The text of an EPUB: its chapters in reading order, each read as a web page."""

import re
from collections import Counter
from collections.abc import Callable

from inglenook.decoding import decode_text
from inglenook.documents.notation import gap
from inglenook.documents.packaged.package import EncryptedError, Package, beside
from inglenook.documents.records import UnreadKind
from inglenook.documents.web import web_text

_HEAD = re.compile(r"\A.*?</head>", re.DOTALL)
_GAP = re.compile(r"\[[\w ]+ not read[^][]*]")


def book_text(
    package: Package, name: str, on_progress: Callable[[float], object]
) -> tuple[str, Counter[UnreadKind]]:
    roots = package.tree("meta-inf/container.xml").iterfind(".//{*}rootfile")
    root = beside("", next((each.get("full-path", "") for each in roots), ""))
    book = package.tree(root, required=True)
    items = {item.get("id"): item for item in book.iterfind("{*}manifest/{*}item")}
    # A book without DRM may still list its fonts here.
    listed = package.tree("meta-inf/encryption.xml").iterfind(".//{*}CipherReference")
    locked = {beside("", each.get("URI", "")) for each in listed}
    spine, chapters, unread = book.findall("{*}spine/{*}itemref"), [], Counter[UnreadKind]()
    for entry in spine:
        item = items.get(entry.get("idref"), entry)
        if (part := beside(root, item.get("href", ""))) in locked:
            raise EncryptedError
        if item.get("media-type", "").startswith("image/"):
            chapters.append(gap(unread, "pictures"))
        elif part not in package.members:
            chapters.append(gap(unread, "embedded content", "a chapter is missing from the file"))
        else:  # Each chapter's head would only repeat a title.
            text, gaps = web_text(_HEAD.sub("", decode_text(package.read(part), name)))
            chapters.append(text.strip())
            unread += gaps
        on_progress(len(chapters) / len(spine))
    if not any(_GAP.sub("", chapter).strip() for chapter in chapters):
        return "", unread
    about = [e.text for tag in ("title", "creator") for e in book.iterfind(f".//{{*}}{tag}")]
    return "\n\n".join(filter(None, ["\n".join(filter(None, about)), *chapters])), unread
