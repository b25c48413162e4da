"""A chat as one HTML page that loads nothing."""

from base64 import b64encode
from functools import cache
from html import escape
from importlib.resources import files

from inglenook.chats.markdown.blocks import rows_of
from inglenook.chats.markdown.typed import typed_rows
from inglenook.chats.store.archive import Archive
from inglenook.images.signatures import media_type
from inglenook.transfer import outline
from inglenook.transfer.html_rows import rows_as_html, typed_as_html

_PAGE = """\
<!DOCTYPE html>
<html>
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<title>{title}</title>
<style>{style}</style>
</head>
<body>
<h1 dir="auto">{title}</h1>
{body}</body>
</html>
"""


@cache
def _style() -> str:
    return (files("inglenook_resources") / "export.css").read_text("utf-8")


def as_html(archive: Archive) -> str:
    body = "".join(map(_part, outline.parts(archive)))
    policy = "default-src 'none'; style-src 'unsafe-inline'" + "; img-src data:" * bool(
        archive.images
    )
    return _PAGE.format(
        policy=policy, title=escape(outline.title(archive)), style=_style(), body=body
    )


def _part(part: outline.OutlineItem) -> str:
    if image := part.image:
        source = f"data:{media_type(image.content)};base64,{b64encode(image.content).decode()}"
        return f'<p class="image"><img src="{source}" alt="{escape(part.text)}"></p>\n'
    if part.kind == "written":
        return f"<div>\n{rows_as_html(rows_of(part.text))}</div>\n"
    if part.kind == "typed":
        return f'<p class="typed">{typed_as_html(typed_rows(part.text))}</p>\n'
    return f'<p class="{part.kind}" dir="auto">{escape(part.text)}</p>\n'
