"""Typesets TeX as SVG. A formula that would be drawn wrong, or slowly, is refused."""

import re
import threading
import unicodedata
from collections import Counter
from functools import lru_cache
from xml.etree import ElementTree

from msgspec import Struct

SIZE = 20
"""Formulas are typeset once at this font size, and scaled when they are drawn."""
SCALE = 1.14
"""A formula's font size over that of the text around it, which makes their letters look equal."""
INK = "#010203"
"""The colour in the SVG that stands for the text's."""
LONGEST_TEX = 3000
LARGEST_SIDE = 200 * SIZE
MOST_WORK = 12_000
ENVIRONMENT = (
    r"(?:align|aligned|alignat|eqnarray|equation|displaymath|gather|gathered|multline|split"
    r"|d?cases|array|(?:[pbBvV]|small)?matrix)\*?"
)

# Spellings that ziamath lacks, and others that mean the same.
_REWRITES = [
    (r"(?<!\\)%", r"\\%"),
    (r"\\\\\*?\[\s*-?[\d.]+\s*(?:pt|em|ex|mm|cm|in)\s*\]", r"\\\\ "),
    (r"\\(?:nonumber|notag)\b|\\label\{[^{}]*\}", ""),
    (r"\\(?:begin|end)\{(?:equation|displaymath)\*?\}", ""),
    (r"\\tag\*?\{([^{}]*)\}", r"\\qquad\\text{(\1)}"),
    (r"(?<=\\begin\{)(alignat\*?\})\{\d\}", r"\1"),
    (r"\{(?:align|aligned|alignat|eqnarray|split)\*?\}", "{align*}"),
    (r"\{(?:gather|gathered|multline)\*?\}", "{matrix}"),
    (r"\{dcases\}", "{cases}"),
    (r"\\b?mod\b", r"\\;\\text{mod}\\;"),
    # The space keeps ziamath from rewriting the command, which it gets wrong for inner braces.
    (r"\\binom(?=\{[^{}]*(?:\}\{[^{}]*)?\{)", r"\\binom "),
    (r"\\not\s*=", r"\\neq "),
]
_CHEMICAL = re.compile(r"\\ce\{((?:[A-Za-z\d() ]| \+ |<=>|->)+)\}")
_UNKNOWN_ENVIRONMENT = re.compile(rf"\\begin\{{(?!{ENVIRONMENT}\}})")
# Commands, with those of their arguments that say how to draw rather than what.
_NOT_DRAWN = re.compile(
    r"\\begin\{array\}\s*\{[^{}]*\}|\\(?:begin|end|(?:text)?color|[hv]space\*?)\s*\{[^{}]*\}"
    r"|\\m?kern\s*-?[\d.]+\w\w|\\[A-Za-z]+|\\."
)
_ROWS = ("math", "mrow", "mtd", "msqrt", "menclose", "mpadded", "mphantom")
_lock = threading.Lock()
"""ziamath keeps global state."""


class Formula(Struct, frozen=True):
    svg: str
    width: float
    ascent: float
    descent: float


@lru_cache(maxsize=256)
def typeset(tex: str, display: bool) -> Formula | None:
    """Typeset `tex`, or return None if it is to be shown as it was written."""
    if len(tex) > LONGEST_TEX or _UNKNOWN_ENVIRONMENT.search(tex):
        return None
    try:
        with _lock:
            svg = _svg(_rewritten(tex), display)
        box = svg.partition('viewBox="')[2].partition('"')[0]
        _, top, width, height = map(float, box.split())
    except Exception:  # Bad TeX raises errors of many unrelated classes.
        return None
    # Refuse an SVG that refers to anything, since it could name a file, or has an absurd size.
    if (
        "href" in svg
        or "url(" in svg
        or not 0 < min(width, height) <= max(width, height) < LARGEST_SIDE
    ):
        return None
    return Formula(svg, width, -top, height + top)


def _rewritten(tex: str) -> str:
    for pattern, replacement in _REWRITES:
        tex = re.sub(pattern, replacement, tex)
    return _CHEMICAL.sub(_chemical, tex)


def _chemical(match: re.Match[str]) -> str:
    """The plainest part of mhchem: elements, their counts, and arrows."""
    tex = re.sub(r"(?<=[A-Za-z)])\d+", r"_{\g<0>}", match[1])
    tex = re.sub(r"[A-Za-z]+", r"\\text{\g<0>}", tex)
    return tex.replace("<=>", r"\rightleftharpoons ").replace("->", r"\rightarrow ")


def _svg(tex: str, display: bool) -> str:
    from ziamath.config import config
    from ziamath.tex import tex2mml
    from ziamath.zmath import Math

    # latex2mathml leaves the escapes in `\text`, and does not escape that text for XML.
    mathml = re.sub(
        r"(<mtext[^>/]*>)(.*?)(?=</mtext>)", _text_as_xml, tex2mml(tex, inline=not display)
    )
    root = ElementTree.fromstring(mathml)
    _unwrap_rows(root[0])
    if _work(root) > MOST_WORK:
        raise ValueError("The formula is nested too deeply.")
    drawn = "".join(root.itertext())
    if re.search(r"\\[A-Za-z]", drawn) or _characters(_NOT_DRAWN.sub("", tex)) - _characters(drawn):
        raise ValueError("A command is unknown, or a character would be lost.")
    for table in root.iterfind(".//{*}mtable"):
        _adjust_table(table)
    for element in root.iter():
        # Either of these colours would be invisible in one of the themes.
        if element.get("mathcolor") in ("black", "white"):
            element.set("mathcolor", INK)
    config.svg2 = False
    root.set("mathcolor", INK)
    formula = Math(root, SIZE)
    if not all(formula.font.glyphindex(each) for each in drawn if each.isprintable()):
        raise ValueError("The maths font lacks a character.")
    return str(formula.svg())


def _unwrap_rows(element: ElementTree.Element) -> None:
    """Drop each row that holds just one row, fraction or script. It would only double the work."""
    for index, child in enumerate(element):
        _unwrap_rows(child)
        is_wrapper = _tag(child) == "mrow" and len(child) == 1 and not child.attrib
        if is_wrapper and _tag(child[0]) in ("mrow", "mfrac", "msub", "msup", "msqrt", "mi", "mn"):
            element[index] = child[0]


def _tag(element: ElementTree.Element) -> str:
    return element.tag.rpartition("}")[2]


def _adjust_table(table: ElementTree.Element) -> None:
    """ziamath sets entries so close that they read as one, and omits an array's upright lines."""
    table.attrib.setdefault("columnspacing", "0.9em")
    table.set("rowspacing", "0.45em")
    for column, line in reversed(list(enumerate(table.get("columnlines", "").split(), 1))):
        for row in table:
            if line != "none" and column < len(row):
                row.insert(column, ElementTree.fromstring("<mtd><mtext>|</mtext></mtd>"))


def _text_as_xml(match: re.Match[str]) -> str:
    text = re.sub(r"\\([%&$#_])", r"\1", match[2])
    return match[1] + re.sub(r"&(?!#x)", "&amp;", text).replace("<", "&lt;")


def _characters(text: str) -> Counter[str]:
    """The letters and digits of `text`, whatever their mathematical style or accents."""
    return Counter(filter(str.isalnum, unicodedata.normalize("NFKD", text)))


def _work(element: ElementTree.Element) -> int:
    """How many elements ziamath will lay out. It does a row's twice, so depth doubles the work."""
    repeats = 2 if _tag(element) in _ROWS else 1
    return 1 + repeats * sum(map(_work, element))
