"""A chat as Markdown. Code is kept byte for byte, and HTML stays text in any viewer."""

import re
from functools import cache
from typing import TYPE_CHECKING

from inglenook.chats.markdown import is_safe_link, parser
from inglenook.chats.store.archive import Archive
from inglenook.transfer import outline
from inglenook.transfer.image_folder import image_path

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n|$)")
# Inline code and escapes are matched only so that they are passed over.
_LIVE_MARK = re.compile(r"(`+)(?!`).*?(?<!`)\1(?!`)|`+|\\.|(?P<live><(?=[A-Za-z/!?])|!(?=\[))")
_MARKUP = re.compile(r"[\\`*_\[\]<&#~$]")


def as_markdown(archive: Archive) -> str:
    blocks = [f"# {_plain(outline.title(archive))}", *map(_part, outline.parts(archive))]
    return "\n\n".join(blocks) + "\n"


def _part(part: outline.OutlineItem) -> str:
    if part.image:
        return f"![{_plain(part.text)}]({image_path(part.image)})"
    match part.kind:
        case "heading":
            return f"## {_plain(part.text)}"
        case "subheading":
            return f"### {_plain(part.text)}"
        case "note":
            return f"*{_plain(part.text)}*"
    text = part.text
    # The user's text may be code with no fence round it, so it is never altered.
    if part.kind == "written" and _is_live(text):
        text = _escaped(text)
    return outline.fenced(part.text) if _is_live(text) else _closed(text)


def _plain(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", " ".join(text.split()))


@cache
def _viewer() -> "MarkdownIt":
    """A parser that, like other people's viewers and unlike ours, lets everything through."""
    from markdown_it import MarkdownIt

    viewer = MarkdownIt("commonmark").enable("table")
    viewer.validateLink = lambda url: True  # type: ignore[method-assign]
    return viewer


def _is_live(text: str) -> bool:
    """Whether a viewer would find HTML, an image, or a link that may run or open something."""
    if "<" not in text and "[" not in text:
        return False
    tokens = (each for block in _viewer().parse(text) for each in (block, *(block.children or ())))
    return any(
        token.type in ("html_block", "html_inline", "image")
        or (":" in (link := str(token.attrs.get("href", ""))) and not is_safe_link(link))
        for token in tokens
    )


def _escaped(text: str) -> str:
    code = {
        line
        for token in parser().parse(text)
        if token.map and token.type in ("fence", "code_block")
        for line in range(*token.map)
    }
    return "".join(
        line if number in code else _LIVE_MARK.sub(_escape, line)
        for number, line in enumerate(_LINE.findall(text))
    )


def _escape(found: re.Match[str]) -> str:
    return f"\\{found[0]}" if found["live"] else found[0]


def _closed(text: str) -> str:
    """Close a code block that was cut short, which would swallow the rest of the file."""
    if "```" in text or "~~~" in text:
        last = _viewer().parse(f"{text}\n\nnext")[-1]
        if last.type == "fence":
            return f"{text}\n{last.markup}"
    return text
