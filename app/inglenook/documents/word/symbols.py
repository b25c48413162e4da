"""The characters of symbol fonts, in which a stored "m" is drawn as "μ"."""

import re

_PRIVATE = re.compile("[\uf020-\uf0ff]")
_SYMBOL = dict(
    zip(
        [*range(0x20, 0x7F), *range(0xA0, 0xE6), 0xF1, 0xF2],
        " !∀#∃%&∋()∗+,−./0123456789:;<=>?≅ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_"
        "‾αβχδεφγηιϕκλμνοπθρστυϖωξψζ{|}∼"
        "€ϒ′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…⏐⎯↵ℵℑℜ℘⊗⊕∅∩∪⊃⊇⊄⊂⊆∈∉∠∇®©™∏√⋅¬∧∨⇔⇐⇑⇒⇓◊⟨®©™∑⟩∫",
        strict=True,
    )
)
_FONTS = {
    "symbol": _SYMBOL,
    "wingdings": dict(
        zip(
            b" (*JKLlnopqx\x9f\xa7\xa8\xd8\xdf\xe0\xe1\xe2\xe7\xe8\xfb\xfc\xfd\xfe",
            " ☎✉☺😐☹●■☐☐☐☒•▪☐➢←→↑↓←→✗✓☒☑",
            strict=True,
        )
    ),
    "wingdings 2": dict(zip(b" OPQRST\xa3", " ✗✓☒☑☒☒☐", strict=True)),
    "wingdings 3": {0x20: " "},
    "webdings": {0x20: " ", 0x61: "✓", 0x72: "✗"},
}


def in_font(text: str, font: str) -> str:
    """The text as the font draws it, with U+FFFD for a symbol that is not known here."""
    if (table := _FONTS.get(font.lower())) is None:
        return _PRIVATE.sub("\ufffd", text)
    # Word stores a symbol under its own code, or under that code plus 0xF000.
    return "".join(
        table.get(ord(each) & 0xFF, "\ufffd") if ord(each) >> 8 in (0, 0xF0) else each
        for each in text
    )
