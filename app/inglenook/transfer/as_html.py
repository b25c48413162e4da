"""A chat as one HTML page that loads nothing. Its styles keep to what Qt can print."""

from html import escape

from inglenook.chats.markdown import parser
from inglenook.chats.store.archive import Archive
from inglenook.transfer import outline

_PAGE = """\
<!DOCTYPE html>
<html>
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{title}</title>
<style>{style}</style>
</head>
<body>
<h1 dir="auto">{title}</h1>
{body}</body>
</html>
"""
_STYLE = """
body { color: #211E1A; font-family: system-ui, sans-serif; max-width: 46em; margin: auto;
  padding: 16px; overflow-wrap: anywhere; }
a { color: #B8480F; }
.heading { color: #B8480F; font-weight: bold; margin-top: 28px; margin-bottom: 4px; }
.subheading, .note, blockquote { color: #6B645A; }
.subheading { font-weight: bold; }
.typed { background-color: #EFEBE4; white-space: pre-wrap; padding: 12px; }
pre { background-color: #F4F1EC; white-space: pre-wrap; padding: 12px; }
pre, code { font-family: monospace; }
table { border-collapse: collapse; }
th, td { border: 1px solid #E2DDD4; padding: 4px 8px; }
"""


def as_html(archive: Archive) -> str:
    body = "".join(map(_part, outline.parts(archive)))
    return _PAGE.format(title=escape(outline.title(archive)), style=_STYLE, body=body)


def _part(part: outline.OutlineItem) -> str:
    if part.kind == "written":
        return f'<div dir="auto">\n{parser().render(part.text)}</div>\n'
    return f'<p class="{part.kind}" dir="auto">{escape(part.text)}</p>\n'
