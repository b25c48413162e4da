"""The text of a part of a DOCX file, as it reads with its tracked changes accepted.

python-docx would leave out tracked insertions, content controls, text boxes and footnotes.
"""

from typing import IO
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

# A Fallback repeats a text box for older readers. Paragraph properties list tab stops.
_UNSEEN = {"del", "moveFrom", "Fallback", "pPr"}
_CHARACTERS = {"tab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}


def word_text(part: IO[bytes]) -> str:
    with part:
        return _text(ElementTree.parse(part).getroot()).strip()


def _text(element: Element) -> str:
    tag = element.tag.rpartition("}")[2]
    if tag == "t":
        return element.text or ""
    if tag in _UNSEEN or tag in _CHARACTERS:
        return _CHARACTERS.get(tag, "")
    inner = "".join(map(_text, element))
    match tag:
        case "p" if inner.strip():
            listed = element.find("{*}pPr/{*}numPr") is not None
            return f"- {inner}\n" if listed else f"{inner}\n\n"
        case "tc":
            return f" {' '.join(inner.split())} |"
        case "tr":
            return f"|{inner}\n"
        case "tbl":
            return f"{inner}\n"
    return inner
