"""The Markdown that replies are written in, read as models mean it, for the window and exports.

Where markup is doubtful, its characters show. HTML never runs, nothing embeds an image, and only
web and mail addresses become links. `blocks` turns the tokens into the rows that are drawn.
"""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from markdown_it import MarkdownIt


def is_safe_link(url: str) -> bool:
    return url.lower().startswith(("http://", "https://", "mailto:"))


@cache
def parser() -> MarkdownIt:
    """The shared parser: markdown-it, with the rules of this package in place of its own.

    Its environment may hold `writing`, while more text is to come, and `cell`, for a table's cell.
    """
    from markdown_it import MarkdownIt

    from inglenook.chats.markdown import (
        fences,
        links,
        maths,
        operators,
        punctuation,
        structure,
        tables,
        tags,
    )

    markdown = MarkdownIt("commonmark", {"html": False, "breaks": True, "tasklists": True})
    # Link references are off: a definition would vanish, and change text already drawn.
    markdown.enable(["table", "strikethrough"]).disable(["image", "reference"])
    for rules in (structure, fences, tables, punctuation, operators, maths, links, tags):
        markdown.use(rules.install)
    return markdown
