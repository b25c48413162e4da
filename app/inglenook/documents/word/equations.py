"""Word's equations (Office Math), written on one line."""

from collections.abc import Callable

from inglenook.documents.notation import APART, LOWERED, RAISED, fraction, grouped, marked

ARGUMENTS = {"e", "num", "den", "sub", "sup", "deg", "lim", "fName", "mr"}
"""The elements that hold a structure's operands."""


def structure(tag: str, operands: list[tuple[str, str]], option: Callable[[str, str], str]) -> str:
    """`option` gives one of the structure's properties, or else the default that it is passed."""
    named = dict(operands)
    base, items = named.get("e", ""), [text for _, text in operands]
    scripts = marked(named.get("sub", ""), LOWERED) + marked(named.get("sup", ""), RAISED)
    match tag:
        case "f" if option("type", "") == "noBar":
            return " choose ".join(map(grouped, items))
        case "f":
            return fraction(named.get("num", ""), named.get("den", ""))
        case "sSub" | "sSup" | "sSubSup":
            whole = base.isalnum() or not base or (base[0] in "([{|" and base[-1] in ")]}|")
            return (base if whole else grouped(base)) + scripts
        case "sPre":
            return f" {scripts} {base}"
        case "rad":
            return (
                f"{APART}root({degree}, {base})" if (degree := named.get("deg")) else f"√({base})"
            )
        case "nary":
            return f"{option('chr', '∫')}{scripts} {base}"
        case "d":
            return option("begChr", "(") + option("sepChr", "|").join(items) + option("endChr", ")")
        case "func":
            return f"{APART}{named.get('fName', '')} {base}"
        case "limLow" | "limUpp":
            return base + marked(named.get("lim", ""), LOWERED if tag == "limLow" else RAISED)
        case "acc":
            return grouped(base) + option("chr", "\N{COMBINING CIRCUMFLEX ACCENT}")
        case "bar":
            return f"{'overline' if option('pos', '') == 'top' else 'underline'}({base})"
        case "mr":
            return ", ".join(items)
        case "m":
            return f"[{'; '.join(items)}]"
        case "eqArr":
            return "; ".join(items)
    return " ".join(items)
