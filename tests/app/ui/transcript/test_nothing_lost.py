"""No letter, digit or operator of a reply is lost: in the window, a selection or an export."""

import html
import re

import pypdfium2
from hypothesis import given, settings
from PySide6.QtGui import QTextDocument

from inglenook.chats.markdown.blocks import rows_of
from inglenook.transfer.export import render
from inglenook.ui.style.theme import DARK, LIGHT
from inglenook.ui.transcript.document_writer import DocumentWriter
from inglenook.ui.transcript.formats import TextFormats
from inglenook.ui.transcript.formulas import Typesetting
from inglenook.ui.transcript.selection import selected_text
from inglenook.ui.transfer.pdf import print_chat
from tests.support.replies import missing, replies, well_formed
from tests.support.sample_chats import archive, thread


def pages(text, theme):
    with pypdfium2.PdfDocument(print_chat(archive(thread("Hello", text)), theme)) as pdf:
        return [page.get_textpage().get_text_range() for page in pdf]


@settings(max_examples=250)
@given(replies)
def test_the_window_and_a_selection_hold_all_that_was_written(theme, reply):
    text, expected = reply
    document = QTextDocument()
    # A `Typesetting` that is never run leaves a formula's TeX in the document, to be checked.
    writer = DocumentWriter(document, TextFormats(theme, quiet=False), Typesetting)
    writer.show(rows_of(text))
    assert missing(expected, document.toPlainText()) == []
    assert missing(expected, selected_text(writer, 0, document.characterCount())) == []


@settings(max_examples=150)
@given(replies)
def test_html_and_markdown_exports_hold_all_that_was_written(reply):
    text, expected = reply
    chat = archive(thread("Hello", text))
    assert missing(expected, html.unescape(re.sub("<[^>]*>", "", render(chat, "html")))) == []
    unescaped = render(chat, "md").replace("\\<", "<").replace("\\![", "![")
    assert missing(expected, unescaped) == []


@settings(max_examples=25)
@given(well_formed())
def test_a_pdf_holds_all_that_was_written(theme, reply):
    text, expected = reply
    # Whether a PDF can hold Chinese depends on the fonts of the system.
    pieces = ["".join(piece.split()) for piece in expected if piece.isascii()]
    assert missing(pieces, "".join("".join(pages(text, theme)).split())) == []


def test_a_pdf_prints_each_line_of_prose_code_and_a_wide_table_once(theme):
    words = [f"w{number}x" for number in range(1500)]
    rows = [
        "|" + "|".join(f"{word}_Unbreakable" for word in words[n : n + 10])
        for n in range(1000, 1500, 10)
    ]
    rows.insert(1, "|-" * 10)
    code = "\n".join(words[900:1000])
    printed = pages(f"{' '.join(words[:900])}\n```\n{code}\n```\n" + "\n".join(rows), theme)
    assert len(printed) > 2
    assert re.findall(r"w\d+x", "".join(printed)) == words
    assert "".join(printed).count("_Unbreakable") == 500


def test_a_pdf_typesets_formulas(theme):
    pdf = print_chat(archive(thread("Hello", r"So $\frac{a}{b}$ it is.")), theme)
    assert b"/Subtype /Image" in pdf
    assert "frac" not in pages(r"So $\frac{a}{b}$ it is.", theme)[0]


def test_an_html_export_has_the_windows_colours():
    page = render(archive(thread("Hello")), "html")
    light, dark = (re.findall(r"--(\w+): (#\w+)", half) for half in page.split("@media"))
    for found, colours in ((light, LIGHT), (dark, DARK)):
        assert found
        assert found == [(name, getattr(colours, name)) for name, _ in found]
