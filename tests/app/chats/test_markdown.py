import pytest

from inglenook.chats.markdown import parser
from inglenook.chats.markdown.blocks import rows_of
from inglenook.transfer.html_rows import rows_as_html


def inline(text):
    return parser().parseInline(text)[0].children


def maths(text):
    return [token.content for token in inline(text) if token.type == "math_inline"]


def links(text):
    return [token.attrs["href"] for token in inline(text) if token.type == "link_open"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("$x^2$", ["x^2"]),
        (r"so \(y\) and \( a_1 * b_1 \)", ["y", "a_1 * b_1"]),
        (r"$2x$, $$a+b$$ and \[c\]", ["2x", "a+b", "c"]),
        ("设$x$为整数", ["x"]),
        (r"it costs $\$5$", [r"\$5"]),
        ("tea is $3 and cake is $5", []),
        ("between $3-$5", []),
        ("from 3$ to 5$", []),
        ("$HOME/$USER and ${A}/${B}", []),
        ("pay $5 or run `echo a$`", []),
        (r"`$x$` and \$y\$", []),
        (r"Let $ \frac{a}{b} $ be, with $ x = 5 $ and $ n $.", [r"\frac{a}{b}", "x = 5", "n"]),
        (r"so \boxed{\frac{1}{2}}", [r"\boxed{\frac{1}{2}}"]),
        (r"A = \begin{pmatrix} 1 \end{pmatrix}.", [r"\begin{pmatrix} 1 \end{pmatrix}"]),
        ("$ 5 or $ 10, and 3 $ - 4 $", []),
        ("$5 + $ 3, or $5 a day or 10$.", []),
        ("Price ($) and tax ($)", []),
        ("$$ for lunch, and $$ for dinner", []),
        ("$ cd my_folder $ ls", []),
        ("售价$5，折后$三", []),
        (r"as shown \[1\] and \[sic\]", []),
    ],
)
def test_maths_is_told_from_prices_and_shell(text, expected):
    assert maths(text) == expected


@pytest.mark.parametrize(("opening", "closing"), [("$$", "$$"), (r"\[", r"\]")])
def test_a_displayed_formula_keeps_lines_that_look_like_markdown(opening, closing):
    tokens = parser().parse(f"So:\n{opening}\na\n- b\n=\nc\n{closing}\nDone")
    assert [t.content for t in tokens if t.content] == ["So:", "a\n- b\n=\nc", "Done"]


def test_an_unclosed_formula_swallows_nothing():
    assert parser().render("$$ a\n\nb $$") == "<p>$$ a</p>\n<p>b $$</p>\n"


@pytest.mark.parametrize(
    "text",
    [
        "<img src=x onerror=y> <b>bold</b>",
        "<script>\nalert(1)\n</script>",
        "![picture](https://example.org/a.png)",
        "$<img src=x>$",
        "$$\n<script>\n$$",
    ],
)
def test_html_and_images_stay_text(text):
    page = rows_as_html(rows_of(text))
    assert not any(tag in page for tag in ("<img", "<b>", "<script"))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "[a](https://example.org) <mailto:a@example.org>",
            ["https://example.org", "mailto:a@example.org"],
        ),
        ("See https://example.org/a_(b).", ["https://example.org/a_(b)"]),
        ("(http://example.org/a), then", ["http://example.org/a"]),
        ("见https://example.org/a。好", ["https://example.org/a"]),
        ("[https://example.com](https://example.org)", ["https://example.org"]),
        ("[a](javascript:alert(1)) [b](file:///notes) [c](notes.txt) <ftp://example.org>", []),
    ],
)
def test_only_web_and_mail_addresses_are_links(text, expected):
    assert links(text) == expected


def test_tables_strikethrough_and_line_breaks_are_kept():
    page = parser().render("a\n~~b~~\n\n|h|\n|-|\n|c|")
    assert "a<br />\n<s>b</s>" in page
    assert "<td>c</td>" in page


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("def f(n):\n    if n:\n\t\treturn 1", "def f(n):\n    if n:\n        return 1"),
        ("1. One\n   and more\n    and more", "One\nand more\nand more"),
        ("- a:\n    b: **c**", "a:\n  b: c"),
        pytest.param(*["def f():" + "\n    x = g(x)" * 900] * 2, id="split into rows"),
    ],
)
def test_code_with_no_fence_keeps_its_indents(text, shown):
    assert "".join("\n" * (row.joins == "line") + row.text for row in rows_of(text)) == shown


def test_an_indent_does_not_collapse_in_html():
    assert "a:<br>\n&nbsp;&nbsp;b  c" in rows_as_html(rows_of("a:\n  b  c"))
