"""Printing text from outside, such as replies and names, so that a terminal cannot obey it."""

import re
import sys
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from rich.console import Console

_SYMBOLS = {code: chr(0x2400 + code) for code in range(0x20) if chr(code) not in "\t\n"}
_SYMBOLS |= {code: f"\\x{code:02x}" for code in range(0x7F, 0xA0)} | {ord("\r"): ""}


def visible(text: str) -> str:
    """`text` with a symbol, such as ␛, for each control character but tabs and line ends."""
    return text.translate(_SYMBOLS)


def without_controls(text: str) -> str:
    """`text` as one line, with a space for each control character."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)


def echo(text: str = "", *, err: bool = False, nl: bool = True) -> None:
    """Print `text`: exactly to a pipe or a file, and made `visible` to a terminal."""
    stream = sys.stderr if err else sys.stdout
    if stream and stream.isatty():
        text = visible(text)
    click.echo(text, err=err, nl=nl, color=True)  # Without `color`, click strips a pipe's escapes.


def echo_json(encoded: bytes) -> None:
    """Print JSON, also escaping the control characters that JSON allows in a string."""
    click.echo(re.sub(rb"\x7f|\xc2[\x80-\x9f]", lambda found: b"\\u%04x" % found[0][-1], encoded))


def plain_console(**options: Any) -> "Console":
    """A console that reads neither markup nor control characters in the strings that it prints."""
    from rich.console import Console
    from rich.text import Text

    class PlainConsole(Console):
        def render_str(self, text: str, **style: Any) -> Text:
            return super().render_str(visible(text), **style)

    return PlainConsole(markup=False, highlight=False, emoji=False, **options)
