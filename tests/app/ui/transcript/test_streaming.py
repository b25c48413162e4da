import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PySide6.QtGui import QTextDocument

from inglenook.chats.markdown import parser, streaming
from inglenook.chats.markdown.streaming import StreamingParser
from inglenook.ui.transcript.document_writer import DocumentWriter
from inglenook.ui.transcript.formats import TextFormats

LINES = [
    *[
        "",
        "",
        "",
        "Some **bold** and `code` 🎉",
        "plain *text",
        "more* text",
        "# Title",
        "===",
        "---",
    ],
    *[
        "- item",
        "  - inner",
        "1. one",
        "1. again",
        "7. seven",
        "   inside",
        "    deep",
        "-",
        "- - two",
    ],
    *["> quote", "> > deeper", "> - listed", ">", "```python", "```", "   ```", "> ```", "x = 'a'"],
    *["| a | b |", "|---|--:|", "| 1 | 2 |", "| a | b |\n|-|-|\n| 3 | 4 |", "שלום", "a\tb\r"],
    *[
        "```markdown",
        "Run:",
        "- [x] done",
        "> [!TIP]",
        "[^1]: note",
        "| a | b | c |",
        "1. שלום",
        "+ 1",
    ],
    *["<details>", "<summary>More</summary>", "</details>", "end</details>", "Title", ">= 2"],
]
FORMULA_LINES = ["$$", r"\[", r"\]", "$$x$$", "a $b$ c", r"\begin{align}", r"\end{align}"]
LONG = {
    "prose": "A sentence with **bold** words.\n\n" * 300,
    "paragraph": "A sentence with **bold** and `code` in it. " * 300,
    "lines": "A line of a poem\n" * 600,
    "unbroken": "字" * 16_000,
    "list": "1. An item\n" * 900,
    "inner list": "- Outer\n" + "  - An inner item\n" * 600,
    "quote": "> A quoted paragraph.\n>\n" * 400,
    "table": "| a | b |\n|-|-|\n" + "| one | two |\n" * 700,
    "code": "```python\n" + 'def f():\n    """One.\n\n    Two."""\n' * 300 + "```",
    "fold": "<details><summary>More</summary>\n\n" + "A folded line.\n\n" * 600,
    "code in code": "```markdown\n# Tool\n```sh\n" + "make all\n" * 900 + "```\nDone\n```\nAfter",
    "code in a list": "1. Run:\n\n   ```html\n   <script>\n" + "   let a = 1;\n" * 700,
}


def at_once(text):
    whole = StreamingParser()
    whole.update(text, writing=False)
    return whole.rows


def stream(text, step):
    """The parser and its first changed row, after each few characters."""
    growing = StreamingParser()
    for end in range(step, len(text) + step, step):
        yield growing, growing.update(text[:end], writing=True)
    yield growing, growing.update(text, writing=False)


def documents(lines):
    return st.lists(st.sampled_from(lines), max_size=30).map("\n".join)


@settings(max_examples=120)
@given(documents(LINES + FORMULA_LINES), st.integers(1, 12))
def test_streamed_rows_equal_rows_made_at_once(monkeypatch, text, step):
    monkeypatch.setattr(streaming, "OPEN_CHARACTERS", 0)
    *_, (streamed, _) = stream(text, step)
    assert streamed.rows == at_once(text)


@settings(max_examples=60)
@given(documents(LINES), st.integers(1, 12))
def test_a_streamed_document_equals_one_drawn_at_once(theme, text, step):
    streamed, whole = QTextDocument(), QTextDocument()
    writer = DocumentWriter(streamed, TextFormats(theme, quiet=False))
    for growing, first in stream(text, step):
        writer.show(growing.rows, first)
    DocumentWriter(whole, TextFormats(theme, quiet=False)).show(at_once(text))
    assert streamed.toHtml() == whole.toHtml()


def test_lines_of_quote_marks_do_not_settle_an_open_formula():
    text = "$$\n>\n>\nRun:"
    *_, (streamed, _) = stream(text, 1)
    assert streamed.rows == at_once(text)


def test_a_streamed_table_of_several_parts_equals_one_drawn_at_once(theme):
    text = "|a|b|c|d|e|f|g|h|\n|-|-|-|-|-|-|-|-|\n" + "|1|2|3|4|5|6|7|8|\n" * 11 + "Done"
    streamed, whole = QTextDocument(), QTextDocument()
    writer = DocumentWriter(streamed, TextFormats(theme, quiet=False))
    for growing, first in stream(text, 7):
        writer.show(growing.rows, first)
    for kept in (7, 5, 0):
        writer.show(at_once(text)[:kept])
        writer.show(at_once(text))
    writer.align_tables()
    at_one_go = DocumentWriter(whole, TextFormats(theme, quiet=False))
    at_one_go.show(at_once(text))
    at_one_go.align_tables()
    assert len(writer.tables[0].parts) == 3
    assert streamed.toHtml() == whole.toHtml()


@pytest.mark.parametrize("shape", LONG)
def test_a_long_block_is_not_parsed_again_as_it_grows(monkeypatch, shape):
    sizes, parse = [], parser().block.parse
    monkeypatch.setattr(
        parser().block, "parse", lambda text, *rest: sizes.append(len(text)) or parse(text, *rest)
    )
    *_, (streamed, _) = stream(LONG[shape], 97)
    assert max(sizes[:-1]) < len(LONG[shape]) / 3
    assert streamed.rows == at_once(LONG[shape])
