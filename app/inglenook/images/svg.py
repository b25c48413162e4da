"""Draws an untrusted SVG, loading nothing that it names. `draw` is run in a helper process.

resvg draws it, since Qt's renderer gets much that models write wrong: percentages, `rgba()`, clip
paths and lines of text. Both would open any file that an `<image>` names, so the SVG is first
written out again without such parts.
"""

import io
import re
import sys
from html.entities import name2codepoint
from xml.etree.ElementTree import Element, TreeBuilder, tostring
from xml.parsers import expat

from msgspec import Struct

from inglenook_engine.errors import InglenookError

MOST_CHARACTERS = 1_000_000
MOST_SECONDS = 10
MOST_MEMORY = 1024**3
DEEPEST = 200
LIGHT_GROUND, DARK_GROUND = "#FFFFFF", "#24211E"
FAINT = 215
"""A grey level. A picture with nothing darker cannot be seen on white."""
_LEFT_OUT = {
    "image": "images",
    "feImage": "images",
    "script": "scripts",
    "foreignObject": "HTML",
}
_OUTSIDE_URL = re.compile(r"""@import|url\([\s"']*+(?!#)""", re.IGNORECASE)
_FONT = re.compile(r"\bfont(?:-family)?\s*:[^;}!]*")


class Canvas(Struct, frozen=True):
    """The room for a picture, in the screen's pixels, and the fonts for its text."""

    width: int
    height: int
    least_width: int = 1
    """A smaller picture, such as an icon, is enlarged to this."""
    scale: float = 1
    """The screen's pixels for each of the SVG's, if there is room."""
    sans_serif: str | None = None
    serif: str | None = None
    monospace: str | None = None


class Drawing(Struct, frozen=True):
    png: bytes
    left_out: tuple[str, ...]
    """What the SVG has and the picture lacks, in words for the user."""


def draw(source: str, canvas: Canvas) -> Drawing:
    from resvg_py import svg_to_bytes

    cleaner = _Cleaner()
    root = cleaner.read(source)
    width = max(canvas.least_width, _natural_width(root) * canvas.scale)
    try:
        png = svg_to_bytes(
            tostring(root, "unicode"),
            width=round(min(width, canvas.width)),
            height=canvas.height,
            dpi=96,
            font_family=canvas.sans_serif,
            sans_serif_family=canvas.sans_serif,
            serif_family=canvas.serif,
            monospace_family=canvas.monospace,
        )
    except ValueError as error:
        raise InglenookError(f"{str(error).rstrip('.')}.") from None
    return Drawing(_on_a_ground(png), tuple(sorted(cleaner.left_out)))


def draw_within_limits(source: str, canvas: Canvas) -> Drawing:
    """Limit the whole process, where the system can, since a short SVG can ask for gigabytes."""
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (MOST_MEMORY, MOST_MEMORY))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        # The window ends a slow helper sooner. This ends one whose window has been killed.
        resource.setrlimit(resource.RLIMIT_CPU, (2 * MOST_SECONDS, 2 * MOST_SECONDS))
    return draw(source, canvas)


class _Cleaner:
    """Reads an SVG into a tree with no prefixes, instructions, entities or outside references."""

    def __init__(self) -> None:
        self.left_out: set[str] = set()
        self._tree = TreeBuilder()
        self._depth = 0
        self._root_closed = False

    def read(self, source: str) -> Element:
        parser = expat.ParserCreate()
        parser.StartElementHandler = self._start
        parser.EndElementHandler = self._end
        parser.CharacterDataHandler = self._tree.data
        parser.EntityDeclHandler = self._refuse_entity
        try:
            parser.Parse(re.sub(r"&(?!#)(?:(\w+);)?", _as_in_html, source.strip()), True)
        except expat.ExpatError as error:
            if not self._root_closed:
                unfinished = error.code == expat.errors.codes[expat.errors.XML_ERROR_NO_ELEMENTS]
                fault = "it ends before </svg>" if unfinished else expat.ErrorString(error.code)
                raise InglenookError(f"Line {error.lineno} is not valid XML: {fault}.") from None
            self.left_out.add("what follows </svg>")
        root = self._tree.close()
        if root.tag != "svg":
            raise InglenookError("Its outermost element is not <svg>.")
        for element in list(root.iter()):
            self._clean(element)
        root.set("xmlns", "http://www.w3.org/2000/svg")
        return root

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        self._depth += 1
        if self._depth > DEEPEST:
            raise InglenookError(f"Its elements are nested more than {DEEPEST} deep.")
        kept = {
            "href" if key.endswith(":href") else key: value
            for key, value in attributes.items()
            if key.endswith(":href") or key == "xml:space" or not (":" in key or key == "xmlns")
        }
        self._tree.start(name.rpartition(":")[2], kept)

    def _end(self, name: str) -> None:
        self._tree.end(name.rpartition(":")[2])
        self._depth -= 1
        self._root_closed = not self._depth

    def _refuse_entity(self, *_: object) -> None:
        raise InglenookError("It declares an entity, which a preview does not expand.")

    def _clean(self, element: Element) -> None:
        attributes = element.attrib
        if element.tag in _LEFT_OUT:
            self.left_out.add(_LEFT_OUT[element.tag])
        element[:] = [child for child in element if child.tag not in _LEFT_OUT]
        styles = (element.text or "") if element.tag == "style" else ""
        is_outside = not attributes.get("href", "#").startswith("#")
        if is_outside:
            del attributes["href"]
        # resvg follows no address in a style, so those are only reported.
        if (is_outside and element.tag != "a" and element.tag not in _LEFT_OUT) or any(
            map(_OUTSIDE_URL.search, (styles, *attributes.values()))
        ):
            self.left_out.add("other files")
        # For a font that this computer lacks, most often Arial, resvg would take a serif one.
        if "font-family" in attributes:
            attributes["font-family"] += ", sans-serif"
        if "style" in attributes:
            attributes["style"] = _FONT.sub(r"\g<0>, sans-serif", attributes["style"])
        if styles:
            element.text = _FONT.sub(r"\g<0>, sans-serif", styles)


def _as_in_html(entity: re.Match[str]) -> str:
    """Models write `&nbsp;` and a bare `&`, which a web page allows and XML does not."""
    code = name2codepoint.get(entity[1])
    return f"&#{code};" if code else f"&amp;{entity[0][1:]}"


def _natural_width(root: Element) -> float:
    box = root.get("viewBox", "").replace(",", " ").split()
    for length in (root.get("width", "").removesuffix("px"), *box[2:3]):
        if re.fullmatch(r"\d{1,9}(\.\d*)?", length):
            return float(length)
    return sys.maxsize


def _on_a_ground(png: bytes) -> bytes:
    """SVGs are drawn for a white page in either theme, except those that are all white."""
    from PIL import Image

    picture = Image.open(io.BytesIO(png)).convert("RGBA")
    if picture.getbbox() is None:
        raise InglenookError("It draws nothing.")
    shown = Image.alpha_composite(Image.new("RGBA", picture.size, LIGHT_GROUND), picture)
    if not any(shown.convert("L").histogram()[:FAINT]):
        shown = Image.alpha_composite(Image.new("RGBA", picture.size, DARK_GROUND), picture)
    file = io.BytesIO()
    shown.convert("RGB").save(file, "PNG", compress_level=1)
    return file.getvalue()
