"""What kind of file a code block is, from its fence's label and its first lines."""

import re

from inglenook.chats.markdown.syntax_colours import language_of

_NAMED = re.compile(r"""\b(?:title|file|filename|name|path)=(?:"([^"]+)"|'([^']+)'|([^\s}]+))""")
_FILE_NAME = re.compile(r".*\.[A-Za-z][\w-]*|Makefile|Dockerfile")
_SVG_ROOT = re.compile(r"(?:\s|<\?.*?\?>|<!--.*?-->|<!DOCTYPE[^>[]*(?:\[.*?])?\s*>)*+<svg\b", re.S)
_SUFFIXES = {"csv": "csv", "tsv": "tsv", "mermaid": "mmd", "jsonc": "jsonc", "env": "env"}
"""For labels that Pygments does not know."""
LONGEST_LABEL = 300
LONGEST_PROLOGUE = 2000


def is_svg(label: str, start: str) -> bool:
    """`start` is the beginning of the block's code."""
    language = language_of(label)
    if language == "svg" or named_file(label).lower().endswith(".svg"):
        return True
    may_be = language in ("", "xml", "html", "xhtml")
    return may_be and bool(_SVG_ROOT.match(start[:LONGEST_PROLOGUE]))


def named_file(label: str) -> str:
    """The last part of the path in a label such as `python:src/app.py`, if it has one."""
    label = label[:LONGEST_LABEL]
    if named := _NAMED.search(label):
        return re.split(r"[/\\]", named[1] or named[2] or named[3])[-1]
    words = re.split(r"""[\s:/\\"'(){}\[\],]+""", label)
    return next((word for word in reversed(words) if _FILE_NAME.fullmatch(word)), "")


def usual_file(label: str, code: str) -> str:
    """A name for a block whose label gives none, such as `code.py` or `Makefile`."""
    from pygments.lexers import get_all_lexers

    if is_svg(label, code):
        return "image.svg"
    language = language_of(label)
    lexers = get_all_lexers(plugins=False)
    patterns = next((files for _, aliases, files, _ in lexers if language in aliases), ())
    plain = [each for each in patterns if re.fullmatch(r"(\*\.)?[\w+]+", each)]
    # A short label, such as yml, is itself the suffix. A long one, such as bash, is not.
    own = (language.title(), f"*.{language}" if re.fullmatch(r"\w{1,3}", language) else "")
    plain.sort(key=lambda each: each not in own)
    return plain[0].replace("*", "code") if plain else f"code.{_SUFFIXES.get(language, 'txt')}"
