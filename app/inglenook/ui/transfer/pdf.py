"""A chat as a PDF. A helper process prints it, since Qt holds the GIL while it lays pages out."""

import re
from functools import partial

from PySide6.QtCore import QBuffer, QIODevice, QLocale, QMarginsF
from PySide6.QtGui import QFont, QGuiApplication, QPageLayout, QPageSize, QPdfWriter, QTextDocument

from inglenook.chats.store.archive import Archive
from inglenook.transfer.as_html import as_html
from inglenook_engine.helper.call import run_in_helper


async def as_pdf(archive: Archive) -> bytes:
    # Use the window's Qt platform plug-in, since the offscreen one has no fonts on Windows.
    work = partial(_print, archive, QGuiApplication.platformName())
    return await run_in_helper("The PDF export", work)


def _padded(page: str) -> str:
    """Wrap each shaded block in a one-cell table, because Qt applies padding only to cells."""
    table = '<table width="100%" style="margin: 8px 0px"><tr>{}</tr></table>'
    for block, shade in (('<p class="typed".*?</p>', "#EFEBE4"), ("<pre>.*?</pre>", "#F4F1EC")):
        cell = f'<td bgcolor="{shade}" style="border: none; padding: 8px">\\g<0></td>'
        page = re.sub(block, table.format(cell), page, flags=re.DOTALL)
    # With tighter spacing, each line's background would cover the underscores of the line above.
    page = page.replace("</style>", "pre, .typed { line-height: 125%; }</style>")
    return page.replace("\n</code></pre>", "</code></pre>")


def _print(archive: Archive, platform: str) -> bytes:
    app = QGuiApplication(["inglenook", "-platform", platform])
    pdf = QBuffer(app)
    pdf.open(QIODevice.OpenModeFlag.WriteOnly)
    writer = QPdfWriter(pdf)
    writer.setTitle(archive.chat.title)
    letter = QLocale().territory() in (QLocale.Country.UnitedStates, QLocale.Country.Canada)
    paper = QPageSize.PageSizeId
    writer.setPageSize(QPageSize(paper.Letter if letter else paper.A4))
    writer.setPageMargins(QMarginsF(), QPageLayout.Unit.Millimeter)
    document = QTextDocument()
    font = QFont()
    font.setPointSize(10)
    document.setDefaultFont(font)
    document.setHtml(_padded(as_html(archive)))
    document.print_(writer)
    return bytes(pdf.data().data())
